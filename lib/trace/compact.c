#include "trace/compact.h"

#include "base/clock.h"
#include "base/number.h"

#define LEAST_ITEMS 2048
#define STALL_ITEMS 16384
#define MOST_ITEMS ((size_t)1 << 20)
/* The first resolution is this fraction of the length. */
#define FIRST_CELLS 4096

/* What lies in one cell may be merged. An end of the retained range is a cell by itself. */
static uint64_t cell_of(const struct trace *trace, uint64_t time_ns)
{
    const struct retention *retention = &trace->retention;
    const uint64_t offset_ns = trace_offset_ns(trace, time_ns);
    const uint64_t ends_ns[] = { retention->range.from_ns, retention->range.to_ns };
    uint64_t cell = offset_ns / retention->resolution_ns;
    for (size_t i = 0; i < COUNT_OF(ends_ns); i++)
        cell += ends_ns[i] ? (uint64_t)(offset_ns >= ends_ns[i]) + (offset_ns > ends_ns[i]) : 0;
    return cell;
}

static void merge_events(struct trace *trace, struct segment *segment, bool with_samples)
{
    scoped(event_merger_free) struct event_merger merger = { 0 };
    bool whole = true;
    array_each (event, &segment->events)
        if (event_is_of_stall(event))
            whole &= event->longest_ns < trace->retention.least_stall_ns || array_add(&merger.events, *event);
        else if (with_samples)
            whole &= event_merge(
                &merger, event,
                key_of_pair((uint32_t)cell_of(trace, event->start_ns), (uint32_t)cell_of(trace, event->end_ns)));
        else
            whole &= event->kind == EVENT_SAMPLE ? array_add(&merger.events, *event) : event_merge(&merger, event, 0);
    const event_array old = segment->events;
    segment->events = merger.events;
    merger.events = old;
    trace->strings.exhausted |= !whole;
}

void trace_seal(struct trace *trace)
{
    merge_events(trace, array_last(&trace->segments), false);
}

/* Of each series' points in a cell, the first and the last stay, and those at which a counter stepped back. */
static void thin_points(struct trace *trace)
{
    scoped_free struct point *(*kept)[2] = calloc(trace->series.list.count + 1, sizeof *kept);
    if (!kept)
        return;
    array_each (segment, &trace->segments)
        array_each (point, &segment->points) {
            struct point **last = kept[point->series];
            const bool is_gauge = trace->series.list.items[point->series].metric.kind == METRIC_GAUGE;
            if (last[0] && cell_of(trace, last[0]->time_ns) == cell_of(trace, point->time_ns) &&
                trace_offset_ns(trace, point->time_ns) - trace_offset_ns(trace, last[0]->time_ns) ==
                    point->time_ns - last[0]->time_ns &&
                (is_gauge || (last[0]->value <= last[1]->value && last[1]->value <= point->value)))
                last[1]->series = NO_INDEX;
            else
                last[0] = last[1];
            last[1] = point;
        }
    array_each (segment, &trace->segments) {
        size_t count = 0;
        array_each (point, &segment->points)
            if (point->series != NO_INDEX)
                segment->points.items[count++] = *point;
        segment->points.count = count;
    }
}

static bool absorb(struct segment *segment, struct segment *next)
{
    if (!array_reserve(&segment->points, next->points.count) || !array_reserve(&segment->events, next->events.count))
        return false;
    array_each (point, &next->points)
        segment->points.items[segment->points.count++] = *point;
    array_each (event, &next->events)
        segment->events.items[segment->events.count++] = *event;
    segment->end_ns = next->end_ns;
    array_free(&next->points);
    array_free(&next->events);
    return true;
}

/* Only a pause must keep two segments apart. */
static void merge_segments(struct trace *trace)
{
    struct segment *kept = trace->segments.items;
    array_each (segment, &trace->segments)
        if (segment != kept && (kept->end_ns != segment->start_ns || !absorb(kept, segment)))
            *++kept = *segment;
    trace->segments.count = (size_t)(kept - trace->segments.items) + 1;
}

/* Less the two points that each series keeps in any case. */
static size_t count_items(const struct trace *trace)
{
    size_t points = 0;
    size_t events = 0;
    array_each (segment, &trace->segments) {
        points += segment->points.count + 1;
        events += segment->events.count;
    }
    return events + less_or_zero(points, 2 * trace->series.list.count);
}

/* Stalls are never merged. Of very many, the shortest go. */
static void limit_stalls(struct trace *trace)
{
    for (struct retention *retention = &trace->retention;;
         retention->least_stall_ns += retention->least_stall_ns / 4 + NS_PER_MS) {
        size_t count = 0;
        trace_each_event (event, trace)
            count += event_is_of_stall(event) && event->longest_ns >= retention->least_stall_ns;
        if (count <= STALL_ITEMS || retention->least_stall_ns > UINT64_MAX / 2)
            return;
    }
}

void trace_compact(struct trace *trace)
{
    struct retention *retention = &trace->retention;
    if (count_items(trace) < most_of(retention->next_at, most_of(retention->most_items, LEAST_ITEMS)))
        return;
    const uint64_t length_ns = trace_length_ns(trace);
    if (!retention->resolution_ns)
        retention->resolution_ns = retention->most_items ? most_of(length_ns / FIRST_CELLS, NS_PER_MS) : UINT64_MAX;
    limit_stalls(trace);
    merge_segments(trace);
    for (;; retention->resolution_ns *= 2) {
        array_each (segment, &trace->segments)
            merge_events(trace, segment, true);
        thin_points(trace);
        if (count_items(trace) <= retention->most_items / 2 || retention->resolution_ns >= length_ns ||
            retention->resolution_ns > UINT64_MAX / 2)
            break;
    }
    retention->next_at = count_items(trace) / 2 * 3;
}

size_t timeline_items(uint64_t room_bytes)
{
    return most_of(LEAST_ITEMS, least_of(MOST_ITEMS, room_bytes / 8 / sizeof(struct event)));
}
