/* Reads what an audit needs from a host, live or saved. */
#pragma once

#include "host/find.h"
#include "trace/placement.h"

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
