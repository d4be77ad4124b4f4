/* Where each shard's time went, worked out from a window and a runtime's rules and from nothing else.
 * Every double is a percentage, of the shard's wall time unless it says otherwise, and NaN when it was not measured. */
#pragma once

#include "analysis/classify.h"
#include "analysis/connections.h"
#include "analysis/io.h"
#include "analysis/requests.h"
#include "analysis/simple_stack.h"
#include "trace/machine.h"
#include "trace/window.h"

/* A thread that spins never sleeps. Unless we looked and saw it asleep, less than this may be a fault of measurement.
 */
#define SLEEPER_PERCENT 2.0

/* An idle shard has a handful of samples, and it is no matter what they were. */
#define NEGLIGIBLE_PERCENT 2.0

/* A stall is worth a warning from the first length if it recurs, and from the second by itself. */
#define RECURRING_STALL_MS 5.0
#define LONG_STALL_MS 50.0

enum load_source {
    LOAD_NONE,
    LOAD_COUNTER,
    LOAD_SAMPLES,
    LOAD_GAUGE,
};

/* How polling was told from work. */
enum method {
    METHOD_NONE,
    METHOD_RULES,
    METHOD_COUNTERS, /* the split is the application's, and no stack is known to be either */
    METHOD_LEARNED,  /* from an idle shard */
    METHOD_BLIND,    /* only a counter could, and there is none */
};

struct hot_function {
    const char *function;
    enum state state;
    const char *callers; /* its commonest ones, for display: "a <- b" */
    double percent;
};

struct group_share {
    const char *name;
    bool background;
    double running, starved;
    double queued;  /* tasks; the fewer of the window's two ends */
    double wait_ms; /* of one of those, for its turn */
};

#define OTHER_ACTIVITY "other"

/* A part of work and kernel. */
struct activity_share {
    const char *name;
    double percent;
    const struct section *section; /* NULL for OTHER_ACTIVITY */
    double shared_fraction;        /* of each sample in shared code, that the scheduling groups show to be its */
};

typedef ARRAY(struct activity_share) activity_array;

/* A part of work, kernel and blocked. */
struct overhead_share {
    double percent;
    const char *caller; /* the commonest, or NULL */
    const char *stack;  /* from that on, for display; or NULL */
    double caller_percent;
    double asleep; /* the part of `percent` that is blocked */
};

struct kernel_share {
    enum kernel_cause cause;
    const char *call, *caller, *file; /* each may be NULL; the last two are the commonest */
    double percent;
};

/* Sleeps within a task, in one call. */
struct block {
    const char *call;
    const char *file, *caller, *stack; /* each may be NULL; the stack is for display */
    double percent;
    uint32_t stack_index;
    double longest_ms; /* 0 when none lasted from one look to the next */
};

/* The fraction of a shard's running that was on one CPU. */
struct cpu_residency {
    int32_t cpu;
    double fraction;
};

/* Tasks of one name that ran where a shard runs. */
struct intruder {
    const char *name;
    int32_t pid; /* of the busiest; 0 outside our PID namespace */
    uint32_t processes;
    double percent; /* of the CPU */
};

/* What ran on a watched CPU besides the profiled shards. */
struct cpu_intruder {
    int32_t cpu;
    struct intruder tasks;
};

/* How much of the samples ended in code of one module that has no name. */
struct unnamed_share {
    const struct module_info *module;
    double percent;
};

enum stall_cause {
    STALL_TASK,
    STALL_FLOOD,
    STALL_POLLER,
    STALL_KERNEL,
    STALL_FAULT,
    STALL_BLOCKED,
    /* The rest are not the program's doing. */
    STALL_STARVED,
    STALL_THROTTLED,
    STALL_STEAL,
    STALL_UNKNOWN,
};

/* What in the kernel held a stall up, where we know a remedy. */
enum holdup {
    HOLDUP_NONE,
    HOLDUP_MMAP_LOCK,
    HOLDUP_HUGE_PAGES,
    HOLDUP_XFS,
    HOLDUP_READER, /* of what it writes to a pipe, a UNIX socket or a terminal */
};

/* The task that ended a stall's sleep, or that had its CPU. */
struct culprit {
    const char *name; /* NULL when it is not known */
    int32_t pid;      /* or 0 */
    bool reads_maps;  /* of the target, in /proc */
};

/* The window's events for the stacks of one stall, each counted in nanoseconds. */
struct stall_stacks {
    const struct event *items;
    size_t count;
};

