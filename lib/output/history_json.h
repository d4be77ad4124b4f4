/* The JSON of a folder's incidents. */
#pragma once

#include "output/json.h"
#include "rules/incidents.h"

json_t *incidents_json(const incident_array *incidents);

/* Sets "start" and "end" in ISO 8601, and "start_unix_ms" and "end_unix_ms". */
void json_set_period(json_t *object, int64_t start_ms, int64_t end_ms);
