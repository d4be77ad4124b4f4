/* Picks the readings that a runtime names out of a stream of Prometheus text. Nothing else is kept. */
#pragma once

#include "base/lines.h"
#include "metrics/prometheus.h"
#include "observation/readings.h"

struct candidate_reading {
    struct reading reading;
    const char *prefix;
};

struct scrape {
    const struct runtime *runtime;
    struct pool *strings; /* gets the names of groups */
    struct lines lines;
    ARRAY(struct candidate_reading) candidates;
    uint64_t series_count;
};

void scrape_begin(struct scrape *scrape, const struct runtime *runtime, struct pool *strings);
int scrape_feed(struct scrape *scrape, const char *bytes, size_t length, sk_error *error);
/* Keeps a series that came in another way, if the runtime names it. */
int scrape_add(struct scrape *scrape, const struct series *series, sk_error *error);

/* Ends one reply; more may be fed afterwards. */
int scrape_end_reply(struct scrape *scrape, sk_error *error);

/* Works out the application's prefix, and replaces the values of `readings` with those that have it.
 * Fails with SK_NOT_FOUND when no series tells any shard's load. */
int scrape_finish(struct scrape *scrape, struct readings *readings, sk_error *error);

void scrape_free(struct scrape *scrape);
