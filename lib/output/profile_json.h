/* shardprof's JSON document. docs/formats.md lists the fields. */
#pragma once

#include "analysis/ledger.h"
#include "output/json.h"

/* `top` has the functions in `states`. NULL when memory is exhausted. */
json_t *profile_json(const struct ledger *ledger, const struct findings *findings, unsigned states);
