#include "trace/metrics.h"

#include "base/text.h"

static const struct metric *const shard_metrics[] = {
    SHARD_UTILIZATION,   SHARD_BUSY,    SHARD_TOTAL,   SHARD_TASKS,   SHARD_STALL_REPORTS,
    SHARD_STALL_BUCKETS, GROUP_RUNTIME, GROUP_STARVED, GROUP_OVERRUN,
};

const struct metric *shard_metric(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(shard_metrics); i++)
        if (equal(shard_metrics[i]->name, key))
            return shard_metrics[i];
    return NULL;
}
