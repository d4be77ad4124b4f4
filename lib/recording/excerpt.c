#include "recording/excerpt.h"

#include "base/number.h"

/* A trace that shares the window's tables, but for its threads and series. */
struct excerpt {
    const struct window *window;
    struct trace trace;
    struct segment segment;
    bool *closed; /* by series: it has its point from after the window */
};

static void excerpt_free(struct excerpt *excerpt)
{
    array_free(&excerpt->trace.threads);
    array_free(&excerpt->trace.series.list);
    array_free(&excerpt->segment.points);
    array_free(&excerpt->segment.events);
    free(excerpt->closed);
}

static bool copy_tables(struct excerpt *excerpt)
{
    const struct window *window = excerpt->window;
    const struct trace *whole = window->trace;
    struct trace *trace = &excerpt->trace;
    *trace = *whole;
    memset(&trace->threads, 0, sizeof trace->threads);
    memset(&trace->series.list, 0, sizeof trace->series.list);
    trace->remarks = window->remarks;
    trace->endpoint = window->endpoint;
    trace->segments.items = &excerpt->segment;
    trace->segments.count = 1;
    array_each (thread, &whole->threads) {
        if (!array_add(&trace->threads, *thread))
            return false;
        array_last(&trace->threads)->profiled = window->threads.items[trace_thread_id(whole, thread)].profiled;
    }
    array_each (series, &whole->series.list) {
        if (!array_add(&trace->series.list, *series))
            return false;
        if (series->metric.sparse && window->range.from_ns)
            array_last(&trace->series.list)->base.value = NAN;
    }
    array_each (segment, &whole->segments)
        array_each (point, &segment->points)
            if (!whole->series.list.items[point->series].metric.sparse &&
                trace_offset_ns(whole, point->time_ns) < window->range.from_ns)
                trace->series.list.items[point->series].base = *point;
    return (excerpt->closed = calloc(whole->series.list.count + 1, sizeof *excerpt->closed));
}

/* A counter also keeps its first point after the window, since its last step is shared out by time. */
static bool add_items(struct excerpt *excerpt, const struct segment *segment)
{
    const struct window *window = excerpt->window;
    array_each (point, &segment->points) {
        const struct metric *metric = &window->trace->series.list.items[point->series].metric;
        const uint64_t offset_ns = trace_offset_ns(window->trace, point->time_ns);
        const bool after = offset_ns > window->range.to_ns;
        if (offset_ns < window->range.from_ns ||
            (after && (metric->sparse || metric->kind == METRIC_GAUGE || excerpt->closed[point->series])))
            continue;
        excerpt->closed[point->series] = after;
        if (!array_add(&excerpt->segment.points, *point))
            return false;
    }
    array_each (own, &segment->events) {
        struct event event = *own;
        if (window_clip(window, &event) && !array_add(&excerpt->segment.events, event))
            return false;
    }
    return true;
}

int record_excerpt(const char *path, const struct recording_head *head, const struct window *window,
                   const struct runtime *runtime, sk_error *error)
{
    scoped(excerpt_free) struct excerpt excerpt = { .window = window };
    scoped(recorder_close_scoped) struct recorder *recorder = recorder_open(path, head, error);
    if (!recorder)
        return -1;
    if (!copy_tables(&excerpt))
        return fail_memory(error);
    bool has_times = false;
    array_each (segment, &window->trace->segments) {
        const uint64_t skipped_ns = less_or_zero(window->range.from_ns, segment->offset_ns);
        const uint64_t kept_ns =
            least_of(segment->end_ns - segment->start_ns, less_or_zero(window->range.to_ns, segment->offset_ns));
        if (kept_ns > skipped_ns) {
            if (has_times && recorder_write(recorder, &excerpt.trace, runtime, false, error) < 0)
                return -1;
            if (has_times)
                excerpt.segment.points.count = excerpt.segment.events.count = 0;
            has_times = true;
            excerpt.segment.start_ns = segment->start_ns + skipped_ns;
            excerpt.segment.end_ns = segment->start_ns + kept_ns;
        }
        if (!add_items(&excerpt, segment))
            return fail_memory(error);
    }
    return recorder_write(recorder, &excerpt.trace, runtime, true, error);
}
