/* What a description of an unknown reactor could say, from watching it while it is idle or lightly loaded. */
#pragma once

#include "analysis/ledger.h"

/* A zeroed one is empty. Its patterns are fit for a description's file. */
struct proposal {
    const char *threads; /* a pattern, or NULL where only the main thread is a shard */
    bool is_numbered;    /* the pattern has %shard */
    int32_t main_shard;  /* or -1 */
    const char *main_name;
    size_t shard_count;
    bool are_pinned;

    const struct shard_ledger *teacher; /* the spinning shard that looks most idle; NULL when all sleep */
    bool may_be_busy;                   /* that shard is in one function, which is not named like polling */
    ARRAY(struct proposed_frame {
        const char *pattern;
        double percent;          /* the most that it has of any shard's samples */
        const char *left_out_as; /* why it is not taken for polling; or NULL */
    }) frames;                   /* largest first */
    string_array wait_calls;
    struct pool strings;
};

/* From a window of all the threads of a process. Fails when none looks like a shard. */
int propose_shards(const struct window *window, struct proposal *proposal, sk_error *error);

/* From a profile of those shards, with its timeline. */
int propose_polling(const struct ledger *ledger, struct proposal *proposal, sk_error *error);

/* A pattern for a name from the target: what a description cannot hold becomes a star. */
const char *proposal_pattern(struct proposal *proposal, const char *name, size_t length);

void proposal_free(struct proposal *proposal);
