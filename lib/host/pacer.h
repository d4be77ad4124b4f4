/* Where our threads run, and how they borrow the shards' CPUs when there is no other: in slices of under 1 ms, each
 * on the CPU that has given least so far. It also counts what each CPU gave. */
#pragma once

#include "base/cpus.h"

#include <pthread.h>
#include <stdatomic.h>

enum tenancy {
    TENANCY_OWN,      /* no shard needs these CPUs */
    TENANCY_BORROWED, /* shards are pinned to them */
    TENANCY_SHARED,   /* threads that are not pinned may need them, so the scheduler chooses among them */
};

struct pacer {
    int signal;
    hwloc_bitmap_t allowed, cpus; /* those that we had to begin with, and those that we are placed on */
    enum tenancy tenancy;
    _Atomic uint64_t start_ns, stretch_until_ns;
    const atomic_bool *hurry;
    atomic_bool is_unhurried;
    struct cpu_account *accounts; /* by CPU */
    size_t account_count;
};

/* With a `signal`, the kernel interrupts each slice wherever it is, and the pacer takes that signal over. With 0,
 * slices end only at pacer_yield. The calling thread is paced from now on, and all its CPU time so far counts.
 * Once `hurry` is true, no work is stretched. */
struct pacer *pacer_new(int signal, const atomic_bool *hurry, sk_error *error);
void pacer_free(struct pacer *pacer);
DEFINE_SCOPED(struct pacer, pacer_free)

/* Moves the calling thread, and the threads that pacer_start starts afterwards. No other may be running. */
void pacer_place(struct pacer *pacer, hwloc_const_bitmap_t cpus, enum tenancy tenancy);

/* Makes the share of that CPU strict: what its one shard waits for us, times the weight, and what we impose on it,
 * are under 2% of its time. The pacer takes over the descriptor. The next placing undoes this. */
void pacer_watch_shard(struct pacer *pacer, int cpu, int schedstat_fd, double slice_weight);
void pacer_set_imposed(struct pacer *pacer, int cpu, uint64_t imposed_ns);

/* Tells how much of the time a CPU had nothing to do. Half of that is ours to use, unless the share is strict. */
void pacer_set_idle(struct pacer *pacer, int cpu, double percent);
/* The most that one of our CPUs has. */
double pacer_idle_percent(const struct pacer *pacer);

/* Until the deadline, rests are as long as it takes to stay within our share of each borrowed CPU. */
void pacer_stretch(struct pacer *pacer, uint64_t deadline_ns);

/* For work that can wait: gaps so long that a request seldom meets two slices on a borrowed CPU. */
struct gentleness {
    uint64_t until_ns;
    bool is_fine; /* slices of half the length, which delay a request less, and wake us twice as often */
};
#define NOT_GENTLE ((struct gentleness){ 0 })

/* Applies to the calling thread, and returns what applied before. */
struct gentleness pacer_set_gentleness(struct gentleness gentleness);

/* Starts a paced thread that takes no signal but the pacer's. Returns an errno value. `pacer` may be NULL. */
int pacer_start(struct pacer *pacer, pthread_t *thread, void (*run)(void *context), void *context);

/* Ends the calling thread's slice if it is used up. It does nothing in a thread that is not paced. */
void pacer_yield(void);

/* While it is held, the calling thread's slices end only at pacer_yield. */
void pacer_hold_signal(bool holds);

/* For a paced thread that works for microseconds at a time, and must wake when it asks to. It is never made to rest,
 * so it must keep to a share by itself. After each step it calls the second, which gives its CPU time so far, and
 * moves it on to the next borrowed CPU now and then. False when it may not run in real time. */
bool pacer_be_prompt(void);
uint64_t pacer_charge_prompt(void);
/* Runs `run` on a thread that gets only the CPU time that no one else wants, and waits for it. `run` must end by
 * the deadline. */
void pacer_run_idle(struct pacer *pacer, uint64_t deadline_ns, void (*run)(void *context), void *context);

struct pacer_usage {
    uint64_t wall_ns, cpu_ns;
    uint64_t most_ns; /* that a shard can have felt, on any one of the CPUs that were asked about */
};

/* Since the thread that made the pacer started, or since pacer_restart_usage. */
struct pacer_usage pacer_usage(struct pacer *pacer, hwloc_const_bitmap_t cpus);
void pacer_restart_usage(struct pacer *pacer);
