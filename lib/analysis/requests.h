/* What clients get, by the application's own counters. A double is NaN when it was not measured. */
#pragma once

#include "analysis/selection.h"

/* The ways in which a request is not served. */
enum failure {
    FAILURE_TIMEOUT,
    FAILURE_SHED,
    FAILURE_ERROR,
    FAILURE_COUNT,
};

/* Of one kind, on all shards. */
struct request_rate {
    const char *kind, *plural;
    double per_second;              /* served or not */
    double failures[FAILURE_COUNT]; /* for each second */
    double failed_percent;
    double p50_ms, p99_ms;
    int32_t failing_shard; /* that has nearly all the failures, of several; or -1 */
};

struct requests {
    const char *lack;                 /* why there are no kinds, or NULL */
    const char *gap;                  /* why they may not be all of the requests, or NULL */
    ARRAY(struct request_rate) kinds; /* in the description's order */
    double per_second;
    double waiting; /* of any kind: under way at both ends of the window */
    /* Some were, and none ended: on the whole node, and on how many shards, of which this is the first. */
    bool is_frozen;
    uint32_t frozen_shards;
    int32_t frozen_shard;
};

/* `runtime` may be NULL. `strings->exhausted` tells that memory ran out. */
void requests_account(struct requests *requests, const struct selection_index *index, const struct runtime *runtime,
                      struct pool *strings);

/* A kind that has enough of the requests to set their p99, and whose latency is not told; or NULL. */
const struct request_rate *requests_untimed(const struct requests *requests);
/* The kind with the highest p99, or NULL. */
const struct request_rate *requests_slowest(const struct requests *requests);
/* Of the kinds with that many failures, the one with the highest share; or NULL. */
const struct request_rate *requests_most_failing(const struct requests *requests, double least_per_second);

enum failure commonest_failure(const struct request_rate *rate);
/* Such as "96% time out", or with the kind "96% of reads time out". */
void text_add_failures(struct text *text, const struct request_rate *rate, bool with_kind);
