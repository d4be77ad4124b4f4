#include "observation/readings.h"

#include "base/clock.h"
#include "base/number.h"

#include <string.h>

int compare_readings(const void *left, const void *right)
{
    const struct reading *a = left;
    const struct reading *b = right;
    if (a->shard != b->shard)
        return COMPARE(a->shard, b->shard);
    return a->metric != b->metric ? COMPARE(a->metric, b->metric) : strcmp(a->group, b->group);
}

double readings_get(const struct readings *readings, int32_t shard, enum metric metric, const char *group)
{
    if (!readings->values.count)
        return NAN;
    const struct reading key = { .shard = shard, .metric = metric, .group = group };
    const struct reading *found =
        bsearch(&key, readings->values.items, readings->values.count, sizeof key, compare_readings);
    return found ? found->value : (double)NAN;
}

double readings_rise(const struct readings *before, const struct readings *after, int32_t shard, enum metric metric,
                     const char *group)
{
    const double change = readings_get(after, shard, metric, group) - readings_get(before, shard, metric, group);
    return change >= 0 ? change : (double)NAN;
}

static double plausible(double share)
{
    return share < IMPOSSIBLE_PERCENT ? clamp(share, 0, 100) : (double)NAN;
}

double readings_share(const struct readings *before, const struct readings *after, int32_t shard, enum metric metric,
                      const char *group)
{
    const double share = percent_of(readings_rise(before, after, shard, metric, group),
                                    rise(before->time_ns, after->time_ns) / (double)NS_PER_SECOND);
    return plausible(share);
}

double readings_load(const struct readings *before, const struct readings *after, int32_t shard)
{
    if (isnan(readings_get(after, shard, METRIC_TOTAL, "")))
        return readings_share(before, after, shard, METRIC_BUSY, "");
    return plausible(percent_of(readings_rise(before, after, shard, METRIC_BUSY, ""),
                                readings_rise(before, after, shard, METRIC_TOTAL, "")));
}
