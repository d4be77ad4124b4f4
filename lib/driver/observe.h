/* One window on a live target: its own counters, the kernel's and the samples, all over the same stretch of time. */
#pragma once

#include "driver/plan.h"
#include "observation/observation.h"

/* A witness that is missing leaves a remark, and the others go on. */
struct observation *observe(const sk_target *target, const struct plan *plan, sk_error *error);

/* One scrape, into the `after` readings of an observation that has nothing else. */
struct observation *observe_gauges(const sk_target *target, const char *metrics, sk_error *error);
