/* The runtime descriptions at hand: those compiled in, those in the site's folder, and the one that the user chose. */
#pragma once

#include "runtime/runtime.h"

#define SITE_RUNTIMES SHARDKIT_SYSCONFDIR "/shardkit/runtimes"
#define NO_RUNTIME "none"

struct catalog {
    ARRAY(struct runtime *) runtimes; /* one of each name, the user's last */
    const struct runtime *chosen;     /* or NULL: detect it */
};

/* `choice` is NULL, a name, a file, or NO_RUNTIME for an empty catalog. */
struct catalog *catalog_load(const char *choice, sk_error *error);
void catalog_free(struct catalog *catalog);
DEFINE_SCOPED(struct catalog, catalog_free)

/* The description for a process that goes by `process_names` and has `thread_names`, or NULL.
 * With a chosen description, no other is considered. */
const struct runtime *catalog_detect(const struct catalog *catalog, const string_array *process_names,
                                     const string_array *thread_names);

/* Replaces the rules that a recorded runtime had from a built-in description with that description's of today. */
int catalog_update(const struct catalog *catalog, struct runtime *recorded, sk_error *error);