struct stall {
    uint64_t start_ns; /* on the monotonic clock */
    double length_ms;
    double running_ms, blocked_ms, waiting_ms, throttled_ms; /* how that divides, or NaN */
    bool ongoing;
    enum stall_cause cause;
    const char *function;           /* the program's own that is to blame; or NULL, as may be the next two */
    const char *stack;              /* for display */
    const char *detail;             /* the system call, or the task that had its CPU */
    const struct section *activity; /* that most of it was in, or NULL */
    uint64_t marks;                 /* the findings whose frames a good part of it had */
    struct stall_stacks stacks;
    const char *kernel_stack; /* for display; or NULL */
    enum holdup holdup;
    struct culprit culprit;
};

/* Whether it is told by its activity, rather than by its function. */
static inline bool stall_is_by_activity(const struct stall *stall)
{
    return stall->activity && stall->cause < STALL_BLOCKED;
}

/* How long an event that arrives at a random moment waits for the loop's next turn. */
struct loop_delay {
    double p50_ms, p99_ms, p999_ms, max_ms;
};

/* Stretches in which a shard was pegged by foreground work. */
struct bursts {
    unsigned count;
    double longest_ms;
    struct time_range range; /* from the first to the last */
};

/* Lists are in order of size, largest first. */
struct shard_ledger {
    const struct trace_thread *thread;
    const struct event *counts; /* this thread's */
    size_t counts_length;
    const struct stack_class *classes; /* by stack, as its method has them */
    enum method method;
    bool never_spins; /* so all its time on a CPU is load */
    uint64_t samples, looks;
    double utilization, counter_load, sampled_load, load;
    enum load_source load_source;
    double foreground_load; /* less its background work */
    double loop_overhead;   /* of `work`: the turns of the loop that found work, which only the counter can tell */
    double most_load;       /* `load`, or without one the most that it can be */

    double time[STATE_COUNT];              /* of its samples, when the window has no times */
    double per_sample;                     /* the share that one sample stands for */
    double hidden_system;                  /* system time that we could not sample; part of `unknown` */
    double unknown_samples;                /* of its samples */
    double running;                        /* the first four states */
    double steal, queued;                  /* the two parts of `waiting` */
    ARRAY(struct cpu_residency) residency; /* sorted by CPU */

    ARRAY(struct block) blocks; /* empty when `blocked` was worked out from the busy counter */
    ARRAY(struct kernel_share) kernel;
    double interrupts;         /* of its CPU, by devices */
    double receiving;          /* the part that samples show to be the network's */
    double sampled_interrupts; /* the part that samples show */
    double minor_faults_per_second, major_faults_per_second;
    double stall_reports; /* how many in the window */
    double overrun;       /* tasks running past their time slice */

    ARRAY(struct hot_function) functions;
    ARRAY(struct group_share) groups;
    activity_array activities; /* OTHER_ACTIVITY comes last */
    double background;         /* by its groups and its activities; 0 without either */
    double sampled_background; /* the part of work and kernel that has the frames of a background activity */
    double shared_background;  /* the fraction of the samples without sure frames that the groups show to be so */
    struct overhead_share overheads[OVERHEAD_COUNT];
    io_array io;

    bool has_heartbeat;
    ARRAY(struct stall) stalls; /* in order of time */
    double stalled;             /* in those */
    const char *hidden_stalls;  /* why some may be missing, or NULL */
    bool polls_unseen;          /* at times it looked for work without writing its heartbeat */
    struct loop_delay loop_delay;
    double peak_load; /* over 100 ms */
    struct bursts bursts;

    ARRAY(struct intruder) intruders;
    bool intruders_known;
    double intruder_wait; /* the part of `queued` that neither its helpers nor we explain */

    /* When every sample was within one task: that task's stack, for display. Else NULL. */
    const char *only_task;
};

/* The CPU quota that held the process back the longest. */
struct throttling {
    uint32_t series;    /* of its time, if there is any */
    bool known;         /* also when there is no quota */
    const char *cgroup; /* NULL when there is none */
    double cpus;
    double throttled_ns; /* summed over CPUs */
};

struct ledger {
    const struct window *window;
    const struct trace *trace;
    const struct runtime *runtime; /* may be NULL */
    enum method method;
    ARRAY(struct shard_ledger) shards; /* by shard; without shards, the busy threads by load */
    struct map row_by_thread;          /* the index in `shards`, by that in the window's threads */
    ARRAY(struct cpu_intruder) others;
    ARRAY(struct unnamed_share) unnamed_modules;
    cpu_usage_array cpu_usage;
    interrupt_rate_array interrupts; /* highest first */
    struct throttling quota;
    struct selection_index selection;
    struct requests requests;
    struct connections connections;
    unsigned own_stalls;             /* that we caused */
    bool shows_stalls;               /* the shards' counts are their stalls' stacks */
    uint64_t samples;                /* of all threads */
    double sample_weight;            /* how much of a count is one sample; above 1, the counts are weights */
    double lost, truncated, unnamed; /* of the samples */

