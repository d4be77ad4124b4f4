/* The findings of a profile. docs/findings.md gives each one's meaning and threshold. */
#pragma once

#include "diagnose/finding.h"
#include "ledger/ledger.h"

#define DEFAULT_PEGGED_PERCENT 90.0
#define THRESHOLD_FAULT "the threshold is a load in percent; give --threshold from 1 to 100"

/* The ledger must outlive the findings. */
int diagnose_profile(const struct ledger *ledger, double pegged_percent, struct findings *findings, sk_error *error);

/* "shard 3", or "thread worker (tid 4121)", as a string of `strings`. */
const char *shard_label(const struct shard_ledger *shard, struct pool *strings);

/* Whether most of its load is in background groups, which hold up no other. */
bool is_harmless_background(const struct shard_ledger *shard);
