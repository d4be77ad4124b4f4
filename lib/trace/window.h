/* A stretch of a trace, summed up, with a choice of threads. It keeps the trace from being freed.
 * A double is NaN when the trace cannot tell it for this stretch. */
#pragma once

#include "trace/trace.h"

/* What one series did within the window. */
struct summary {
    double rise;
    double seen_rise;     /* the same, however little of the window it covers; and 0 for none of it */
    uint64_t covered_ns;  /* how much time that rise took */
    uint64_t cut_step_ns; /* the longest step of which the window has only a share */
    double first, last;
    uint32_t points;
};

struct window {
    const struct trace *trace;
    struct time_range range; /* with its end filled in */
    uint64_t early_ns;       /* all before this moment lies outside it, as most of a recorder's trace does */

    /* The trace's, whose CPUs they share, and then the pools. */
    ARRAY(struct trace_thread) threads;
    size_t pool_count;
    struct map pool_by_thread;

    event_array events[EVENT_KIND_COUNT]; /* merged, but for stalls */
    struct summary *summaries;            /* by series */
    bool counts_io;                       /* the application told its disk requests by shard */
    const char *endpoint;                 /* the trace's, unless its counters say nothing of this stretch */
    string_array remarks;                 /* the trace's, and its own */
    struct pool strings;
};

struct window_options {
    struct time_range range;
    const string_array *pools; /* patterns of the threads that mean more together than apart; or NULL */
};

/* Fails when the range starts after the trace's end. */
struct window *window_open(const struct trace *trace, const struct window_options *options, sk_error *error);
void window_free(struct window *window);
DEFINE_SCOPED(struct window, window_free)

/* Fills in the range's end. Fails as window_open does. */
int range_resolve(struct time_range *range, uint64_t length_ns, sk_error *error);

/* Cuts one of the trace's events down to the window. False when nothing is left. */
bool window_clip(const struct window *window, struct event *event);

/* The thread that an event of the trace counts for: its own, or its pool. */
uint32_t window_row_of(const struct window *window, uint32_t thread);

/* NULL when there is none. */
const struct trace_thread *window_find_thread(const struct window *window, int32_t tid);

/* Without such a series, one that is all NaN. `labels` are those of another series, or NULL. */
const struct summary *window_summary(const struct window *window, const struct metric *metric, int32_t id,
                                     const struct labels *labels);

/* A counter's rise for each second. */
double summary_rate(const struct summary *summary);

/* These are for series without labels. */
double window_rise(const struct window *window, const struct metric *metric, int32_t id);
double window_gauge(const struct window *window, const struct metric *metric, int32_t id);

/* The same for one of the window's threads. A pool has the sum of its members, or of a time their mean. */
double thread_rise(const struct window *window, const struct trace_thread *thread, const struct metric *metric);

/* How long the thread was measured: all the window, but for a shard that came late. */
double thread_measured_ns(const struct window *window, const struct trace_thread *thread);

/* A counter of nanoseconds, as a percentage of that. */
double thread_share(const struct window *window, const struct trace_thread *thread, const struct metric *metric);

bool thread_is_stopped(const struct window *window, const struct trace_thread *thread);

/* Of the first scrape, and of the last if there were several. */
enum scrape_outcome window_first_scrape(const struct window *window);
enum scrape_outcome window_last_scrape(const struct window *window);

static inline double window_ns(const struct window *window)
{
    return (double)(window->range.to_ns - window->range.from_ns);
}

static inline bool window_is_timed(const struct window *window)
{
    return !window->trace->counts_only && window_ns(window) > 0;
}

/* NaN when the input has no times. */
static inline double window_seconds(const struct window *window)
{
    return window_is_timed(window) ? window_ns(window) / 1e9 : (double)NAN;
}

static inline bool window_is_whole(const struct window *window)
{
    return !window->range.from_ns && window->range.to_ns == trace_length_ns(window->trace);
}
