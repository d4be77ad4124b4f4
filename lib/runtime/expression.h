/* The arithmetic of descriptions: series, figures and numbers, as docs/runtimes.md gives them. NaN is "missing". */
#pragma once

#include "base/text.h"

/* What to take of a series within the window. */
enum series_use {
    USE_RATE,  /* of a counter, for each second */
    USE_RISE,  /* of a counter */
    USE_LEAST, /* of a gauge: the lower of the window's two ends */
    USE_MOST,
    USE_SLOPE, /* of a gauge: its change for each second */
};

#define SELECTOR_BYTES 200

/* Such as errors_total{type=timeout|overloaded,class!=system}. */
struct selector {
    char name[SELECTOR_BYTES];
    char matchers[SELECTOR_BYTES]; /* what is between the braces, without blanks or quotes */
};

struct expression_input {
    /* With NULL, each is NaN. */
    double (*series)(void *context, const struct selector *selector, enum series_use use);
    /* False when there is no figure of that name. With NULL, each is NaN. */
    bool (*figure)(void *context, const char *name, double *value);
    void *context;
};

/* Returns what is wrong with the text, or NULL. It asks for every series and figure, whatever their values. */
const char *expression_evaluate(const char *text, const struct expression_input *input, double *value);

/* Reads a selector, and moves the cursor past it. Returns what is wrong with it, or NULL. */
const char *selector_scan(const char **cursor, struct selector *selector);

/* One of a selector's matchers. */
struct matcher {
    char label[SELECTOR_BYTES];
    char patterns[SELECTOR_BYTES]; /* with | between them */
    bool is_negated;
};

/* Moves the cursor past the next one. False at the end. */
bool matcher_next(const char **cursor, struct matcher *matcher);
bool matcher_accepts(const struct matcher *matcher, const char *value);

/* The length of the figure's name at `text`, which follows a %. */
size_t figure_name_length(const char *text);
