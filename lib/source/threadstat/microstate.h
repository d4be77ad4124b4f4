/* A thread's time and events between two readings of /proc. A double is NaN when it was not measured. */
#pragma once

#include "host/thread_reading.h"
#include "trace/machine.h"

enum column {
    /* Percentages of the interval. The first four sum to 100, and the next two are parts of sleeping. */
    COLUMN_USER,
    COLUMN_SYSTEM,
    COLUMN_WAITING,
    COLUMN_SLEEPING,
    COLUMN_LOCK,
    COLUMN_IO,
    /* Events a second. */
    COLUMN_VOLUNTARY,
    COLUMN_INVOLUNTARY,
    COLUMN_MIGRATIONS,
    COLUMN_MINOR_FAULTS,
    COLUMN_MAJOR_FAULTS,
    COLUMN_COUNT,
};

#define SHARE_COLUMNS COLUMN_VOLUNTARY

/* `before` is NULL for a thread that was not there. If its counters stepped back, or cannot be those of one thread
 * in that time, all are NaN. COLUMN_LOCK always is. */
void microstates_between(const struct thread_reading *before, const struct thread_reading *after, double seconds,
                         bool delays_counted, double columns[COLUMN_COUNT]);

/* Moves the thread's part of what the hypervisor took of its CPU from sleeping to waiting. `cpu` may be NULL. */
void microstates_add_steal(const struct cpu_usage *cpu, double columns[COLUMN_COUNT]);
