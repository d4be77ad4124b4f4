/* Finding the processes that the user means. */
#pragma once

#include "runtime/target.h"

struct sk_targets {
    struct host *host;
    struct catalog *catalog;
    ARRAY(sk_target *) found; /* newest first; never empty */
};

sk_targets *targets_find(const sk_find_options *options, sk_error *error);
void targets_free(sk_targets *targets);
DEFINE_SCOPED(sk_targets, targets_free)

/* Adds "name (pid N)" for each target from index `first` on, and returns the text. */
const char *targets_describe(const sk_targets *targets, size_t first, struct text *text);
