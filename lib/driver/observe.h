/* One window on a live target: its own counters, the kernel's and the samples, all over the same stretch of time. */
#pragma once

#include "driver/plan.h"
#include "format/recorder.h"
#include "metrics/access.h"
#include "metrics/endpoint.h"

/* Set the members above the gap that apply, and zero the rest. */
struct observer {
    ARRAY(struct recorder *) recorders; /* get each second as it passes, but not the end */
    /* Gets each window as it ends, and returns true for another. */
    bool (*on_window)(void *context, struct observation *observation);
    void *context;

    struct endpoint *endpoint;   /* once found; it serves later observations too, and is the caller's to free */
    const struct runtime *rules; /* that turned out to apply */
    sk_error recording_fault;    /* which ended the window early */
};

/* A witness that is missing leaves a remark, and the others go on. */
struct observation *observe(const sk_target *target, const struct plan *plan, struct observer *observer,
                            sk_error *error);

/* One scrape, into the `after` readings of an observation that has nothing else. */
struct observation *observe_gauges(const sk_target *target, const struct access *access, sk_error *error);
