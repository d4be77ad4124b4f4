/* A ledger as Prometheus text, for node_exporter's textfile collector. docs/fleet.md lists the series. */
#pragma once

#include "diagnose/finding.h"
#include "ledger/ledger.h"

/* Fails unless the file can be written, and the collector would read it. */
int textfile_check(const char *path, sk_error *error);

/* Replaces the file in one step. */
int textfile_write(const char *path, const struct ledger *ledger, const struct findings *findings, sk_error *error);
