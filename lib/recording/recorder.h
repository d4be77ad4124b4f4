/* Writes a recording part by part, each with only what is new, so that it opens wherever it is cut. */
#pragma once

#include "trace/trace.h"

#define RECORD_MAKER "shardprof record"
#define WATCH_MAKER "shardprof watch"

struct recorder;

struct recording_head {
    const char *made_by;
    const sk_profile_options *options;
    const char *digest; /* a packed one, or NULL */
    uint64_t lead_ns;   /* the time before the trouble, which a report leaves out unless it is asked for */
};

struct recorder *recorder_open(const char *path, const struct recording_head *head, sk_error *error);
int recorder_descriptor(const struct recorder *recorder);

/* Writes the trace's last segment, and what its tables have gained. `runtime` may be NULL.
 * The file takes its name with the first part; an older one of that name is kept aside until the last. */
int recorder_write(struct recorder *recorder, const struct trace *trace, const struct runtime *runtime, bool last,
                   sk_error *error);
void recorder_close(struct recorder *recorder);
DEFINE_SCOPED(struct recorder, recorder_close)
