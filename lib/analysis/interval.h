/* What shardstat shows of one window: a row for each listed thread, and its files. */
#pragma once

#include "analysis/io.h"
#include "analysis/microstates.h"

#define COUNTER_LIMIT 16
#define DEFAULT_COUNTERS "cycles,instructions,cache-misses,syscalls"

/* The perf events that are counted. */
struct counter_list {
    size_t count;
    char names[COUNTER_LIMIT][24];
};

struct thread_row {
    int32_t pid, tid; /* 0 in the row for all that exited within the interval */
    int32_t shard;    /* or -1 */
    double utilization, load;
    const char *name;
    double columns[COLUMN_COUNT];
    double counters[COUNTER_LIMIT]; /* events in the interval */
};

enum direction {
    DIRECTION_READ,
    DIRECTION_WRITE,
    DIRECTION_COUNT,
};

struct file_usage {
    int32_t pid, tid, fd;
    const char *path; /* NULL when it was closed before we could look */
    uint64_t time_ns[DIRECTION_COUNT];
    uint64_t bytes[DIRECTION_COUNT];
};

/* A zeroed one is empty. Its strings are the trace's. */
struct interval {
    bool scraped; /* the application answered at its end */
    double seconds;
    ARRAY(struct thread_row) rows; /* shards first, and then by process and thread */
    double user, system;           /* of all that is followed, exited or not, in percent of a CPU */
    uint64_t resident_bytes;
    size_t processes;
    bool threads_changed;
    ARRAY(struct file_usage) files;
    io_array io; /* of the listed shards */
};

struct interval_options {
    const struct runtime *runtime; /* or NULL */
    const struct counter_list *counters;
    bool with_exited; /* all threads are listed, so what the totals have beyond them has exited */
    bool is_exact;    /* and the totals miss nothing, since we reap what is left */
};

/* Replaces `interval`. False when memory is exhausted. */
bool interval_build(const struct window *window, const struct interval_options *options, struct interval *interval);
void interval_free(struct interval *interval);
