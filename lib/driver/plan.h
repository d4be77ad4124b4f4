/* What to observe, checked and with its defaults filled in. */
#pragma once

#include "runtime/target.h"

#define DEFAULT_SECONDS 5
#define DEFAULT_FREQUENCY_HZ 499
#define DEFAULT_STACK_BYTES 32768

struct plan {
    sk_profile_options options;
    bool take_samples;
    bool rate_chosen;        /* by the user, so it is not ours to lower */
    hwloc_bitmap_t profiled; /* shards; NULL for a process without any */
    hwloc_bitmap_t surveyed; /* further shards to sample slowly, for their load alone; may be NULL */
    hwloc_bitmap_t cpus;     /* to watch whether or not a shard is there; may be NULL */
};

int plan_make(struct plan *plan, const sk_target *target, const sk_profile_options *options, sk_error *error);
void plan_free(struct plan *plan);
