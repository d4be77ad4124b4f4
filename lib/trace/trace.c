#include "trace/trace.h"

#include "base/clock.h"
#include "base/number.h"

#include <stdarg.h>

#define UNKNOWN_COST ((struct own_cost){ .cpu_seconds = NAN, .largest_shard_percent = NAN })

struct trace *trace_new(sk_error *error)
{
    scoped(trace_free_scoped) struct trace *trace = allocated(calloc(1, sizeof *trace), error);
    if (!trace)
        return NULL;
    trace->holders = 1;
    trace->name = "";
    trace->own_cost = UNKNOWN_COST;
    trace->watched_cpus = hwloc_bitmap_alloc();
    return allocated(trace->watched_cpus && array_add(&trace->segments, (struct segment){ 0 }) ? take(trace) : NULL,
                     error);
}

static void drop_segments(struct trace *trace)
{
    array_each (segment, &trace->segments) {
        array_free(&segment->points);
        array_free(&segment->events);
    }
}

void trace_free(struct trace *trace)
{
    if (!trace || --trace->holders)
        return;
    array_each (thread, &trace->threads)
        hwloc_bitmap_free(thread->cpus);
    drop_segments(trace);
    array_free(&trace->segments);
    array_free(&trace->threads);
    array_free(&trace->tasks);
    array_free(&trace->remarks);
    hwloc_bitmap_free(trace->watched_cpus);
    stacks_free(&trace->stacks);
    series_table_free(&trace->series);
    pool_free(&trace->strings);
    map_free(&trace->thread_by_tid);
    free(trace);
}

struct trace_thread *trace_add_thread(struct trace *trace, const struct trace_thread *thread)
{
    struct trace_thread copy = *thread;
    copy.name = pool_string(&trace->strings, thread->name);
    copy.cpus = thread->cpus ? hwloc_bitmap_dup(thread->cpus) : hwloc_bitmap_alloc();
    if (copy.cpus && map_put(&trace->thread_by_tid, (uint64_t)copy.tid, trace->threads.count) &&
        array_add(&trace->threads, copy))
        return array_last(&trace->threads);
    hwloc_bitmap_free(copy.cpus);
    trace->strings.exhausted = true;
    return NULL;
}

struct trace_thread *trace_find_thread(const struct trace *trace, int32_t tid)
{
    const uint32_t index = map_get(&trace->thread_by_tid, (uint64_t)tid);
    return index < trace->threads.count ? &trace->threads.items[index] : NULL;
}

void trace_begin_segment(struct trace *trace, uint64_t start_ns)
{
    struct segment *open = array_last(&trace->segments);
    const struct segment next = { .start_ns = start_ns, .end_ns = start_ns, .offset_ns = trace_length_ns(trace) };
    if (open->start_ns == open->end_ns)
        open->start_ns = open->end_ns = start_ns;
    else
        trace->strings.exhausted |= !array_add(&trace->segments, next);
}

void trace_extend(struct trace *trace, uint64_t end_ns)
{
    array_last(&trace->segments)->end_ns = most_of(end_ns, trace_end_ns(trace));
}

void trace_slide(struct trace *trace, uint64_t start_ns)
{
    drop_segments(trace);
    trace->segments.count = 1;
    trace->segments.items[0] = (struct segment){ .start_ns = start_ns, .end_ns = start_ns };
    array_each (series, &trace->series.list)
        series->base = series->latest;
}

struct pool trace_begin_chunk(struct trace *trace, size_t kept_remarks)
{
    const struct pool old = trace->stacks.interned;
    trace_slide(trace, trace_end_ns(trace));
    trace->stacks.interned = (struct pool){ 0 };
    array_each (location, &trace->stacks.locations)
        location->is_unused = true;
    trace->tasks.count = trace->ongoing_events = 0;
    trace->own_cost = UNKNOWN_COST;
    trace->remarks.count = least_of(trace->remarks.count, kept_remarks);
    return old;
}

