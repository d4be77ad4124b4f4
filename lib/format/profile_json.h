/* shardprof's JSON document. docs/formats.md lists the fields. */
#pragma once

#include "format/json.h"
#include "ledger/ledger.h"

/* NULL when memory is exhausted. */
json_t *profile_json(const struct ledger *ledger, const struct findings *findings, bool with_polling);
