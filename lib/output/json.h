/* JSON values in our conventions: text from the target is made valid, and what was not measured is null. */
#pragma once

#include "analysis/classify.h"
#include "analysis/io.h"
#include "analysis/requests.h"
#include "base/cpus.h"
#include "base/json_scoped.h"
#include "rules/finding.h"

#define JSON_SCHEMA 1

/* null for NULL. */
json_t *json_text(const char *text);
/* To two decimals; null for NaN. */
json_t *json_figure(double figure);
/* To six decimals. */
json_t *json_precise(double figure);

/* null below `least`. */
json_t *json_from(int64_t value, int64_t least);
/* null for an empty set. */
json_t *json_cpus(hwloc_const_bitmap_t cpus);
json_t *json_strings(const string_array *strings);
json_t *json_states(const double figures[STATE_COUNT]);
/* An empty object for NULL. */
json_t *json_labels(const struct labels *labels);
json_t *json_io_rate(const struct io_rate *rate);
/* null where the application does not tell. */
json_t *json_requests(const struct requests *requests);
json_t *json_findings(const struct findings *findings);

/* Adds "passed" and "skipped". */
void json_set_outcomes(json_t *document, const struct findings *findings);

/* An object with the schema's number. */
json_t *json_document(void);

/* Takes over the value. */
#define json_set(object, key, value) ((void)json_object_set_new(object, key, value))

/* The document on one line, to be freed. Releases `document`, which is NULL if memory ran out in building it. */
char *json_finish(json_t *document, sk_error *error);
