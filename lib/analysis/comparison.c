#include "analysis/comparison.h"

static bool is_on(const struct side *side, const struct shard_ledger *shard)
{
    return shard->thread->sampled &&
           (side->shards ? cpus_has(side->shards, shard->thread->shard) : shard->thread->profiled);
}

static bool add_function(struct comparison *comparison, const struct hot_function *function, size_t side, double weight)
{
    /* Two recordings have their own strings, so the key is the text. */
    scoped_text struct text key = { 0 };
    text_add(&key, "%d %s", function->state, function->function);
    const uint32_t index = pool_add(&comparison->keys, text_string(&key), key.length);
    if (index == NO_INDEX || (index == comparison->functions.count &&
                              !array_add(&comparison->functions, (struct difference){ .function = function->function,
                                                                                      .callers = function->callers,
                                                                                      .state = function->state })))
        return false;
    comparison->functions.items[index].percent[side] += function->percent * weight;
    return true;
}

static int largest_difference_first(const void *left, const void *right)
{
    const struct difference *a = left;
    const struct difference *b = right;
    const int sizes = COMPARE(fabs(b->percent[0] - b->percent[1]), fabs(a->percent[0] - a->percent[1]));
    return sizes ? sizes : strcmp(a->function, b->function);
}

int compare_sides(const struct side sides[SIDES], unsigned states, struct comparison *comparison, sk_error *error)
{
    if (window_is_timed(sides[0].ledger->window) != window_is_timed(sides[1].ledger->window))
        return fail(error, SK_BAD_INPUT,
                    "one profile has shares of time and the other shares of samples; compare two of a kind");
    for (size_t side = 0; side < SIDES; side++) {
        array_each (shard, &sides[side].ledger->shards)
            comparison->shard_count[side] += is_on(&sides[side], shard);
        if (!comparison->shard_count[side])
            return fail(error, SK_NOT_FOUND,
                        "the %s side has no sampled shard; record without -s, so that there are peers",
                        side ? "second" : "first");
        const double weight = 1.0 / (double)comparison->shard_count[side];
        array_each (shard, &sides[side].ledger->shards) {
            if (!is_on(&sides[side], shard))
                continue;
            comparison->load[side] += shard->load * weight;
            comparison->stalls[side] += shard->has_heartbeat ? (double)shard->stalls.count * weight : (double)NAN;
            comparison->p99_ms[side] += shard->loop_delay.p99_ms * weight;
            for (size_t state = 0; state < STATE_COUNT; state++)
                comparison->time[side][state] += shard->time[state] * weight;
            array_each (function, &shard->functions)
                if ((states >> function->state & 1) && !add_function(comparison, function, side, weight))
                    return fail_memory(error);
        }
    }
    array_sort(&comparison->functions, largest_difference_first);
    return 0;
}

int split_shards(const struct ledger *ledger, bool chosen, const char *against, hwloc_bitmap_t sets[SIDES],
                 sk_error *error)
{
    const bool others = !against || equal(against, "others");
    const struct shard_ledger *hottest = ledger_hottest(ledger, true);
    sets[0] = allocated(hwloc_bitmap_alloc(), error);
    sets[1] = cpus_parse_list(others ? "" : against, error);
    if (!sets[0] || !sets[1])
        return -1;
    if (!trace_has_shards(ledger->window->trace) || (!chosen && !hottest))
        return fail(error, SK_BAD_INPUT, "there is no hottest shard to go by; choose one with -s, or give two files");
    array_each (shard, &ledger->shards) {
        const bool first = chosen ? shard->thread->profiled : shard == hottest;
        if (first || (others && shard->thread->sampled))
            hwloc_bitmap_set(sets[!first], (unsigned)shard->thread->shard);
    }
    return 0;
}

void comparison_free(struct comparison *comparison)
{
    array_free(&comparison->functions);
    pool_free(&comparison->keys);
}
