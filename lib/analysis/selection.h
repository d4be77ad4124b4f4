/* The values of a description's expressions within a window. */
#pragma once

#include "runtime/runtime.h"
#include "trace/window.h"

#define ALL_SHARDS (-1)

/* The window's series that expressions read, in order of their names. */
struct selection_index {
    const struct window *window;
    double seconds; /* between the whole scrapes; NaN when they do not cover the window */
    ARRAY(const struct series *) series;
};

/* False when memory is exhausted. */
bool selection_index_build(struct selection_index *index, const struct window *window);

/* Why `seconds` is NaN. */
const char *selection_lack(const struct selection_index *index);

/* Set the index and the shard, and zero the rest. */
struct selection_scope {
    const struct selection_index *index;
    int32_t shard;                                                  /* or ALL_SHARDS, for their sum */
    bool (*figure)(void *context, const char *name, double *value); /* or NULL */
    void *context;
    char lack[SELECTOR_BYTES + 40]; /* for want of which series the last value was NaN, or "" */
    bool is_unusable;               /* that series may be there, so "or" cannot stand in for it */
};

double selection_evaluate(struct selection_scope *scope, const char *expression);
/* The sum of all of a key's expressions, or `absent` without any. */
double selection_sum(struct selection_scope *scope, const struct section *section, const char *key, double absent);

/* The quantile of what a histogram gained, in the unit of its bounds; NaN when that is nothing. Within a bucket it is
 * interpolated, as Prometheus does. */
double selection_quantile(const struct selection_index *index, const struct selector *buckets, double quantile);
