/* Counts the stalls in logs. The detector reports one stall again each time that it has doubled in length, so a
 * stall is a run of such reports, and lasted at least as long as the last. */
#pragma once

#include "base/cpus.h"
#include "log/line.h"
#include "trace/stacks.h"

/* Stalls with one stack, shard and scheduling group. */
struct stall_set {
    uint32_t stack, kernel_stack; /* the second, of the longest, is NO_INDEX for none */
    int32_t shard;
    const char *group;
    uint64_t count, total_ms, max_ms;
};

/* One that may yet be reported again. */
struct open_stall {
    struct stall_set stall;
    int32_t second_of_day;
    uint64_t seen_ns;
};

/* A zeroed one is empty; the first four members may be set. */
struct stall_log {
    hwloc_const_bitmap_t shards;                                    /* the only ones that count */
    void (*on_stall)(void *context, const struct stall_set *stall); /* hears of each as it is settled */
    void *context;
    bool abandoned; /* tells the reader that the rest is not wanted */

    uint64_t reports, stalls, total_ms, suppressed, journal_gaps;
    uint64_t cut_files; /* gzip files that end early; the reader counts them */
    string_array build_ids;
    struct stacks stacks; /* not named, and with the detector's own frames */
    ARRAY(struct stall_set) sets;

    struct pool set_keys;
    ARRAY(struct open_stall) open;
    struct map open_by_shard;
    struct text partial_line;
    bool line_too_long;

    /* The report whose trace is being read. */
    bool reading, in_trace, wrapped, cut;
    struct open_stall report;
    int32_t report_pid;
    unsigned strangers;
    uint32_t latest_open; /* plus one */
    bool exhausted;
    union stack_buffer trace; /* last, since it holds a flexible array */
};

/* Takes any piece of a log. */
int stall_log_feed(struct stall_log *log, const char *bytes, size_t length, sk_error *error);

/* Settles the stalls that would have been reported again by now. */
void stall_log_settle(struct stall_log *log);

/* Ends one file, and settles all. */
int stall_log_end_file(struct stall_log *log, sk_error *error);

void stall_log_free(struct stall_log *log);
