/* The rules behind a profile's findings. Each reads the ledger and does no I/O. */
#pragma once

#include "diagnose/profile.h"

/* One shard under examination. */
struct examination {
    const struct ledger *ledger;
    const struct shard_ledger *shard;
    const char *label;
    double pegged_percent;
    struct findings *findings;
    bool cause_found;      /* something other than its own work explains its load */
    bool delays_explained; /* and so any long tasks */
};

struct examination examine(const struct ledger *ledger, const struct shard_ledger *shard, struct findings *findings);

/* Adds a finding about the shard, with its load as evidence. */
struct finding *report(struct examination *exam, const char *id, sk_severity severity, const char *message,
                       const char *advice);

/* The same for a finding that takes the place of "pegged", with its symptoms as further evidence. */
struct finding *report_cause(struct examination *exam, const char *id, sk_severity severity, const char *message,
                             const char *advice);

#define say(exam, ...) pool_format(&(exam)->findings->strings, __VA_ARGS__)

/* The command that looks closer at this shard. `option` is what to add. */
const char *closer_look(struct examination *exam, const char *option);

void check_stuck(struct examination *exam);
void check_blocked(struct examination *exam);
void check_starved(struct examination *exam);

void check_throttled(struct examination *exam);
void check_steal(struct examination *exam);
void check_paging(struct examination *exam);
void check_interrupts(struct examination *exam);
void check_interrupt_cpus(const struct ledger *ledger, struct findings *findings);

void check_pegged(struct examination *exam);
void check_kernel_heavy(struct examination *exam);
void check_stalls(struct examination *exam);
void check_imbalance(const struct ledger *ledger, struct findings *findings);

void check_busy_without_work(struct examination *exam);
void check_confidence(struct examination *exam);
