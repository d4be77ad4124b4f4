/* How long to wait for a peer. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Waits are cut into pieces of this length, so that a cancellation is noticed. */
#define DEADLINE_STEP_MS 50

struct deadline {
    uint64_t silence_ns;  /* how long the peer may send nothing */
    uint64_t deadline_ns; /* on the monotonic clock */
    /* Polled while waiting; true gives up. May be NULL. */
    bool (*cancelled)(void *context);
    void *context;
};

/* Fails once it has run out: with SK_TIMED_OUT only when the peer has our request and has fallen silent. */
int deadline_check(const struct deadline *deadline, bool connected, uint64_t heard_ns, sk_error *error);
