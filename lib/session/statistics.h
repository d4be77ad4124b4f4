/* Interval after interval of a live target's threads, with the application's own load beside the kernel's figures. */
#pragma once

#include "analysis/io.h"
#include "host/find.h"
#include "source/metrics/access.h"
#include "source/threadstat/monitor.h"

struct statistics_options {
    const char *shards, *textfile; /* or NULL */
    struct access access;
    int32_t tid;                    /* only this thread, or 0 */
    bool all_threads;               /* of a reactor too */
    bool io;                        /* the application's disk I/O too */
    double seconds;                 /* between readings */
    struct monitor_options monitor; /* all but its pid, workers and tids */
    /* Polled while waiting; true ends the interval early. */
    bool (*should_stop)(void);
    void (*verbose)(const char *line); /* as a plan's */
};

struct statistics;

/* On the first of `targets`, which must outlive the result. */
struct statistics *statistics_start(const sk_targets *targets, const struct statistics_options *options,
                                    sk_error *error);
void statistics_free(struct statistics *statistics);
DEFINE_SCOPED(struct statistics, statistics_free)

const struct counter_list *statistics_counters(const struct statistics *statistics);

/* Of the last interval, if it was asked for. */
const io_array *statistics_io(const struct statistics *statistics);

/* Waits for the interval's end. The result is good until the next call. Fails with SK_NOT_FOUND when the target is
 * gone. */
const struct interval *statistics_next(struct statistics *statistics, sk_error *error);
