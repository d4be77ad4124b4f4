/* Waits, on counters alone, for a shard to be in trouble for a while, records it, and goes on waiting. */
#pragma once

#include "session/report.h"

struct watch_options {
    sk_find_options find;
    sk_profile_options profile; /* of each recording. Its progress callback also ends the watch. */
    struct plan_extras extras;
    const char *directory;
    const char *textfile; /* or NULL */
    uint64_t limit_bytes; /* of the recordings together */
    double for_seconds, cooldown_seconds;
    uint32_t count; /* of recordings; 0 for no end */

    void (*announce)(const char *line);
    void (*remark)(const char *line); /* may get the same one again and again */
    /* Gets each recording's report, or NULL and why there is none. Returns whether all went well. */
    bool (*show)(void *context, sk_report *report, const sk_error *error);
    void *context;
};

/* Follows the target through restarts. Fails only for what is wrong from the start. */
int watch_run(const struct watch_options *options, sk_error *error);
