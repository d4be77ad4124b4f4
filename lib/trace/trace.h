/* All that was seen of one process, with its times. It is plain data, and holds no verdicts: sources and readers append
 * to it, and all else reads it through a window.
 *
 * A segment is a stretch in which we measured. "Measured time" is the segments laid end to end, so pauses are no part
 * of it. Functions that add something do not fail: `strings.exhausted` tells that memory ran out. */
#pragma once

#include "trace/event.h"
#include "trace/metrics.h"
#include "trace/stacks.h"
#include "trace/target.h"

#include <math.h>

/* The shortest stall that a profile looks for. */
#define DEFAULT_STALL_MS 2

struct trace_thread {
    int32_t pid, tid;
    int32_t shard; /* that it runs or helps, else -1 */
    enum role role;
    const char *name;
    hwloc_bitmap_t cpus;  /* empty when unknown */
    bool sampled;         /* samples were taken, if only to learn its load */
    bool profiled;        /* the user asked for its profile */
    uint32_t revision;    /* rises with each change, so that a recorder notices */
    uint32_t members;     /* of a pool, whose times are their mean; else 0 */
    uint64_t sampled_ns;  /* the time that its samples stand for; this and the rest are not recorded */
    uint64_t imposed_ns;  /* what our interrupts, hooks and scrapes have taken from it, */
    double first_wait_ns; /* since it had waited for a CPU this long */
    bool has_run, has_exited;
    bool listed; /* it gets a row of microstates */
    bool is_new; /* it was found at this moment */
};

/* A task, of any process, that ran on a watched CPU. */
struct cpu_task {
    int32_t pid, tid; /* 0 for a task outside our PID namespace */
    const char *name;
    bool ours; /* shardkit itself */
};

struct segment {
    uint64_t start_ns, end_ns; /* on the monotonic clock; its points and events may lie a little outside */
    uint64_t offset_ns;        /* the measured time before it */
    ARRAY(struct point) points;
    event_array events;
};

/* In measured time. A zeroed one is all of it. */
struct time_range {
    uint64_t from_ns, to_ns;
};

/* Strings are NULL, and times 0, when unknown. */
struct origin {
    const char *host, *kernel, *backend;
    const char *stall_source; /* "bpf" or "reader" */
    const char *boot_id;      /* in which the kernel's addresses hold */
    uint64_t started_unix_ms, started_monotonic_ns;
};

/* What the whole run took, naming included. */
struct own_cost {
    double cpu_seconds; /* NaN when unknown, as is the last */
    uint64_t peak_rss_bytes;
    double largest_shard_percent; /* of any one shard's CPU, with our interrupts, hooks and scrapes */
    double seconds;               /* over which that is a mean; or 0 */
};

/* What trace_compact keeps. */
struct retention {
    size_t most_items;       /* events and points, before their times get coarser; 0 keeps no timeline */
    struct time_range range; /* whose ends stay sharp */
    uint64_t resolution_ns;  /* to which it has come */
    size_t next_at;
    uint64_t least_stall_ns; /* shorter ones have been dropped */
};

struct trace {
    uint32_t holders; /* its maker, and each window on it */
    struct origin origin;
    int32_t pid, ns_pid; /* 0 when unknown */
    const char *name;
    bool cut_short;    /* by the user, or by the target's exit */
    bool incomplete;   /* it is from a recording that was cut off */
    bool counts_only;  /* there is no measure of each thread's time, only samples */
    bool only_metrics; /* it was made of saved scrapes */
    bool is_instant;   /* of one alone, so its length stands for nothing */
    bool whole_tree;   /* of processes, from the one that we launched */

    const char *event;     /* that was sampled on, or NULL for time */
    uint64_t period;       /* events in a sample, or 0 */
    uint32_t frequency_hz; /* 0 when no samples were taken, or their rate is unknown */
    uint32_t stack_bytes;
    bool kernel_hidden;          /* the samples have no kernel frames */
    hwloc_bitmap_t watched_cpus; /* those whose tasks are known */
    const char *endpoint;        /* or NULL */
    uint64_t least_stall_ns;     /* that the heartbeat looked for; 0 without one */
    const char *no_heartbeat;    /* and then why, or NULL */
    const char *reopened_by;     /* for a part of a history: the command that shows it; else NULL */
    struct own_cost own_cost;
    string_array remarks;

    ARRAY(struct trace_thread) threads;
    ARRAY(struct cpu_task) tasks;
    struct stacks stacks;
    struct series_table series;
    ARRAY(struct segment) segments; /* never empty; the last is open */
    struct retention retention;

