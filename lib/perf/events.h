/* Perf events by the names that perf gives them. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>

/* Sets the type and config of `attributes`, and its size. An unknown name fails with SK_BAD_INPUT and the known ones.
 * "syscalls" is a tracepoint, and fails otherwise when we may not look that up. */
int event_by_name(const char *name, struct perf_event_attr *attributes, sk_error *error);

/* The same for a tracepoint, such as "raw_syscalls/sys_enter". */
int event_by_tracepoint(const char *tracepoint, struct perf_event_attr *attributes, sk_error *error);

/* A descriptor, or -1 with errno set. */
int event_open(struct perf_event_attr *attributes, int32_t tid, int32_t cpu);

/* NULL for an event that has no name here. */
const char *event_name(const struct perf_event_attr *attributes);

/* How many events make a sample unless the user says: few enough to see rare ones, and never a flood. */
uint64_t event_default_period(const char *name);

/* As the kernel gives a counter. */
struct counter_reading {
    uint64_t value, enabled_ns, running_ns;
};

/* Scaled up for the time in which other events had the hardware; NaN if it never had it. */
double counter_rise(const struct counter_reading *before, const struct counter_reading *after);
