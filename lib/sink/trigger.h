/* Waits for a warning, records the time around it, and goes on waiting. */
#pragma once

#include "session/agent.h"

struct watch_options {
    struct agent_options agent; /* the profile's seconds are how long to go on after the warning */
    double for_seconds, cooldown_seconds;
    uint32_t count; /* of recordings; 0 for no end */

    /* Gets each recording's report, or NULL and why there is none. Returns whether all went well. */
    bool (*show)(void *context, sk_report *report, const sk_error *error);
    void *context;
};

/* Fails only for what is wrong from the start. */
int watch_run(const struct watch_options *options, sk_error *error);
