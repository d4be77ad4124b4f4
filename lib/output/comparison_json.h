/* What shardprof diff writes with --json. */
#pragma once

#include "analysis/comparison.h"
#include "output/json.h"

json_t *comparison_json(const struct comparison *comparison, const char *const labels[SIDES]);
