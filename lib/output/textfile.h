/* A ledger as Prometheus text, for node_exporter's textfile collector. docs/fleet.md lists the series. */
#pragma once

#include "analysis/ledger.h"
#include "rules/finding.h"

/* The fleet reads these, for the programs that serve no metrics. */
#define FLEET_LOAD_METRIC "shardkit_shard_load_ratio"
#define FLEET_PID_METRIC "shardkit_process_id"
#define FLEET_PORT_METRIC "shardkit_metrics_port"
#define FLEET_TIME_METRIC "shardkit_update_timestamp_seconds"
#define FLEET_FILE_LABEL "textfile"

struct stall_totals {
    int32_t shard;
    uint64_t count, long_count;
    double seconds;
    uint64_t last_start_ns; /* of the last one counted, which the next window may have again */
    double last_length_ms;
};

/* What the counters have reached, sorted by shard. Keep it when the target restarts. */
typedef ARRAY(struct stall_totals) stall_totals_array;

/* Fails unless the file can be written, and the collector would read it. */
int textfile_check(const char *path, sk_error *error);

/* Replaces the file in one step. The ledger's stalls are added to `totals` even if that fails; each counts once,
 * however many windows have it. With NULL, the file has no counters of stalls. */
int textfile_write(const char *path, const struct ledger *ledger, const struct findings *findings,
                   stall_totals_array *totals, sk_error *error);