    struct stack_class *classes, *learned_classes, *sleeper_classes; /* by stack; the last two may be NULL */
    event_array counts;                                              /* by thread */
    struct simplifier *simplifier;                                   /* the cache's, or the next member */
    struct simplifier own_simplifier;
    struct pool strings;
};

/* What the ledgers of one trace and runtime have learnt of its names and stacks. */
struct ledger_cache {
    struct classifier *classifier;
    struct simplifier simplifier;
};

/* False when memory is exhausted. */
bool ledger_cache_open(struct ledger_cache *cache, const struct stacks *stacks, const struct runtime *runtime);
/* Leaves it zeroed. */
void ledger_cache_free(struct ledger_cache *cache);

/* The window, the runtime and `cache` must outlive the result. `cache` may be NULL. */
struct ledger *ledger_build(const struct window *window, const struct runtime *runtime, struct ledger_cache *cache,
                            sk_error *error);
/* Fills in each shard's `functions`, which takes as long as all the rest. False when memory is exhausted. */
bool ledger_list_functions(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
DEFINE_SCOPED(struct ledger, ledger_free)

/* For a window without samples: splits each shard's time on a CPU by its load, where that is known, into
 * polling and work. The kernel's part is then within those. */
void ledger_split_unsampled(struct ledger *ledger);

/* Replaces each shard's samples and functions with those of its stalls. False when memory is exhausted. */
bool ledger_show_stalls(struct ledger *ledger);
/* From now on its functions and trees have the frames as they were recorded. False when memory is exhausted. */
bool ledger_show_raw(struct ledger *ledger);
/* As it is shown: reclaim is then a part of the allocator. */
struct overhead_share listed_overhead(const struct shard_ledger *shard, enum overhead kind);

/* These two take and give NULL for none. */
bool activity_is_background(const struct section *activity);
const struct section *activity_of(const struct ledger *ledger, const struct stack_class *class);
/* Or "other"; and the state's name for what is neither work nor kernel. */
const char *activity_name_of(const struct ledger *ledger, const struct stack_class *class);
/* That of a shard's `loop_overhead`. */
const char *loop_activity_name(const struct ledger *ledger);
/* Whether such a sample is divided among the activities, by their `shared_fraction`. */
bool is_in_shared_code(const struct ledger *ledger, const struct stack_class *class);
/* The largest named one in the foreground or the background, or NULL. */
const struct activity_share *main_activity(const struct shard_ledger *shard, bool background);
/* Whether the named ones are enough of them to be worth a line. */
bool activities_tell_much(const activity_array *activities);
/* Adds their means over the profiled shards, if those tell much. False when memory is exhausted. */
bool ledger_activities(const struct ledger *ledger, activity_array *means);

const char *stall_cause_name(enum stall_cause cause);
/* NULL when it has none. */
const struct stall *longest_stall(const struct shard_ledger *shard);
typedef ARRAY(const struct stall *) stall_list;
/* Up to `limit` of the longest, in order of time. False when memory is exhausted. */
bool longest_stalls(const struct shard_ledger *shard, size_t limit, stall_list *stalls);

/* The shard with the highest foreground load, or NULL when none has one. */
const struct shard_ledger *ledger_hottest(const struct ledger *ledger, bool profiled_only);

/* Whether a profiled shard has no load, and yet could be hotter than `hottest`, which may be NULL. */
bool may_be_hotter(const struct shard_ledger *shard, const struct shard_ledger *hottest);

/* By the application's busy counter, and by its gauge. */
double counter_load(const struct window *window, const struct runtime *runtime, int32_t shard, double sleeping_percent);
double gauge_load(const struct window *window, int32_t shard);

/* NULL for LOAD_NONE. */
const char *load_source_name(enum load_source source);
const char *method_name(enum method method);

#define shard_each_count(counted, shard)                \
    for (const struct event *counted = (shard)->counts; \
         (shard)->counts_length && counted < (shard)->counts + (shard)->counts_length; counted++)

/* Sets of the states on a CPU have a bit for each. */
#define ALL_STATES ((1U << ON_CPU_STATES) - 1)

static inline bool is_shown(const struct shard_ledger *shard, const struct event *counted, unsigned states)
{
    return shard->thread->profiled && (states >> shard->classes[counted->stack].state & 1);
}
