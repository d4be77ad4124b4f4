/* Picks the readings that a runtime names out of a stream of Prometheus text. Nothing else is kept. */
#pragma once

#include "base/lines.h"
#include "source/metrics/partitions.h"
#include "trace/trace.h"

struct reading {
    int32_t shard;
    const struct metric_rule *rule;
    const struct labels *labels; /* pooled, or NULL */
    const char *prefix;          /* of the metric's name */
    double value;                /* in the series' unit */
    uint32_t terms;              /* the sum of the hashes of the series that it adds up */
};

typedef ARRAY(struct reading) reading_array;

/* What the application said of itself at one moment. */
struct readings {
    enum scrape_outcome outcome;
    uint64_t time_ns;   /* when the reply began to come */
    uint64_t took_ns;   /* how long that took: the values are from some moment within it */
    uint64_t lasted_ns; /* to the reply's end */
    reading_array values;
    bool is_partial;                  /* only the load was asked for, or given */
    struct partition_race partitions; /* its first two members are set beforehand, and stay */
    uint64_t before_ns;               /* when its `before` was read */
};

/* Empty ones that go on from the same earlier scrape. */
static inline struct readings readings_like(const struct readings *readings)
{
    return (struct readings){ .partitions = { .before = readings->partitions.before,
                                              .most_counts = readings->partitions.most_counts },
                              .before_ns = readings->before_ns };
}

void readings_free(struct readings *readings);

void readings_add_to_trace(const struct readings *readings, struct trace *trace);

struct scrape {
    const struct runtime *runtime;
    struct pool *strings; /* gets the labels */
    struct lines lines;   /* takes the text, through lines_feed */
    reading_array candidates;
    struct map summed;                /* to the candidates that further series add to */
    struct partition_race partitions; /* its first two members may be set after scrape_begin */
    uint64_t series_count;
    /* The rules for the last name, since the next line mostly has the same. */
    struct text name;
    const struct metric_rule *rule;      /* or NULL */
    size_t first_selected, end_selected; /* no rule of `runtime->selected` outside these has the name */
};

void scrape_begin(struct scrape *scrape, const struct runtime *runtime, struct pool *strings);
/* Keeps a series that came in another way, if the runtime names it. */
int scrape_add(struct scrape *scrape, const struct exposed_series *series, sk_error *error);

/* Ends the text, works out the application's prefix, and replaces the values of `readings` with those that have it.
 * Fails with SK_NOT_FOUND when no series tells any shard's load. */
int scrape_finish(struct scrape *scrape, struct readings *readings, sk_error *error);

void scrape_free(struct scrape *scrape);
