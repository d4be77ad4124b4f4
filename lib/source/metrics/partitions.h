/* Finds each shard's busiest partitions between two scrapes. There may be 100,000, so of each only a hash and a count
 * are kept, and names only of the few that lead. */
#pragma once

#include "runtime/runtime.h"
#include "source/metrics/prometheus.h"

#define LEADERS_PER_SHARD 3

struct partition_count {
    uint64_t hash; /* of the series' name and labels */
    double value;
};

typedef ARRAY(struct partition_count) partition_count_array;

struct leader {
    int32_t shard;
    double rise;
    struct text labels; /* names and values in turn, each ended by a NUL */
};

/* Set the first two, and zero the rest. */
struct partition_race {
    const partition_count_array *before; /* sorted; or NULL */
    size_t most_counts;                  /* any more are passed over */
    partition_count_array counts;
    ARRAY(struct leader) leaders; /* a shard's lie together, and one that did not rise is free */
    struct map leaders_by_shard;
};

/* Of its name and labels. */
uint64_t hash_series(const struct exposed_series *series);

/* Passes over a series that names no partition. `operations` is what it counts, or NULL. False when memory is
 * exhausted. */
bool partitions_add(struct partition_race *race, const struct runtime *runtime, const struct exposed_series *series,
                    int32_t shard, const char *operations);

/* They point into the leader. */
struct labels leader_labels(const struct leader *leader);

void partitions_free(struct partition_race *race);
