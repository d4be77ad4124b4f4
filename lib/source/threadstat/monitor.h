/* Follows the threads of a process, or of a tree of them, from one interval to the next. It takes no stack samples. */
#pragma once

#include "source/threadstat/counters.h"
#include "source/threadstat/files.h"
#include "source/threadstat/microstate.h"

struct monitor_options {
    int32_t pid;
    struct budget *budget;
    const id_array *workers; /* further processes, or NULL. Read at each use. */
    const id_array *tids;    /* only these threads, sorted; NULL for all. Read at each use. */
    bool children;
    bool launched; /* the process is our own child and we adopt its orphans, so what we have reaped counts too */
    bool files;
    const char *counters; /* a list, or NULL */
};

struct thread_row {
    int32_t pid, tid; /* 0 in the row for all that exited within the interval */
    int32_t shard;    /* these three are left for the caller: -1 and NaN */
    double utilization, load;
    const char *name;
    double columns[COLUMN_COUNT];
    double counters[COUNTER_LIMIT]; /* events in the interval */
};

/* A zeroed one is empty. */
struct interval {
    bool scraped; /* the application answered at its end */
    double seconds;
    ARRAY(struct thread_row) rows; /* by process and thread */
    double user, system;           /* of all that is followed, exited or not, in percent of a CPU */
    uint64_t resident_bytes;
    size_t processes;
    bool threads_changed;
    file_usage_array files;
    string_array remarks;
    struct pool strings;
};

struct monitor;

/* The first interval starts now. */
struct monitor *monitor_new(const struct host *host, const struct monitor_options *options, sk_error *error);
void monitor_free(struct monitor *monitor);

const struct counter_list *monitor_counters(const struct monitor *monitor);

/* Spends a little time, at most until the deadline, on what must be watched between readings. Call it in a loop. */
void monitor_wait(struct monitor *monitor, uint64_t deadline_ns);

/* Ends the interval and starts the next. Fails with SK_NOT_FOUND when all that was followed is gone. */
int monitor_next(struct monitor *monitor, struct interval *interval, sk_error *error);

void interval_free(struct interval *interval);
