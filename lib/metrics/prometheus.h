/* One line of Prometheus's text format. OpenMetrics lines are read too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LABEL_LIMIT 64

struct label {
    const char *name;
    const char *value; /* unescaped */
};

struct series {
    const char *name; /* NULL for a comment or a blank line */
    struct label labels[LABEL_LIMIT];
    size_t label_count;
    double value;
};

/* Cuts the line up in place. Returns what is wrong with it, or NULL. */
const char *series_parse(char *line, size_t length, struct series *series);

/* The length of the metric's name that starts the line. */
size_t series_name_length(const char *line);

/* NULL when the series has no such label. */
const char *series_label(const struct series *series, const char *name);
