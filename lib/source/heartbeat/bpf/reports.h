/* Turns what the BPF programs saw into records of stalls, and into the trace's readings. */
#pragma once

#include "source/heartbeat/bpf/hook_share.h"
#include "source/heartbeat/bpf/programs.h"
#include "source/heartbeat/bpf/sleeps.h"

struct follower {
    struct sleeper sleeper;
    int timer_fd;                          /* or -1 */
    uint64_t hooks_ns, ticks;              /* that have been charged */
    uint64_t worker_wait_ns, worker_waits; /* that the trace has */
};

struct kernel_watch {
    struct watch *watch;
    struct run *run;
    struct programs *programs;
    ARRAY(struct follower) followers;
    uint64_t grid_ns, tick_ns;
    uint32_t ring_changes; /* of the sampling, when the timers were opened */
    bool times_waits;      /* of some loop */
    bool is_started;
    uint64_t attached_ns; /* or 0 */
    uint64_t collected_ns;
    struct hook_share share;
};

static inline bool has_word(const struct watched_loop *loop)
{
    return loop->kind == BEAT_CLOCK || loop->kind == BEAT_COUNTER;
}

/* A report_handler, whose context is the kernel_watch. */
int reports_take(void *context, void *report, size_t bytes);

/* The turn and the sleep that are under way. */
void reports_take_present(struct kernel_watch *state, uint32_t index, uint64_t now);

/* How long the kernel's I/O workers have waited for that loop's CPU. */
void reports_take_workers(struct kernel_watch *state, size_t index, uint64_t from_ns);
