/* A thread's time and events within a window. A double is NaN when it was not measured. */
#pragma once

#include "trace/window.h"

enum column {
    /* Percentages of the window. The first four sum to 100, and the next two are parts of sleeping. */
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

/* Of the thread with this index. If its counters stepped back, or cannot be those of one thread in that time, all are
 * NaN. */
void microstates_of(const struct window *window, int32_t thread, double columns[COLUMN_COUNT]);
