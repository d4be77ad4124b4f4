/* Windows back to back on counters alone, the application's and the kernel's: light enough to run for ever. */
#pragma once

#include "driver/accounting.h"
#include "metrics/endpoint.h"

/* Set the first members, and zero the rest. */
struct vigil {
    const sk_target *target;
    struct access access;
    const char *shards;   /* a list, or NULL */
    double threshold;     /* or 0 */
    const char *textfile; /* rewritten after each window; or NULL */
    bool load_only;       /* without a textfile: nothing but the load is wanted of the application */

    struct observation *observation; /* the latest window */
    struct accounting accounting;
    struct endpoint *endpoint;
    sk_error metrics_trouble; /* in the latest window */
};

/* Starts the first window, also on a target that has changed. Fails for options that cannot work. */
int vigil_start(struct vigil *vigil, const struct patience *patience, sk_error *error);

/* Ends the window, and starts the next. Fails with SK_NOT_FOUND when the target is gone. */
int vigil_advance(struct vigil *vigil, const struct patience *patience, sk_error *error);

/* Writes the latest window to the textfile, if there is one. */
int vigil_export(const struct vigil *vigil, sk_error *error);

void vigil_free(struct vigil *vigil);
