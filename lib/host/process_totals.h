/* What a set of processes used in all. Unlike their threads' figures, this includes whatever has exited. */
#pragma once

#include "host/task.h"

enum total {
    TOTAL_USER_TICKS,
    TOTAL_SYSTEM_TICKS,
    TOTAL_MINOR_FAULTS,
    TOTAL_MAJOR_FAULTS,
    TOTAL_COUNT,
};

struct process_total {
    int32_t pid, parent;
    uint64_t start_ticks;
    uint64_t values[TOTAL_COUNT];
};

/* Sorted by pid. */
typedef ARRAY(struct process_total) process_total_array;

enum total_scope {
    TOTAL_OWN = 1,
    TOTAL_REAPED = 2, /* the children that it has waited for, with theirs */
};

struct process_total total_of(int32_t pid, const struct task_stat *stat, unsigned scope);

/* How much the set's totals rose. A process that is gone has passed its total on if an ancestor in the set reaped it.
 */
void totals_between(const process_total_array *before, const process_total_array *after, double rises[TOTAL_COUNT]);
