/* An observation with all that follows from it. */
#pragma once

#include "diagnose/profile.h"

struct sk_report {
    struct observation *observation;
    struct runtime *runtime; /* a copy, or NULL */
    struct ledger *ledger;
    struct findings findings;
    sk_profile_options options; /* only its numbers and flags */
};

/* Takes over `observation`, also on failure; it may be NULL from an earlier one. With SK_PROFILE_HOTTEST, only the
 * hottest of its profiled shards stays marked so. */
sk_report *report_build(struct observation *observation, const struct runtime *runtime,
                        const sk_profile_options *options, sk_error *error);
void report_free(sk_report *report);
DEFINE_SCOPED(sk_report, report_free)

/* Observes a live target. Fails when nothing at all could be learnt of its shards. */
sk_report *report_profile(const sk_target *target, const sk_profile_options *options, bool take_samples,
                          sk_error *error);

/* Reads a file of folded stacks; "-" is standard input. `runtime` is a name, a file or NULL. */
sk_report *report_read(const char *path, const char *runtime, const sk_profile_options *options, sk_error *error);
