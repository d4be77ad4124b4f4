/* How each command measures. They differ in these settings, and in where their results go. */
#pragma once

#include "source/plan.h"

enum session_kind {
    FOR_PROFILE,
    FOR_SURVEY, /* a brief look that chooses the shards for a profile */
    FOR_LOAD,
    FOR_TOP,
    FOR_RECORD,
    FOR_WATCH,
    FOR_SHARDSTAT,
    FOR_GAUGES, /* one scrape */
};

/* The kind's row, less what the user's choices rule out. */
struct settings settings_for(enum session_kind kind, const sk_profile_options *options,
                             const struct plan_extras *extras);

/* Checks the options, and fills in their defaults. */
int plan_make(struct plan *plan, enum session_kind kind, const sk_target *target, const sk_profile_options *options,
              const struct plan_extras *extras, sk_error *error);
/* For a target whose shards have changed. */
int plan_retarget(struct plan *plan, const sk_target *target, sk_error *error);
void plan_free(struct plan *plan);
