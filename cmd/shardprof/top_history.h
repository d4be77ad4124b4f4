/* Each shard's load and stalls over the last minute of reports. */
#pragma once

#include "analysis/ledger.h"

#define HISTORY_SECONDS 60

struct history_second {
    bool seen;
    float load;       /* NaN when it was not measured */
    float longest_ms; /* of its stalls, or 0 */
    uint32_t stalls;  /* that began to be seen in it */
    enum stall_cause cause;
    char *stack; /* of the longest, or NULL */
};

struct shard_history {
    uint64_t key;
    uint64_t ongoing_ns; /* the start of a stall that had not ended at the last report, or 0 */
    struct history_second seconds[HISTORY_SECONDS];
};

/* A zeroed one is empty. */
struct history {
    ARRAY(struct shard_history) shards; /* by key */
    uint64_t reports;
};

struct recent_stalls {
    uint32_t count;
    const struct history_second *longest; /* or NULL */
    uint32_t age_seconds;                 /* of that */
};

/* Names a row from one report to the next. Never 0. */
uint64_t history_key(const struct shard_ledger *shard);

/* False when memory is exhausted. */
bool history_add(struct history *history, const struct ledger *ledger);
/* False when memory is exhausted; the copy must be freed all the same. */
bool history_copy(struct history *copy, const struct history *history);
void history_free(struct history *history);

/* NULL for a shard without a history, which the next two take. An age of 0 is the latest report. */
const struct shard_history *history_find(const struct history *history, const struct shard_ledger *shard);
const struct history_second *history_at(const struct history *history, const struct shard_history *shard,
                                        uint32_t age_seconds);
struct recent_stalls history_stalls(const struct history *history, const struct shard_history *shard);
