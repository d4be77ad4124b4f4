/* Which rule classified a shard's stacks, for someone who is writing rules. */
#pragma once

#include "analysis/ledger.h"

/* Stacks that have the same user functions, and the same rule. */
struct explained_stack {
    const struct frame_rule *rule; /* NULL when none matched */
    enum state state;
    const char *matched; /* the function that the rule matched, or NULL */
    bool truncated;
    string_array frames; /* leaf first, as rules see them; of the kernel's, only the system call or the match */
    double percent;
};

/* A zeroed one is empty. */
struct explanation {
    ARRAY(struct explained_stack) stacks; /* largest first */
    struct pool keys;
};

/* False when memory is exhausted. The ledger must outlive the explanation. */
bool explain_shard(const struct ledger *ledger, const struct shard_ledger *shard, struct explanation *explanation);
void explanation_free(struct explanation *explanation);
