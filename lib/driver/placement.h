/* Reads what an audit needs from a host, live or saved. */
#pragma once

#include "observation/placement.h"
#include "runtime/find.h"

struct placement_options {
    const char *topology; /* an XML file, or NULL */
    double seconds;
};

/* Adds the host's other reactors to `targets`, which must outlive the placement. Only the first `audited` are judged.
 */
int placement_read(sk_targets *targets, size_t audited, const struct placement_options *options,
                   struct placement *placement, sk_error *error);

/* Adds the descendants of the targets. */
int placement_add_children(sk_targets *targets, sk_error *error);

/* Writes all that was read from a host that keeps a transcript, as a tar file. */
int placement_save(const struct host *host, const char *path, sk_error *error);