void trace_forget_exited(struct trace *trace)
{
    scoped(series_table_free) struct series_table old = trace->series;
    scoped_array id_array ids = { 0 }; /* the new ones, or -1 */
    size_t kept = 0;
    trace->series = (struct series_table){ 0 };
    map_free(&trace->thread_by_tid);
    array_each (thread, &trace->threads) {
        trace->strings.exhausted |=
            !array_add(&ids, thread->has_exited ? -1 : (int32_t)kept) ||
            (!thread->has_exited && !map_put(&trace->thread_by_tid, (uint64_t)thread->tid, kept));
        /* So that the names of those that have gone do not pile up. */
        thread->name = pool_string(&trace->series.strings, thread->has_exited ? "" : thread->name);
        if (thread->has_exited)
            hwloc_bitmap_free(thread->cpus);
        else
            trace->threads.items[kept++] = *thread;
    }
    trace->threads.count = kept;
    array_each (series, &old.list) {
        const bool of_thread = series->metric.subject == SUBJECT_THREAD;
        if (of_thread && (series->labels || !ids.items || (size_t)series->id >= ids.count || ids.items[series->id] < 0))
            continue;
        struct point base = series->base;
        base.series =
            series_add(&trace->series, &series->metric, of_thread ? ids.items[series->id] : series->id, series->labels);
        if (base.series == NO_INDEX)
            trace->strings.exhausted = true;
        else
            trace->series.list.items[base.series].base = trace->series.list.items[base.series].latest = base;
    }
}

void trace_drop_segment(struct trace *trace)
{
    struct segment *open = array_last(&trace->segments);
    open->points.count = open->events.count = 0;
    open->end_ns = open->start_ns;
}

void trace_drop_late_events(struct trace *trace)
{
    struct segment *open = array_last(&trace->segments);
    array_keep(event, &open->events, event->start_ns <= open->end_ns);
}

static uint64_t to_microsecond(const struct trace *trace, uint64_t time_ns)
{
    const uint64_t origin_ns = trace->origin.started_monotonic_ns;
    return origin_ns + less_or_zero(time_ns, origin_ns) / 1000 * 1000;
}

static void drop_beginning_of(struct trace *trace, const struct event *stall)
{
    for (size_t i = trace->segments.count - 1; i-- > 0 && trace->segments.items[i].end_ns >= stall->start_ns;) {
        event_array *events = &trace->segments.items[i].events;
        for (size_t next = events->count; next-- > 0;) {
            const struct event *event = &events->items[next];
            if (event->ongoing && event->thread == stall->thread && event->end_ns > stall->start_ns) {
                array_remove(events, next, 1);
                trace->ongoing_events--;
                if (!trace->ongoing_events)
                    return;
            }
        }
    }
}

void trace_add_event(struct trace *trace, struct event event)
{
    if (event.kind == EVENT_STALL && trace->ongoing_events)
        drop_beginning_of(trace, &event);
    trace->ongoing_events += event.ongoing;
    event.start_ns = to_microsecond(trace, event.start_ns);
    event.end_ns = most_of(event.start_ns, to_microsecond(trace, event.end_ns));
    trace->strings.exhausted |= event.stack == NO_INDEX || !array_add(&array_last(&trace->segments)->events, event);
}

void trace_append_point(struct trace *trace, struct point point)
{
    if (point.series == NO_INDEX || !array_add(&array_last(&trace->segments)->points, point))
        trace->strings.exhausted = true;
    else
        trace->series.list.items[point.series].latest = point;
}

void trace_add_point(struct trace *trace, const struct metric *metric, int32_t id, const struct labels *labels,
                     uint64_t time_ns, double value)
{
    if (isfinite(value))
        trace_append_point(trace, (struct point){ time_ns, value, series_add(&trace->series, metric, id, labels) });
}

