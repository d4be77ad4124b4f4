/* Devices' interrupts on each CPU, from /proc/interrupts. Timers and signals between CPUs are left out. */
#pragma once

#include "host/host.h"
#include "trace/machine.h"

struct interrupt_count {
    uint64_t key; /* the IRQ's number, then the CPU's */
    uint64_t count;
    uint32_t name_start;
};

/* Only the counts above zero, sorted. A zeroed one is empty. */
struct interrupt_table {
    ARRAY(struct interrupt_count) counts;
    id_array cpus;
    struct text names;
    bool valid;
};

/* Replace the table's content. It is left not `valid` on failure. */
void interrupts_parse(const char *text, struct interrupt_table *table);
void interrupts_read(const struct host *host, struct interrupt_table *table);
void interrupts_free(struct interrupt_table *table);

/* Replaces `rates` with those of the counts that rose, highest first. False unless both tables are valid. */
bool interrupts_between(const struct interrupt_table *before, const struct interrupt_table *after, double seconds,
                        interrupt_rate_array *rates);
