/* shardprof --explain. */
#pragma once

#include "format/json.h"
#include "ledger/ledger.h"

void print_explanation(const struct ledger *ledger);

/* A list with an entry for each profiled shard. */
json_t *explanation_json(const struct ledger *ledger);