void trace_add_rise(struct trace *trace, const struct metric *metric, int32_t id, const struct labels *labels,
                    uint64_t from_ns, uint64_t to_ns, double rise)
{
    if (!isfinite(rise))
        return;
    const uint32_t series = series_add(&trace->series, metric, id, labels);
    const struct point latest = series == NO_INDEX ? (struct point){ 0 } : trace->series.list.items[series].latest;
    /* A long reply is stamped well before the window opens. Its other series have their first point as their base. */
    if (isnan(latest.value) && metric->sparse && from_ns < trace->segments.items[0].start_ns)
        trace->series.list.items[series].base = (struct point){ from_ns, 0, series };
    else if (isnan(latest.value) || latest.time_ns < from_ns)
        trace_append_point(trace, (struct point){ from_ns, or_zero(latest.value), series });
    if (isfinite(or_zero(latest.value) + rise))
        trace_append_point(trace, (struct point){ to_ns, or_zero(latest.value) + rise, series });
}

double trace_latest(const struct trace *trace, const struct metric *metric, int32_t id)
{
    const uint32_t series = series_find(&trace->series, metric, id, NULL);
    return series == NO_INDEX ? (double)NAN : trace->series.list.items[series].latest.value;
}

double trace_gain(const struct trace *trace, const struct metric *metric, int32_t id)
{
    const uint32_t series = series_find(&trace->series, metric, id, NULL);
    return series == NO_INDEX
               ? 0
               : trace->series.list.items[series].latest.value - or_zero(trace->series.list.items[series].base.value);
}

void trace_remark(struct trace *trace, const char *format, ...)
{
    char line[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    trace->strings.exhausted |= !strings_add_once(&trace->remarks, pool_string(&trace->strings, line));
}

uint64_t trace_offset_ns(const struct trace *trace, uint64_t time_ns)
{
    const struct segment *segment = array_floor(&trace->segments, time_ns);
    return segment ? segment->offset_ns + (least_of(time_ns, segment->end_ns) - segment->start_ns) : 0;
}

uint64_t trace_moment_ns(const struct trace *trace, uint64_t offset_ns)
{
    const struct segment *segment = array_last(&trace->segments);
    while (segment->offset_ns > offset_ns)
        segment--;
    return least_of(segment->start_ns + (offset_ns - segment->offset_ns), segment->end_ns);
}

int64_t trace_unix_ms(const struct trace *trace, uint64_t time_ns)
{
    return (int64_t)trace->origin.started_unix_ms +
           (int64_t)(time_ns - trace->origin.started_monotonic_ns) / (int64_t)NS_PER_MS;
}

struct time_range trace_widen_to_scrapes(const struct trace *trace, struct time_range range, uint64_t reach_ns)
{
    const uint32_t series = series_find(&trace->series, SCRAPE_OUTCOME, 0, NULL);
    struct time_range wide = range;
    for (size_t i = 0; i < trace->segments.count && series != NO_INDEX; i++) {
        const struct segment *segment = &trace->segments.items[i];
        if (segment->offset_ns + (segment->end_ns - segment->start_ns) + reach_ns < range.from_ns)
            continue;
        array_each (point, &segment->points) {
            if (point->series != series)
                continue;
            const uint64_t offset_ns = trace_offset_ns(trace, point->time_ns);
            if (offset_ns <= range.from_ns && offset_ns + reach_ns >= range.from_ns)
                wide.from_ns = offset_ns;
            if (range.to_ns && offset_ns >= range.to_ns) {
                wide.to_ns = offset_ns <= range.to_ns + reach_ns ? offset_ns : range.to_ns;
                return wide;
            }
        }
    }
    return wide;
}

uint64_t trace_table_bytes(const struct trace *trace)
{
    return stacks_bytes(&trace->stacks) + trace->strings.bytes;
}

uint64_t trace_item_bytes(const struct trace *trace)
{
    uint64_t bytes = series_table_bytes(&trace->series);
    array_each (segment, &trace->segments)
        bytes += sizeof *segment + segment->points.count * sizeof(struct point) +
                 segment->events.count * sizeof(struct event);
    return bytes;
}

bool trace_has_shards(const struct trace *trace)
{
    return array_find(thread, &trace->threads, thread->role == ROLE_SHARD);
}

bool trace_has_samples(const struct trace *trace)
{
    trace_each_event (event, trace)
        if (event->kind == EVENT_SAMPLE)
            return true;
    return false;
}
