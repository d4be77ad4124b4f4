/* Why one shard has more load than its peers, by the requests that reach it. A double is NaN when it was not measured.
 */
#pragma once

#include "analysis/ledger.h"

enum skew {
    SKEW_UNTOLD,
    SKEW_HOT_PARTITION,
    SKEW_HOT_CLIENT,
    SKEW_UNEVEN_CONNECTIONS,
    SKEW_COSTLY_REQUESTS,
};

/* The hot shard's figure, and the median of its peers'. */
struct contrast {
    double hot, peers;
};

struct traffic {
    enum skew skew;
    struct contrast requests, data_operations; /* for each second */
    struct contrast connections;
    struct contrast cost_us;        /* of one request, or without those of one data operation */
    const struct labels *partition; /* its busiest, or NULL */
    double partition_percent;       /* of its data operations */
};

/* Its peers are the shards whose foreground load is at most `peers_load`. */
struct traffic traffic_compare(const struct ledger *ledger, const struct shard_ledger *hot, double peers_load);

/* The shard that does far more data operations than all others' median, or NULL. */
const struct shard_ledger *traffic_data_owner(const struct ledger *ledger);

/* Such as "hot-client"; NULL for SKEW_UNTOLD. */
const char *skew_name(enum skew skew);
