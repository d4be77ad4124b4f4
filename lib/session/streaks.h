/* How long each shard has been in trouble, from one window to the next. */
#pragma once

#include "rules/rules.h"

struct streak {
    uint64_t since_ns; /* 0 for none */
    uint64_t last_ns;
};

/* A zeroed one is empty. */
struct streaks {
    ARRAY(struct streak) by_thread;
    uint64_t hung_since_ns; /* of the metrics, or 0 */
};

/* Returns 1, and gives the reason, once trouble has lasted that long. */
int streaks_add(struct streaks *streaks, const struct ledger *ledger, double pegged_percent, double for_seconds,
                struct text *reason, sk_error *error);
void streaks_free(struct streaks *streaks);
