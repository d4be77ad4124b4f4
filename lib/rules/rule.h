/* What a rule is. Its check is pure: it does no I/O, and reads no other rule's findings. */
#pragma once

#include "rules/rules.h"

enum need {
    NEED_KERNEL_COUNTERS = 1 << 0,
    NEED_CPU_TIMES = 1 << 1,
    NEED_QUOTA = 1 << 2,
    NEED_LOAD = 1 << 3,
    NEED_SAMPLES = 1 << 4,
    NEED_KERNEL_SAMPLES = 1 << 5,
    NEED_RULES = 1 << 6,
    NEED_SLEEPS = 1 << 7,
    NEED_BUSY_COUNTER = 1 << 8,
    NEED_STALL_COUNTERS = 1 << 9,
    NEED_SHARDS = 1 << 10,
    NEED_PINS = 1 << 11,
    NEED_TIMELINE = 1 << 12,
};

/* What a cause explains, and so which symptoms on its shard it replaces. */
enum symptom {
    SYMPTOM_LOAD = 1 << 0,
    SYMPTOM_DELAYS = 1 << 1,
    SYMPTOM_SLOW_REQUESTS = 1 << 2,
};

enum scope {
    SCOPE_SHARD,   /* each shard of a ledger */
    SCOPE_WINDOW,  /* the ledger as a whole */
    SCOPE_PROCESS, /* each audited process of a placement */
    SCOPE_HOST,    /* the placement as a whole */
};

/* A shard, of any reactor, that is pinned to one CPU. */
struct pin {
    int32_t cpu;
    const struct placed_process *process;
    const struct target_thread *thread;
};

/* What came of a check that may have found nothing. */
struct outcome {
    const char *id;
    const char *reason; /* why it could not be ruled out everywhere, or NULL */
    bool is_by_shard;   /* so one finding is outcome enough */
};

struct rule_context {
    const struct rule *rule;
    struct findings *findings;
    uint64_t order;
    ARRAY(struct outcome) outcomes;

    const struct ledger *ledger;
    const struct shard_ledger *shard;
    const char *label;
    struct thresholds thresholds;

    const struct placement *placement;
    const struct placed_process *process;
    const struct expectation *expectation;
    hwloc_const_bitmap_t shards; /* or NULL */
    ARRAY(struct pin) pins;      /* by CPU */
    hwloc_bitmap_t occupied;     /* the pins' CPUs */
    hwloc_bitmap_t taken;        /* those, and any that advice has handed out */
    struct map home_by_tid;
};

struct rule {
    const char *id;
    enum scope scope;
    /* Returns NULL, or why it could not judge. */
    const char *(*check)(struct rule_context *context);
    unsigned needs;         /* without these, it is not run */
    unsigned needs_to_pass; /* without these, it may find trouble, but cannot rule it out */
    unsigned replaces, symptom_of;
    enum harm harm;
    struct traits traits;
    bool watched;    /* it is run on counters alone too */
    bool unlisted;   /* it is never said to have passed */
    bool on_request; /* it is not said to be skipped where there are no shards */
};

/* For an id from a file or a description. One that no rule has gives a rule without any property. */
const struct rule *rule_named(const char *id);

/* What a check returns when it does not apply, and so has neither passed nor been skipped. */
#define NOT_APPLICABLE ""
/* A finding with this order comes after those of the requests, and before all others of its severity. */
#define FIRST_CAUSE_ORDER (UINT64_C(3) << 56)
#define EXPLAINED_ELSEWHERE "another finding explains it"

/* A check with several parts passes if all of them do. */
void context_add_outcome(struct rule_context *context, const char *id, const char *reason, bool is_by_shard);

/* Adds the running rule's finding: about its shard if it has one, with that shard's load as evidence. */
struct finding *finding_add(struct rule_context *context, sk_severity severity, const char *message,
                            const char *advice);

/* The same in an audit. `process` and `thread` may be NULL. */
struct finding *finding_add_placed(struct rule_context *context, const struct placed_process *process,
                                   const struct target_thread *thread, sk_severity severity, const char *message,
                                   const char *advice);

#define finding_printf(context, ...) pool_format(&(context)->findings->strings, __VA_ARGS__)

void context_set_shard(struct rule_context *context, const struct shard_ledger *shard);

/* The command that looks closer at this shard. `option` is what to add. */
const char *follow_up_command(struct rule_context *context, const char *option);

/* But for polling; or NULL. */
const struct hot_function *hottest_function(const struct shard_ledger *shard);
/* Such as "asleep in fsync, under log::flush". */
const char *describe_stall(struct rule_context *context, const struct stall *stall);
/* Adds what held the stall up, and who, to the finding, and gives it the remedy. */
void name_culprit(struct rule_context *context, struct finding *finding, const struct stall *stall);
/* Whether it is pinned and never sleeps, in a program whose polling we do not know: it is then as likely to be idle. */
bool shard_may_be_polling(const struct ledger *ledger, const struct shard_ledger *shard);

/* If one receive queue takes much of the shard, adds that to `message` and returns the next step; else NULL. */
const char *explain_queue(struct rule_context *context, struct text *message);

/* Whether it is stopped, or surely in one task for the whole window. */
bool shard_is_stuck(const struct ledger *ledger, const struct shard_ledger *shard);
/* Whether it waits long enough on one lock for `lock-contention`. */
bool shard_contends(const struct ledger *ledger, const struct shard_ledger *shard);
/* Its largest overhead, such as "throwing exceptions". */
const char *describe_overhead(const struct shard_ledger *shard, double *percent);
