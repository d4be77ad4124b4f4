/* Reads a recording. docs/formats.md describes it. */
#pragma once

#include "base/input.h"
#include "trace/trace.h"

/* What a recording holds besides the trace. */
struct recorded {
    bool is_unattended;      /* made by `record` or `watch`, which scrape every few seconds */
    struct runtime *runtime; /* the rules that it was taken with, to be freed; or NULL */
    double threshold, latency_ms;
    uint64_t flags;
    uint64_t until_ns; /* set it to read no further than this moment of the monotonic clock */
    uint64_t lead_ns;  /* the time before the trouble that it was taken for */
};

/* Fills an empty trace. A file that was cut short gives what it has, marked incomplete. */
int recording_read(struct input *input, struct trace *trace, struct recorded *recorded, sk_error *error);
