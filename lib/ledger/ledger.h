/* Where each shard's time went, worked out from an observation and a runtime's rules and from nothing else.
 * Every double is a percentage, of the shard's wall time unless it says otherwise, and NaN when it was not measured. */
#pragma once

#include "ledger/classify.h"
#include "observation/observation.h"

/* A thread that spins never sleeps. Unless we looked and saw it asleep, less than this may be a fault of measurement.
 */
#define SLEEPER_PERCENT 2.0

/* An idle shard has a handful of samples, and it is no matter what they were. */
#define NEGLIGIBLE_PERCENT 2.0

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
    double longest_ms; /* 0 when none lasted from one look to the next */
};

/* The fraction of a shard's running that was on one CPU. */
struct presence {
    int32_t cpu;
    double fraction;
};

/* Tasks of one name that ran where a shard runs. */
struct rival {
    const char *name;
    int32_t pid; /* of the busiest; 0 outside our PID namespace */
    uint32_t processes;
    double percent; /* of the CPU */
};

/* What ran on a watched CPU besides the profiled shards. */
struct other_work {
    int32_t cpu;
    struct rival tasks;
};

/* How much of the samples ended in code of one module that has no name. */
struct unnamed_share {
    const struct module_info *module;
    double percent;
};

/* Lists are in order of size, largest first. */
struct shard_ledger {
    const struct observed_thread *thread;
    const struct tally *tallies; /* this thread's */
    size_t tally_count;
    const struct stack_class *classes; /* by stack, as its method has them */
    enum method method;
    bool never_spins; /* so all its time on a CPU is load */
    uint64_t samples;
    double utilization, counter_load, sampled_load, load;
    enum load_source load_source;
    double most_load; /* `load`, or without one the most that it can be */

    double time[STATE_COUNT];        /* of its samples, when the observation has no times */
    double per_sample;               /* the share that one sample stands for */
    double hidden_system;            /* system time that we could not sample; part of `unknown` */
    double unknown_samples;          /* of its samples */
    double running;                  /* the first four states */
    double steal, queued;            /* the two parts of `waiting` */
    ARRAY(struct presence) presence; /* sorted by CPU */

    ARRAY(struct block) blocks; /* empty when `blocked` was worked out from the busy counter */
    ARRAY(struct kernel_share) kernel;
    double interrupts;         /* of its CPU, by devices */
    double sampled_interrupts; /* the part that samples show */
    double minor_faults_per_second, major_faults_per_second;
    double stall_reports; /* how many in the window */
    double overrun;       /* tasks running past their time slice */

    ARRAY(struct hot_function) functions;
    ARRAY(struct group_share) groups;
    double background; /* 0 without groups */

    ARRAY(struct rival) rivals;
    bool rivals_known;
    double rival_wait; /* the part of `queued` that neither its helpers nor we explain */

    /* When every sample was within one task: that task's stack, for display. Else NULL. */
    const char *only_task;
};

struct ledger {
    const struct observation *observation;
    const struct runtime *runtime; /* may be NULL */
    enum method method;
    ARRAY(struct shard_ledger) shards; /* by shard; without shards, the busy threads by load */
    ARRAY(struct other_work) others;
    ARRAY(struct unnamed_share) unnamed_modules;
    uint64_t samples;                /* of all threads */
    double lost, truncated, unnamed; /* of the samples */

    struct stack_class *classes, *learned_classes, *sleeper_classes; /* by stack; the last two may be NULL */
    ARRAY(struct tally) tallies;                                     /* by thread */
    struct pool strings;
};

/* The observation and the runtime must outlive the result. */
struct ledger *ledger_build(const struct observation *observation, const struct runtime *runtime, sk_error *error);
void ledger_free(struct ledger *ledger);
DEFINE_SCOPED(struct ledger, ledger_free)

/* For an observation without samples: splits each shard's time on a CPU by its load, where that is known, into
 * polling and work. The kernel's part is then within those. */
void ledger_split_unsampled(struct ledger *ledger);

/* The shard with the highest load, or NULL when none has one. */
const struct shard_ledger *ledger_hottest(const struct ledger *ledger, bool profiled_only);

/* Whether a profiled shard has no load, and yet could be hotter than `hottest`, which may be NULL. */
bool may_be_hotter(const struct shard_ledger *shard, const struct shard_ledger *hottest);

/* NULL for LOAD_NONE. */
const char *load_source_name(enum load_source source);
const char *method_name(enum method method);

#define shard_each_tally(tally, shard)                 \
    for (const struct tally *tally = (shard)->tallies; \
         (shard)->tally_count && tally < (shard)->tallies + (shard)->tally_count; tally++)

/* Sets of the states on a CPU have a bit for each. */
#define ALL_STATES ((1U << ON_CPU_STATES) - 1)

static inline bool is_shown(const struct shard_ledger *shard, const struct tally *tally, unsigned states)
{
    return shard->thread->profiled && (states >> shard->classes[tally->stack].state & 1);
}
