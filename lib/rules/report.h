/* A window of a trace, with all that follows from it. */
#pragma once

#include "rules/rules.h"

struct sk_report {
    struct window *window;
    struct runtime *runtime; /* a copy, or NULL */
    struct ledger *ledger;
    struct findings findings;
    sk_profile_options options; /* only its numbers and flags */
    unsigned shown_states;      /* whose functions to list */
    sk_error recording_fault;   /* why the recording that was asked for is not whole */
};

/* A zeroed one is for all of the trace, as it was taken. */
struct report_options {
    const struct runtime *runtime;
    struct ledger_cache *cache; /* kept from an earlier report on this trace, with this runtime; or NULL */
    struct time_range range;
    hwloc_const_bitmap_t shards; /* to profile in place of those that were */
    double threshold, latency_ms;
    /* Nobody reads its hot functions. Without samples, it finds only what counters alone make sure of. */
    bool is_unattended;
    uint64_t flags; /* with SK_PROFILE_HOTTEST, only the hottest of the profiled shards stays so */
};

sk_report *report_build(const struct trace *trace, const struct report_options *options, sk_error *error);

DEFINE_SCOPED(sk_report, sk_report_free)
