/* Tells a target that has restarted from the other instances of its program. */
#pragma once

#include "host/find.h"

struct instance {
    int32_t pid;
    uint64_t start_ticks;
    uint64_t arguments; /* a hash of those after the program's name */
};

/* A zeroed one follows nothing yet, and so takes the only process that there is. */
struct lineage {
    struct instance followed;
    uint64_t seen_ticks; /* when that was last running */
    uint64_t listed_ticks;
    ARRAY(struct instance) others; /* that have run beside it */
};

/* Call it when following begins, every few minutes, and when it ends. */
void lineage_follow(struct lineage *lineage, const sk_target *target);

/* The one of `targets` that is the followed process or its successor. NULL when none is, or it cannot be told. */
const sk_target *lineage_choose(struct lineage *lineage, const sk_targets *targets);