    struct pool strings;
    struct map thread_by_tid;
    size_t ongoing_events;
};

/* It has one segment, of no length. */
struct trace *trace_new(sk_error *error);
/* Lets go of it. It is freed when no window is open on it either. */
void trace_free(struct trace *trace);
DEFINE_SCOPED(struct trace, trace_free)

/* Copies the thread, with its name and CPUs, which may be NULL. The result is good until the next thread is added, and
 * NULL when memory is exhausted. */
struct trace_thread *trace_add_thread(struct trace *trace, const struct trace_thread *thread);

/* NULL when there is none. */
struct trace_thread *trace_find_thread(const struct trace *trace, int32_t tid);

/* Its id as the subject of a series. */
static inline int32_t trace_thread_id(const struct trace *trace, const struct trace_thread *thread)
{
    return (int32_t)(thread - trace->threads.items);
}

/* Opens the next segment. If the open one has no length, it is moved there instead. */
void trace_begin_segment(struct trace *trace, uint64_t start_ns);
void trace_extend(struct trace *trace, uint64_t end_ns);

/* Drops every segment, and begins again. Each series keeps its latest point as its base. */
void trace_slide(struct trace *trace, uint64_t start_ns);

/* A slide that also drops the stacks and the tasks, and all but the first `kept_remarks`. What is known of each address
 * stays. The caller gets the old stacks, to be freed. */
struct pool trace_begin_chunk(struct trace *trace, size_t kept_remarks);

/* After a slide: forgets the threads that have exited, and all labelled series of threads. Indexes change. */
void trace_forget_exited(struct trace *trace);

/* Takes back the open segment, with all that is in it. */
void trace_drop_segment(struct trace *trace);
/* Drops the events that came after the last segment's end. */
void trace_drop_late_events(struct trace *trace);
/* Its times are kept to the microsecond. A stall replaces what an earlier segment had of it. */
void trace_add_event(struct trace *trace, struct event event);

/* These take NULL for `labels`. The second is for a counter of which only the rise within some time is known. */
void trace_add_point(struct trace *trace, const struct metric *metric, int32_t id, const struct labels *labels,
                     uint64_t time_ns, double value);
void trace_add_rise(struct trace *trace, const struct metric *metric, int32_t id, const struct labels *labels,
                    uint64_t from_ns, uint64_t to_ns, double rise);
void trace_append_point(struct trace *trace, struct point point);

/* The value of a series without labels, or NaN. */
double trace_latest(const struct trace *trace, const struct metric *metric, int32_t id);

/* How much it has risen since the last slide. */
double trace_gain(const struct trace *trace, const struct metric *metric, int32_t id);

/* Notes what could not be measured, with cause and remedy. The same remark is kept once. */
PRINTF_LIKE(2) void trace_remark(struct trace *trace, const char *format, ...);

/* The measured time up to a moment. */
uint64_t trace_offset_ns(const struct trace *trace, uint64_t time_ns);

/* The moment at which that much time had been measured. */
uint64_t trace_moment_ns(const struct trace *trace, uint64_t offset_ns);
/* A moment's Unix time, by the clock as it stood when the trace began. */
int64_t trace_unix_ms(const struct trace *trace, uint64_t time_ns);

/* The application's counters tell only of whole steps between scrapes. This widens a range to the nearest scrapes that
 * are within `reach_ns` of its ends. */
struct time_range trace_widen_to_scrapes(const struct trace *trace, struct time_range range, uint64_t reach_ns);

static inline uint64_t trace_length_ns(const struct trace *trace)
{
    const struct segment *last = array_last(&trace->segments);
    return last->offset_ns + (last->end_ns - last->start_ns);
}

static inline uint64_t trace_end_ns(const struct trace *trace)
{
    return array_last(&trace->segments)->end_ns;
}

/* About how much memory its tables take; and its points and events. */
uint64_t trace_table_bytes(const struct trace *trace);
uint64_t trace_item_bytes(const struct trace *trace);

/* Whether its stalls were timed at the scheduler's switches. */
static inline bool trace_has_switches(const struct trace *trace)
{
    return trace->origin.stall_source && equal(trace->origin.stall_source, "bpf");
}

bool trace_has_shards(const struct trace *trace);
bool trace_has_samples(const struct trace *trace);

#define trace_each_event(event, trace)        \
    array_each (segment_, &(trace)->segments) \
        array_each (event, &segment_->events)
