/* An audit of placement, for shardkit.h and for shardcheck. */
#pragma once

#include "rules/rules.h"
#include "source/placement.h"

#define DEFAULT_AUDIT_SECONDS 0.5
/* The kernel counts in ticks. */
#define LEAST_AUDIT_SECONDS 0.1

struct sk_audit {
    struct placement placement;
    struct findings findings;
    sk_targets *own_targets; /* that go with it; or NULL */
};

/* The targets must outlive it. `shards` may be NULL. */
sk_audit *audit_targets(sk_targets *targets, const struct placement_options *options,
                        const struct expectation *expectation, hwloc_const_bitmap_t shards, bool has_children,
                        sk_error *error);
DEFINE_SCOPED(sk_audit, sk_audit_free)
