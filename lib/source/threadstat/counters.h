/* Counts perf events on one thread. */
#pragma once

#include "base/intern.h"
#include "perf/events.h"

#define COUNTER_LIMIT 16
#define DEFAULT_COUNTERS "cycles,instructions,cache-misses,syscalls"

struct counter_list {
    size_t count;
    char names[COUNTER_LIMIT][24];
    struct perf_event_attr events[COUNTER_LIMIT]; /* with a size of 0 where we cannot have it */
};

/* As the kernel gives it. */
struct counter_reading {
    uint64_t value, enabled_ns, running_ns;
};

struct thread_counter {
    int fd; /* or -1 */
    struct counter_reading last;
};

/* From names with commas between them. */
int counter_list_parse(const char *names, struct counter_list *list, sk_error *error);

/* Returns 0, or the errno value for a counter that the machine has and that could not be opened. */
int counters_open(const struct counter_list *list, int32_t tid, struct thread_counter *counters);
void counters_close(const struct counter_list *list, struct thread_counter *counters);

/* How much each has risen since the last call, or NaN. */
void counters_read(const struct counter_list *list, struct thread_counter *counters, double *rises);

/* Scaled up for the time in which other events had the hardware; NaN if it never had it. */
double counter_rise(const struct counter_reading *before, const struct counter_reading *after);
