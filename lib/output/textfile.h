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

/* Fails unless the file can be written, and the collector would read it. */
int textfile_check(const char *path, sk_error *error);

/* Replaces the file in one step. */
int textfile_write(const char *path, const struct ledger *ledger, const struct findings *findings, sk_error *error);
