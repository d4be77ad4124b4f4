#include "import/range.h"

#include "base/clock.h"
#include "base/number.h"

/* A running total, with its value at the window's start if that was not zero. */
struct total {
    uint64_t *now, *start;
};

typedef ARRAY(struct total) total_list;

static bool list_totals(struct observation *observation, size_t group, total_list *list)
{
    bool whole = true;
    list->count = 0;
    if (group == 0)
        array_each (thread, &observation->threads) {
            uint64_t *before[COUNTER_TOTALS];
            uint64_t *after[COUNTER_TOTALS];
            counter_totals(&thread->before, before);
            counter_totals(&thread->after, after);
            for (size_t i = 0; i < COUNTER_TOTALS; i++)
                whole = whole && array_add(list, (struct total){ after[i], before[i] });
            whole = whole && array_add(list, (struct total){ &thread->probes, NULL });
        }
    if (group == 1)
        array_each (sleep, &observation->sleeps)
            whole = whole && array_add(list, (struct total){ &sleep->probes, NULL });
    if (group == 2) {
        whole = array_add(list, (struct total){ &observation->quota.throttled_ns, NULL }) &&
                array_add(list, (struct total){ &observation->lost_samples, NULL });
        array_each (occupant, &observation->occupants)
            whole = whole && array_add(list, (struct total){ &occupant->time_ns, NULL });
    }
    return whole;
}

bool range_note(struct range_totals *totals, const struct time_range *range, struct observation *observation)
{
    const uint64_t now = observation->end_ns - observation->start_ns;
    const double overlap = rise(totals->last_ns > range->from_ns ? totals->last_ns : range->from_ns,
                                range->to_ns && range->to_ns < now ? range->to_ns : now);
    const double fraction = or_zero(percent_of(overlap, rise(totals->last_ns, now))) / 100;
    scoped_array total_list list = { 0 };
    totals->last_ns = now;
    for (size_t group = 0; group < COUNT_OF(totals->last); group++) {
        if (!list_totals(observation, group, &list))
            return false;
        for (size_t i = 0; i < list.count; i++) {
            if (i >= totals->last[group].count &&
                (!array_add(&totals->last[group], 0) || !array_add(&totals->within[group], 0)))
                return false;
            const uint64_t risen =
                (uint64_t)or_zero(rise(list.items[i].start ? *list.items[i].start : 0, *list.items[i].now));
            totals->within[group].items[i] +=
                (uint64_t)round(or_zero(rise(totals->last[group].items[i], risen)) * fraction);
            totals->last[group].items[i] = risen;
        }
    }
    return true;
}

int range_apply(const struct range_totals *totals, const struct time_range *range, struct observation *observation,
                sk_error *error)
{
    const uint64_t length_ns = observation->end_ns - observation->start_ns;
    if (range->from_ns >= length_ns)
        return fail(error, SK_BAD_INPUT, "the samples cover %.1f s; give --from less than that", seconds_of(length_ns));
    if (range->to_ns && range->to_ns < length_ns)
        observation->end_ns = observation->start_ns + range->to_ns;
    observation->start_ns += range->from_ns;
    scoped_array total_list list = { 0 };
    for (size_t group = 0; group < COUNT_OF(totals->within); group++) {
        if (!list_totals(observation, group, &list))
            return fail_memory(error);
        for (size_t i = 0; i < list.count && i < totals->within[group].count; i++)
            *list.items[i].now = totals->within[group].items[i] + (list.items[i].start ? *list.items[i].start : 0);
    }
    array_each (sleep, &observation->sleeps) {
        /* No episode within the range was longer than all its looks together. */
        const uint64_t looks = observation->threads.items[sleep->thread].probes;
        const uint64_t most_ns =
            looks ? (uint64_t)(observation_window_ns(observation) * fmin(1, (double)sleep->probes / (double)looks)) : 0;
        sleep->longest_ns = sleep->longest_ns < most_ns ? sleep->longest_ns : most_ns;
    }
    array_each (sample, &observation->timeline)
        sample->time_ns -= range->from_ns;
    if (observation->after.values.count)
        observation_remark(observation, "the application's counters cover only the whole recording, so here the load "
                                        "is the samples', and background work is not told apart");
    observation_drop_ends(observation);
    return 0;
}

void range_totals_free(struct range_totals *totals)
{
    for (size_t group = 0; group < COUNT_OF(totals->last); group++) {
        array_free(&totals->last[group]);
        array_free(&totals->within[group]);
    }
}
