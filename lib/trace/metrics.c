#include "trace/metrics.h"

#include "base/text.h"

static const struct shard_metric shard_metrics[] = {
    { SHARD_UTILIZATION, BY_GROUP },
    { SHARD_BUSY, BY_GROUP },
    { SHARD_TOTAL, BY_GROUP },
    { SHARD_TASKS, BY_GROUP },
    { SHARD_STALL_REPORTS, BY_GROUP },
    { SHARD_STALL_BUCKETS, BY_BUCKET },
    { GROUP_RUNTIME, BY_GROUP },
    { GROUP_STARVED, BY_GROUP },
    { GROUP_OVERRUN, BY_GROUP },
    { GROUP_TASKS, BY_GROUP },
    { GROUP_QUEUE, BY_GROUP },
    { SHARD_EXCEPTIONS, BY_SHARD },
    { SHARD_FAILED_ALLOCS, BY_SHARD },
    { SHARD_RECLAIM, BY_SHARD },
    { IO_OPERATIONS, BY_IO_CLASS },
    { IO_BYTES, BY_IO_CLASS },
    { IO_QUEUE_TIME, BY_IO_CLASS },
    { IO_DISK_TIME, BY_IO_CLASS },
    { IO_QUEUED, BY_IO_CLASS },
    { IO_IN_DISK, BY_IO_CLASS },
    { IO_CAPACITY, BY_IO_POOL },
    { SHARD_REQUESTS, BY_SHARD },
    { SHARD_CONNECTIONS, BY_SHARD },
    { SHARD_DATA, BY_SHARD },
    { PARTITION_OPERATIONS, BY_PARTITION },
};

const struct shard_metric *shard_metric(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(shard_metrics); i++)
        if (equal(shard_metrics[i].metric->name, key))
            return &shard_metrics[i];
    return NULL;
}
