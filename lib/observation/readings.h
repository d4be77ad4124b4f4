/* What the application said of itself at one moment. */
#pragma once

#include "runtime/runtime.h"

struct reading {
    int32_t shard;
    enum metric metric;
    const char *group; /* "" for the shard as a whole */
    double value;      /* in the metric's unit */
};

enum scrape_outcome {
    SCRAPE_NONE,
    SCRAPE_READ,
    SCRAPE_HUNG, /* the endpoint took the connection and did not answer */
    SCRAPE_FAILED,
};

/* No counter of time can outrun the clock by this much; one that does has wrapped or been reset. */
#define IMPOSSIBLE_PERCENT 150.0

/* A scrape that takes more of the window than this blurs the load by too much. */
#define SLOW_SCRAPE_PERCENT 2.0

struct readings {
    enum scrape_outcome outcome;
    uint64_t time_ns;             /* when the reply began to come */
    uint64_t took_ns;             /* how long that took: the values are from some moment within it */
    uint64_t lasted_ns;           /* to the reply's end */
    ARRAY(struct reading) values; /* sorted */
};

int compare_readings(const void *left, const void *right);

/* NaN when there is none. */
double readings_get(const struct readings *readings, int32_t shard, enum metric metric, const char *group);

/* How much a counter rose, or NaN when either reading is missing or it stepped back. */
double readings_rise(const struct readings *before, const struct readings *after, int32_t shard, enum metric metric,
                     const char *group);

/* The same for a counter of seconds, as a percentage of the time between the readings. */
double readings_share(const struct readings *before, const struct readings *after, int32_t shard, enum metric metric,
                      const char *group);

/* The shard's load by its busy counter. */
double readings_load(const struct readings *before, const struct readings *after, int32_t shard);
