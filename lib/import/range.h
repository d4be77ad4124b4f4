/* Narrowing an observation to part of its window. */
#pragma once

#include "observation/observation.h"

/* From the window's start. A zeroed one is all of it. */
struct time_range {
    uint64_t from_ns, to_ns;
};

static inline bool range_is_set(const struct time_range *range)
{
    return range->from_ns || range->to_ns;
}

static inline bool range_holds(const struct time_range *range, uint64_t time_ns)
{
    return time_ns >= range->from_ns && (!range->to_ns || time_ns < range->to_ns);
}

/* Every running total of an observation at one moment, in a fixed order. */
typedef ARRAY(uint64_t) totals_array;

/* The part of each total that falls within a range, taking it to rise evenly between moments. A zeroed one is empty. */
struct range_totals {
    uint64_t last_ns;
    totals_array last[3], within[3]; /* for threads, sleeps and the rest: each list only grows at its end */
};

/* Takes note of the totals as they are at the observation's present end. False when memory is exhausted. */
bool range_note(struct range_totals *totals, const struct time_range *range, struct observation *observation);

/* Makes the observation that of the range alone. What was measured only at the window's ends is dropped. */
int range_apply(const struct range_totals *totals, const struct time_range *range, struct observation *observation,
                sk_error *error);

void range_totals_free(struct range_totals *totals);
