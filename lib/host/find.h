/* Finding the processes that the user means. */
#pragma once

#include "host/target.h"

struct sk_targets {
    struct host *host;
    struct catalog *catalog;
    ARRAY(sk_target *) found; /* newest first; never empty */
};

/* `transcript` may be NULL. */
sk_targets *targets_find(const sk_find_options *options, struct transcript *transcript, sk_error *error);

enum wanted {
    WANT_REACTORS,
    WANT_DESCRIBED, /* also those that have pools in place of shards */
    WANT_ANY,
};

/* Appends those of `pids` that are not there yet. Skips one that is gone or hidden. */
int targets_add(sk_targets *targets, const id_array *pids, enum wanted wanted, sk_error *error);
DEFINE_SCOPED(sk_targets, sk_targets_free)

/* Adds "name (pid N)" for each target from index `first` on, and returns the text. */
const char *targets_describe(const sk_targets *targets, size_t first, struct text *text);
