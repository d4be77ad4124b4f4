/* The load of every shard that a Prometheus server knows of. */
#pragma once

#include "runtime/catalog.h"
#include "source/metrics/query.h"

/* In order of preference. */
enum fleet_source {
    FLEET_COUNTER,
    FLEET_GAUGE,
    FLEET_TEXTFILE,
};

struct fleet_shard {
    const char *instance, *job;
    const char *textfile; /* or "" */
    const char *host;     /* the instance less its port */
    const char *labels;   /* the others, as "name=value,..." */
    bool ambiguous;       /* another process has the same instance and textfile */
    int32_t shard;
    int32_t pid; /* or 0 */
    enum fleet_source source;
    double load;
    double others; /* the median load of its process's other shards, or NaN */
};

/* A zeroed one is empty. */
struct fleet {
    ARRAY(struct fleet_shard) shards; /* the highest load first */
    size_t processes;
    string_array silent; /* instances that had shards within the hour, and cannot be scraped now */
    struct pool strings;
};

/* Looks for the metrics that the catalog's descriptions name. Loads are means over the last `window_seconds`. */
int fleet_read(struct querier *querier, const struct catalog *catalog, double window_seconds, struct fleet *fleet,
               sk_error *error);
void fleet_free(struct fleet *fleet);
