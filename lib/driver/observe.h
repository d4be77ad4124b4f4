/* One window on a live target: its own counters, the kernel's and the samples, all over the same stretch of time. */
#pragma once

#include "driver/plan.h"
#include "format/recorder.h"
#include "metrics/access.h"
#include "observation/observation.h"

/* Set the first three members, which may all be NULL. */
struct observer {
    struct recorder *recorder; /* gets each second as it passes, but not the end */
    /* Gets each window as it ends, and returns true for another. */
    bool (*on_window)(void *context, struct observation *observation);
    void *context;

    const struct runtime *rules; /* that turned out to apply */
    sk_error recording_fault;    /* which ended the window early */
};

/* A witness that is missing leaves a remark, and the others go on. */
struct observation *observe(const sk_target *target, const struct plan *plan, struct observer *observer,
                            sk_error *error);

/* One scrape, into the `after` readings of an observation that has nothing else. */
struct observation *observe_gauges(const sk_target *target, const struct access *access, sk_error *error);
