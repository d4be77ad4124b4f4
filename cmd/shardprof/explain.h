/* shardprof --explain. */
#pragma once

#include "analysis/ledger.h"
#include "output/json.h"

void print_explanation(const struct ledger *ledger);

/* A list with an entry for each profiled shard. */
json_t *explanation_json(const struct ledger *ledger);
