/* The table of a report. */
#pragma once

#include "shardprof/print.h"

void print_ledger(const sk_report *report, const struct print_options *options);
/* Whether one of the first few findings is a warning about it. */
bool is_in_trouble(const sk_report *report, const struct shard_ledger *shard);
