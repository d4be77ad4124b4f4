/* A thread's time and events between two readings of /proc. A double is NaN when it was not measured. */
#pragma once

#include "host/task.h"

struct thread_reading {
    struct task_stat stat;
    struct task_schedstat schedstat;
    double voluntary, involuntary, migrations;
};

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

/* False when the thread is gone. With `previous`, a thread that has not run since costs one small read. */
bool thread_read(const struct host *host, int32_t pid, int32_t tid, const struct thread_reading *previous,
                 struct thread_reading *reading);

/* `before` is NULL for a thread that was not there. If its counters stepped back, or cannot be those of one thread
 * in that time, all are NaN. COLUMN_LOCK always is. */
void microstates_between(const struct thread_reading *before, const struct thread_reading *after, double seconds,
                         bool delays_counted, double columns[COLUMN_COUNT]);
