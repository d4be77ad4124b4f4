/* One table of rules judges profiles, watches and audits. docs/findings.md gives each finding's meaning. */
#pragma once

#include "analysis/ledger.h"
#include "rules/expectation.h"
#include "rules/finding.h"
#include "trace/placement.h"

#define DEFAULT_PEGGED_PERCENT 90.0
#define THRESHOLD_FAULT "the threshold is a load in percent; give --threshold from 1 to 100"

#define DEFAULT_LATENCY_MS 50.0
#define LATENCY_FAULT "the latency is a p99 in milliseconds; give --latency above 0"

struct thresholds {
    double pegged_percent, latency_ms;
    /* Find only what is worth a recording: there were no polls of the sleeps, and a gauge is no reason to act. */
    bool counters_only;
};

/* The inputs must outlive the findings. */
int judge_profile(const struct ledger *ledger, struct thresholds thresholds, struct findings *findings,
                  sk_error *error);
/* `shards` limits the findings about single shards to those; it may be NULL. */
int judge_placement(const struct placement *placement, const struct expectation *expectation,
                    hwloc_const_bitmap_t shards, struct findings *findings, sk_error *error);

/* Whether the stall is one of those that the finding counts. */
bool finding_tells_stall(const struct finding *finding, const struct stall *stall);

/* "shard 3", or "thread worker (tid 4121)", as a string of `strings`. */
const char *shard_label(const struct shard_ledger *shard, struct pool *strings);
