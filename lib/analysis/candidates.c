#include "analysis/candidates.h"

#include "base/number.h"

#define BUSY_PERCENT 50.0

/* The gauge remembers the last few seconds, which the survey did not see. */
static double heat(const struct shard_ledger *shard)
{
    return fmax(or_zero(shard->most_load), or_zero(shard->utilization) / 2) - shard->background;
}

static int hottest_first(const void *left, const void *right)
{
    const struct shard_ledger *a = left;
    const struct shard_ledger *b = right;
    return COMPARE(heat(b), heat(a));
}

void candidates_choose(struct ledger *ledger, bool expects_groups, hwloc_bitmap_t candidates)
{
    int places = CANDIDATES;
    array_sort(&ledger->shards, hottest_first);
    array_each (shard, &ledger->shards) {
        /* A scrape that was slow or failed gives no rates. */
        const bool in_doubt =
            expects_groups && (!shard->groups.count || isnan(shard->counter_load)) && heat(shard) >= BUSY_PERCENT;
        if (shard->thread->profiled && (in_doubt || places-- > 0))
            hwloc_bitmap_set(candidates, (unsigned)shard->thread->shard);
    }
}
