/* Sums weights by key and ranks the keys. Within a key it also finds the heaviest detail, such as a function's
 * commonest caller. Strings are compared as pointers, so they must be pooled. */
#pragma once

#include "base/intern.h"

struct ranked {
    const char *name;
    uint64_t kind; /* the rest of the key */
    double weight;
    const void *detail;
    double detail_weight;
    uint32_t detail_count;
};

/* A zeroed one is empty. */
struct ranking {
    ARRAY(struct ranked) entries;
    struct pool keys, detail_keys;
    ARRAY(double) detail_weights;
    bool exhausted;
};

void ranking_add(struct ranking *ranking, const char *name, uint64_t kind, const void *detail, double weight);

/* Sorts the entries, heaviest first; nothing may be added afterwards. False, and empty, if memory ever ran out. */
bool ranking_finish(struct ranking *ranking);

void ranking_free(struct ranking *ranking);
#define scoped_ranking __attribute__((cleanup(ranking_free)))
