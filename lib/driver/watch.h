/* Waits, on counters alone, for a shard to be in trouble for a while. */
#pragma once

#include "host/budget.h"
#include "metrics/access.h"
#include "runtime/find.h"

struct watch_options {
    const char *shards, *textfile; /* or NULL */
    struct access access;
    struct budget *budget;
    double threshold;
    double for_seconds;
    uint64_t quiet_until_ns; /* nothing triggers earlier */
    bool (*should_stop)(void);
    void (*remark)(const char *line);
};

enum watch_outcome {
    WATCH_TRIGGERED,
    WATCH_TARGET_CHANGED, /* it is gone, or has other shards now */
    WATCH_STOPPED,
};

/* Watches the first of `targets`. Returns a watch_outcome, or -1. When triggered, `reason` says why. */
int watch_until_trouble(const sk_targets *targets, const struct watch_options *options, struct text *reason,
                        sk_error *error);

#define WATCH_MAKER "shardprof watch"

/* A name in `directory` for the next recording. Makes the directory if need be. */
int watch_name_file(const char *directory, int32_t pid, struct text *path, sk_error *error);

/* Deletes the oldest of the watch's own recordings there, but never the newest, until they fit. Returns their size. */
uint64_t watch_trim_directory(const char *directory, uint64_t limit_bytes);
