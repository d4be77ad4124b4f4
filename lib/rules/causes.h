/* Findings of one cause on several shards, joined for people to read. */
#pragma once

#include "base/cpus.h"
#include "rules/finding.h"

struct cause {
    const struct finding *worst;
    hwloc_bitmap_t shards;
    size_t count;
};

typedef ARRAY(struct cause) cause_array;

/* In the order of the findings. False when memory is exhausted. */
bool join_findings(const struct findings *findings, cause_array *causes);
void causes_free(cause_array *causes);
/* Such as "on shards 0-7; the worst: shard 3 is ...". */
const char *describe_cause(const struct cause *cause, struct text *text);

/* The word that ties it to its chain, such as "because"; NULL for a chain's head, and for one that stands alone. */
const char *cause_link(const cause_array *causes, const struct cause *cause);
/* The one next step, if its chain ends with it; else NULL. */
const char *chain_advice(const cause_array *causes, const struct cause *cause);
