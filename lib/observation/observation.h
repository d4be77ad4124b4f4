/* All that was seen of one process in one window. It is plain data, and holds no verdicts:
 * collectors and importers fill it in, and everything after them reads nothing else. */
#pragma once

#include "host/cpu_times.h"
#include "host/interrupts.h"
#include "observation/readings.h"
#include "observation/stacks.h"
#include "runtime/target.h"

#include <math.h>

/* The kernel's running totals for a thread. */
struct thread_counters {
    bool valid;
    bool stopped;
    uint64_t run_ns, wait_ns, timeslices;
    uint64_t minor_faults, major_faults;
    uint64_t user_ticks, system_ticks;
    /* Of the child processes that work for it, since we first saw them: their samples, and their waiting. */
    uint64_t children_ns, children_wait_ns;
};

#define COUNTER_TOTALS 9

/* Points to each of the running totals, for arithmetic on them all. */
void counter_totals(struct thread_counters *counters, uint64_t *totals[COUNTER_TOTALS]);

struct observed_thread {
    int32_t pid, tid;
    int32_t shard; /* that it runs or helps, else -1 */
    enum role role;
    const char *name;
    hwloc_bitmap_t cpus; /* empty when unknown */
    bool sampled;        /* samples were taken, if only to learn its load */
    bool profiled;       /* the user asked for its profile */
    struct thread_counters before, after;
    uint64_t probes;     /* how often we looked whether it was asleep */
    uint64_t sampled_ns; /* the time that its samples stand for */
    uint32_t members;    /* of a pool, whose times are their mean; else 0 */
};

/* How often a thread was seen with one stack on one CPU. */
struct tally {
    uint32_t thread;
    uint32_t stack;
    int32_t cpu;      /* or -1 */
    const char *file; /* that the first argument would name if this is a call on a descriptor; pooled, or NULL */
    uint64_t count;
};

struct timed_sample {
    uint64_t time_ns; /* from the window's start */
    const char *file;
    uint32_t thread, stack;
    int32_t cpu;
};

/* How often a thread was found asleep in one place. Its strings are pooled. */
struct sleep {
    uint32_t thread;
    uint32_t stack; /* user frames only, and perhaps none */
    const char *call;
    const char *file; /* or NULL */
    uint64_t probes;
    uint64_t longest_ns;
};

/* The CPU quota that held the process back the longest. */
struct observed_quota {
    bool known;         /* also when there is none */
    const char *cgroup; /* NULL when there is none */
    double cpus;
    uint64_t throttled_ns;   /* within the window, summed over CPUs */
    uint64_t others_wait_ns; /* how long the threads of other processes in its cgroup waited */
};

/* A task that ran on a watched CPU. */
struct occupant {
    int32_t pid, tid; /* 0 for a task outside our PID namespace */
    int32_t cpu;
    const char *name;
    bool ours; /* shardkit itself */
    uint64_t time_ns;
};

/* What the whole run took, naming included. */
struct own_cost {
    double cpu_seconds; /* NaN when unknown, as is the last */
    uint64_t peak_rss_bytes;
    double largest_shard_percent; /* of any one shard's CPU, sampling interrupts aside */
};

struct observation {
    int32_t pid, ns_pid; /* 0 when unknown */
    const char *name;
    uint64_t start_ns, end_ns; /* equal when the input has no times */
    bool cut_short;            /* by the user, or by the target's exit */
    bool incomplete;           /* it is from a recording that was cut off */
    bool borrowed;             /* observation_free leaves it alone */
    bool counts_only;          /* there is no measure of each thread's time, only samples */
    bool whole_tree;           /* of processes, from the one that we launched */
    uint64_t unix_time;        /* of the start; 0 when unknown */
    const char *event;         /* that was sampled on, or NULL for time */
    uint64_t period;           /* events in a sample, or 0 */
    uint32_t frequency_hz;     /* 0 when no samples were taken, or their rate is unknown */
    uint32_t stack_bytes;
    bool kernel_hidden; /* only user mode could be sampled */
    uint64_t lost_samples;
    uint64_t own_cpu_ns; /* what we used where it may have delayed a shard */
    struct own_cost own_cost;
    const char *boot_id; /* in which the kernel's addresses hold; or NULL */

    const char *endpoint; /* or NULL */
    struct readings before, after;

    ARRAY(struct observed_thread) threads;
    hwloc_bitmap_t watched_cpus; /* those whose occupants are known */
    ARRAY(struct occupant) occupants;
    struct stacks stacks;
    ARRAY(struct tally) tallies;
    bool keeps_timeline;
    ARRAY(struct timed_sample) timeline;
    ARRAY(struct sleep) sleeps;

    struct observed_quota quota;
    cpu_usage_array cpu_usage;
    interrupt_rate_array interrupts;
    uint64_t swapped_bytes;

    string_array remarks;

    struct pool strings;
    struct map thread_by_tid, occupant_by_task;
    struct pool tally_keys, sleep_keys;
};

struct observation *observation_new(sk_error *error);
void observation_free(struct observation *observation);
DEFINE_SCOPED(struct observation, observation_free)

/* Copies the thread, with its name and CPUs, which may be NULL. The result is good until the next thread is added.
 * Here and below, NULL and false mean that memory is exhausted. */
struct observed_thread *observation_add_thread(struct observation *observation, const struct observed_thread *thread);

/* Removes the threads that were added after the first `count`. */
void observation_keep_threads(struct observation *observation, size_t count);

/* NULL when there is none. */
struct observed_thread *observation_thread(const struct observation *observation, int32_t tid);

/* Adds the tally's count to the one with the same thread, stack, CPU and file. */
bool observation_count(struct observation *observation, struct tally tally);

/* Counts one sample, and keeps it with its time if the observation keeps a timeline. */
bool observation_add_sample(struct observation *observation, struct tally tally, uint64_t time_ns);

/* Likewise its probes; of the two lengths the greater is kept. */
bool observation_count_sleep(struct observation *observation, struct sleep sleep);

/* Finds or adds the task's entry for that CPU. A new one has a NULL name. */
struct occupant *observation_occupant(struct observation *observation, int32_t pid, int32_t tid, int32_t cpu);

/* Forgets what is measured only at the window's two ends, once those no longer bound what the rest covers. */
void observation_drop_ends(struct observation *observation);

/* Forgets what was seen in the window, and keeps the threads and stacks for the next. */
void observation_restart(struct observation *observation);

/* About how much memory the stacks and their counts take. */
uint64_t observation_bytes(const struct observation *observation);

bool observation_has_shards(const struct observation *observation);

/* Notes what could not be measured, with cause and remedy. The same remark is kept once. */
PRINTF_LIKE(2) void observation_remark(struct observation *observation, const char *format, ...);

static inline bool observation_is_timed(const struct observation *observation)
{
    return !observation->counts_only && observation->end_ns > observation->start_ns;
}

static inline double observation_window_ns(const struct observation *observation)
{
    return (double)(observation->end_ns - observation->start_ns);
}

/* NaN when the input has no times. */
static inline double observation_seconds(const struct observation *observation)
{
    return observation_is_timed(observation) ? observation_window_ns(observation) / 1e9 : (double)NAN;
}
