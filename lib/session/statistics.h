/* Interval after interval of a live target's threads, with the application's own load beside the kernel's figures. */
#pragma once

#include "session/session.h"

struct statistics_options {
    sk_profile_options profile;           /* its shards, the way to the metrics, and what ends an interval early */
    const char *textfile, *counters;      /* or NULL */
    struct process_tree_settings threads; /* its `tid`, `all_threads`, `children` and `launched` */
    bool io;                              /* the application's disk I/O too */
    bool files;
    double seconds; /* between readings */
    struct budget *budget;
    void (*verbose)(const char *line); /* as a plan's */
};

struct statistics {
    struct statistics_options options;
    struct plan plan;
    struct session session;
    struct task_stat stat; /* of the target, at the last reading */
    struct interval interval;
};

/* Give it a zeroed one, and close that in any case. The target must outlive it. */
int statistics_open(struct statistics *statistics, const sk_target *target, const struct statistics_options *options,
                    sk_error *error);
void statistics_close(struct statistics *statistics);

/* Waits for the interval's end. The result, and the trace's remarks, are good until the next call. Fails with
 * SK_NOT_FOUND when the target is gone. */
const struct interval *statistics_next(struct statistics *statistics, sk_error *error);
