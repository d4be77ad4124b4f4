/* One line of Prometheus's text format. OpenMetrics lines are read too. */
#pragma once

#include "trace/series.h"

#include <stdbool.h>
#include <stddef.h>

#define LABEL_LIMIT 64

struct exposed_series {
    const char *name; /* NULL for a comment or a blank line */
    struct label labels[LABEL_LIMIT];
    size_t label_count;
    double value;
};

/* Cuts the line up in place. Returns what is wrong with it, or NULL. */
const char *exposition_parse(char *line, size_t length, struct exposed_series *series);

/* The length of the metric's name that starts the line. */
size_t exposition_name_length(const char *line);

/* NULL when the series has no such label. */
const char *exposition_label(const struct exposed_series *series, const char *name);
