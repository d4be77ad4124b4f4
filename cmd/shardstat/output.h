/* Intervals as text or JSON, and their summary. */
#pragma once

#include "analysis/interval.h"

/* One thread's intervals together. */
struct tally_row {
    struct thread_row last;
    double seconds, cpu_sum, cpu_peak, waiting_sum, waiting_peak;
    double load_seconds, load_sum, load_peak;
};

/* Set the first members, and zero the rest. */
struct output {
    int32_t pid;
    const struct counter_list *counters;
    const io_array *io; /* shown in place of the threads; or NULL */
    bool json, files, children;
    bool all; /* a row for each shard, however many */
    int cpus; /* how many make 100% */

    size_t intervals;
    double seconds, cpu_sum, cpu_peak;
    size_t peak_interval;
    ARRAY(struct tally_row) tallies;
    struct map tally_by_tid;
    struct pool strings;
};

/* Returns an exit status. */
int output_interval(struct output *output, const struct interval *interval);
void output_summary(const struct output *output);
void output_free(struct output *output);

/* The same interval as one JSON document. */
struct json_t *interval_json(const struct output *output, const struct interval *interval);

/* A row's figure, with shares scaled to the output's 100%. */
double scaled(const struct output *output, const struct thread_row *row, enum column column);

/* Instructions per cycle, or NaN. `asked` says whether both are among the counters. */
double instructions_per_cycle(const struct counter_list *counters, const struct thread_row *row, bool *asked);
