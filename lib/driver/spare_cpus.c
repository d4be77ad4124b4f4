#include "driver/spare_cpus.h"

static bool keep_free_of(hwloc_bitmap_t spare, const struct observation *observation, hwloc_const_bitmap_t allowed,
                         bool profiled_only)
{
    hwloc_bitmap_copy(spare, allowed);
    array_each (thread, &observation->threads)
        if (thread->role != ROLE_HELPER && (thread->profiled || !profiled_only))
            hwloc_bitmap_andnot(spare, spare, thread->cpus);
    return !hwloc_bitmap_iszero(spare);
}

static bool keep_least_loaded(hwloc_bitmap_t spare, const struct observation *observation, hwloc_const_bitmap_t allowed)
{
    double least = INFINITY;
    array_each (thread, &observation->threads) {
        const double gauge = readings_get(&observation->before, thread->shard, METRIC_UTILIZATION, "");
        if (thread->role == ROLE_SHARD && cpus_has(allowed, cpus_only(thread->cpus)) && gauge < least) {
            least = gauge;
            hwloc_bitmap_copy(spare, thread->cpus);
        }
    }
    return isfinite(least);
}

hwloc_bitmap_t spare_cpus(const struct observation *observation, hwloc_const_bitmap_t allowed, bool *unshared)
{
    scoped_cpus hwloc_bitmap_t spare = hwloc_bitmap_alloc();
    *unshared = spare && keep_free_of(spare, observation, allowed, false);
    const bool found =
        *unshared ||
        (spare && (keep_least_loaded(spare, observation, allowed) || keep_free_of(spare, observation, allowed, true)));
    return found ? take(spare) : NULL;
}
