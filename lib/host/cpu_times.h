/* How each CPU spent its time, from /proc/stat. */
#pragma once

#include "host/host.h"
#include "trace/machine.h"

/* Running totals, in ticks. Arrays are sorted by CPU. */
struct cpu_times {
    int32_t cpu;
    uint64_t tasks, idle, interrupts, steal;
};

typedef ARRAY(struct cpu_times) cpu_times_array;

/* Replace the array's content, and return false on failure. */
bool cpu_times_parse(const char *text, cpu_times_array *times);
bool cpu_times_read(const struct host *host, cpu_times_array *times);

/* Leaves out a CPU that was offline at either end. A count that stepped back or leapt gives NaN. */
bool cpu_usage_between(const cpu_times_array *before, const cpu_times_array *after, double seconds,
                       cpu_usage_array *usage);
