/* A ledger over time: the window cut into equal slots, with each shard's states and stacks in each.
 * The ledger gives the size of a state; samples, stalls and counters only say when it was. */
#pragma once

#include "analysis/ledger.h"

struct time_slots {
    const struct ledger *ledger;
    uint32_t count; /* 0 when the window has no times */
    double slot_ns;
    float *percent; /* by row, state and slot */
    struct slot_row *rows;
};

/* A row is an index in the ledger's shards. */
struct slot_row {
    double sample_ns;       /* that one sample stands for; 0 when samples are no measure of time */
    double blocked_scale;   /* from the count of an event that shows it blocked, to nanoseconds */
    bool blocked_in_stalls; /* those events are its stalls' stacks, and not the looks at its sleeps */
};

/* Part of one stack's time in one slot. */
struct slot_share {
    uint32_t row, slot, stack;
    enum state state; /* one on a CPU, or blocked */
    const char *call; /* in which it was blocked, or NULL */
    double amount;    /* samples; or nanoseconds, if blocked */
};

/* The ledger must outlive the slots. False when memory is exhausted; they must be freed either way. */
bool time_slots_init(struct time_slots *slots, const struct ledger *ledger);
void time_slots_free(struct time_slots *slots);

/* The share of each slot that a row spent in a state. Sleeping is left at 0. */
float *time_slots_band(const struct time_slots *slots, uint32_t row, enum state state);

/* Visits the profiled shards' stacks, in no order. Without times, all are in slot 0. */
void time_slots_visit(const struct time_slots *slots, void (*visit)(void *context, const struct slot_share *share),
                      void *context);

/* The measured time from the window's start to a moment, or 0 for one before it. */
double window_offset_ns(const struct window *window, uint64_t time_ns);
