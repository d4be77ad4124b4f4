/* Waits, on counters alone, for a shard to be in trouble for a while. */
#pragma once

#include "driver/plan.h"

struct watch_options {
    const char *shards, *metrics; /* as in sk_profile_options */
    double threshold;
    double for_seconds;
    bool (*should_stop)(void);
    void (*remark)(const char *line);
};

enum watch_outcome {
    WATCH_TRIGGERED,
    WATCH_TARGET_GONE,
    WATCH_STOPPED,
};

/* Returns a watch_outcome, or -1. When triggered, `reason` says why. */
int watch_until_trouble(const sk_target *target, const struct watch_options *options, struct text *reason,
                        sk_error *error);

#define WATCH_MAKER "shardprof watch"

/* A name in `directory` for the next recording. Makes the directory if need be. */
int watch_name_file(const char *directory, int32_t pid, struct text *path, sk_error *error);

/* Deletes the oldest of the watch's own recordings there, but never the newest, until they fit. Returns their size. */
uint64_t watch_trim_directory(const char *directory, uint64_t limit_bytes);
