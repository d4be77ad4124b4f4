#include "trace/append.h"

#include "base/clock.h"
#include "base/number.h"

struct series_link {
    uint32_t index; /* plus one; 0 until it has had a point */
    double shift;   /* that makes a counter go on from where it stood */
    const struct point *before;
};

/* Where the entries of `next` are in the trace. Those of stacks and locations are plus one, and 0 until needed. */
struct links {
    struct trace *trace;
    const struct trace *next;
    uint32_t *threads, *tasks, *stacks, *locations;
    uint64_t *owed; /* by thread: the remainder of its thinned samples */
    struct series_link *series;
};

static void links_free(struct links *links)
{
    free(links->threads);
    free(links->tasks);
    free(links->stacks);
    free(links->locations);
    free(links->owed);
    free(links->series);
}

static const char *copy_string(struct trace *trace, const char *string)
{
    return string ? pool_string(&trace->strings, string) : NULL;
}

static void copy_heading(struct trace *trace, const struct trace *next, uint64_t start_ns)
{
    const struct origin *origin = &next->origin;
    if (!trace->origin.started_monotonic_ns)
        trace->origin = (struct origin){
            .host = copy_string(trace, origin->host),
            .kernel = copy_string(trace, origin->kernel),
            .boot_id = copy_string(trace, origin->boot_id),
            .started_unix_ms =
                origin->started_unix_ms + less_or_zero(start_ns, origin->started_monotonic_ns) / NS_PER_MS,
            .started_monotonic_ns = start_ns,
        };
    trace->origin.backend = origin->backend ? copy_string(trace, origin->backend) : trace->origin.backend;
    trace->origin.stall_source =
        origin->stall_source ? copy_string(trace, origin->stall_source) : trace->origin.stall_source;
    trace->endpoint = next->endpoint ? copy_string(trace, next->endpoint) : trace->endpoint;
    trace->event = copy_string(trace, next->event);
    trace->period = next->period;
    trace->counts_only = next->counts_only;
    trace->pid = next->pid;
    trace->ns_pid = next->ns_pid;
    trace->name = copy_string(trace, next->name);
    trace->stack_bytes = (uint32_t)most_of(trace->stack_bytes, next->stack_bytes);
    trace->kernel_hidden |= next->kernel_hidden;
    trace->least_stall_ns = most_of(trace->least_stall_ns, next->least_stall_ns);
    trace->no_heartbeat = trace->least_stall_ns ? NULL : copy_string(trace, next->no_heartbeat);
    if (isnan(trace->own_cost.largest_shard_percent) ||
        next->own_cost.largest_shard_percent > trace->own_cost.largest_shard_percent) {
        trace->own_cost.largest_shard_percent = next->own_cost.largest_shard_percent;
        trace->own_cost.seconds = next->own_cost.seconds;
    }
    trace->own_cost.peak_rss_bytes = most_of(trace->own_cost.peak_rss_bytes, next->own_cost.peak_rss_bytes);
    hwloc_bitmap_or(trace->watched_cpus, trace->watched_cpus, next->watched_cpus);
}

static bool link_threads_and_tasks(const struct links *links)
{
    struct trace *trace = links->trace;
    array_each (thread, &links->next->threads) {
        const struct trace_thread *own = trace_find_thread(trace, thread->tid);
        if (!own && !(own = trace_add_thread(trace, thread)))
            return false;
        links->threads[trace_thread_id(links->next, thread)] = (uint32_t)trace_thread_id(trace, own);
    }
    scoped(map_free) struct map by_tid = { 0 };
    array_each (task, &trace->tasks)
        if (!map_put(&by_tid, (uint64_t)task->tid, (size_t)(task - trace->tasks.items)))
            return false;
    array_each (task, &links->next->tasks) {
        struct cpu_task copy = *task;
        copy.name = copy_string(trace, task->name);
        const uint32_t known = map_get(&by_tid, (uint64_t)task->tid);
        const bool is_new = known == NO_INDEX || trace->tasks.items[known].name != copy.name;
        links->tasks[task - links->next->tasks.items] = is_new ? (uint32_t)trace->tasks.count : known;
        if (is_new && !array_add(&trace->tasks, copy))
            return false;
    }
    return true;
}

static uint32_t copy_location(struct stacks *stacks, const struct stacks *other, const struct location *location)
{
    const struct module_info *info = &other->modules.items[location->module];
    const uint32_t module = stacks_add_module(stacks, info->path, info->build_id, info->kernel);
    const uint32_t index = module == NO_INDEX ? NO_INDEX : stacks_add_location(stacks, module, location->offset);
    if (index == NO_INDEX || !location->frame_count ||
        (stacks->locations.items[index].frame_count && stacks->locations.items[index].naming >= location->naming))
        return index;
    if (!stacks_name(stacks, index, &other->frames.items[location->first_frame], location->frame_count,
                     location->unnamed))
        return NO_INDEX;
    stacks->locations.items[index].naming = location->naming;
    stacks->locations.items[index].spins = location->spins;
    return index;
}

static uint32_t link_stack(const struct links *links, uint32_t index)
{
    if (links->stacks[index])
        return links->stacks[index] - 1;
    const struct stacks *other = &links->next->stacks;
    const struct stack *stack = stacks_get(other, index);
    union stack_buffer buffer;
    buffer.stack.truncated = stack->truncated;
    buffer.stack.depth = stack->depth;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t *link = &links->locations[stack->locations[i]];
        if (!*link &&
            !(*link = copy_location(&links->trace->stacks, other, &other->locations.items[stack->locations[i]]) + 1))
            return NO_INDEX;
        buffer.stack.locations[i] = *link - 1;
    }
    links->stacks[index] = stacks_add(&links->trace->stacks, &buffer.stack) + 1;
    return links->stacks[index] - 1;
}

static void copy_event(const struct links *links, struct event event)
{
    struct trace *trace = links->trace;
    const uint32_t rate_hz = links->next->frequency_hz;
    if (event.kind == EVENT_SAMPLE && rate_hz > trace->frequency_hz) {
        const uint64_t due = links->owed[event.thread] + event.count * trace->frequency_hz;
        links->owed[event.thread] = due % rate_hz;
        if (!(event.count = due / rate_hz))
            return;
    }
    event.thread = (event.kind == EVENT_CPU_TASK ? links->tasks : links->threads)[event.thread];
    event.stack = event_has_stack(&event) ? link_stack(links, event.stack) : 0;
    event.call = copy_string(trace, event.call);
    event.file = copy_string(trace, event.file);
    trace_add_event(trace, event);
}

/* What a counter gained between the two traces is no part of measured time. */
static void copy_point(const struct links *links, const struct point *point)
{
    struct trace *trace = links->trace;
    const struct series *series = &links->next->series.list.items[point->series];
    struct series_link *link = &links->series[point->series];
    if (!link->index) {
        const bool of_thread =
            series->metric.subject == SUBJECT_THREAD && (size_t)series->id < links->next->threads.count;
        const struct point *before = link->before;
        link->index = series_add(&trace->series, &series->metric,
                                 of_thread ? (int32_t)links->threads[series->id] : series->id, series->labels) +
                      1;
        if (link->index && series->metric.kind == METRIC_COUNTER)
            link->shift =
                or_zero(trace->series.list.items[link->index - 1].latest.value - (before ? before : point)->value);
        struct series *own = link->index ? &trace->series.list.items[link->index - 1] : NULL;
        /* A slow scrape is stamped before the trace begins, and counts only as a base. */
        if (own && before == &series->base && series->metric.sparse && trace->segments.count == 1 &&
            isnan(own->latest.value))
            own->base = own->latest = (struct point){ before->time_ns, before->value, link->index - 1 };
        else if (own && before && before->time_ns != own->latest.time_ns)
            trace_append_point(trace, (struct point){ before->time_ns, before->value + link->shift, link->index - 1 });
    }
    trace_append_point(trace, (struct point){ point->time_ns, point->value + link->shift, link->index - 1 });
}

bool trace_append(struct trace *trace, const struct trace *next, uint64_t from_ns, uint64_t to_ns)
{
    scoped(links_free) struct links links = {
        .trace = trace,
        .next = next,
        .threads = calloc(next->threads.count + 1, sizeof *links.threads),
        .tasks = calloc(next->tasks.count + 1, sizeof *links.tasks),
        .stacks = calloc(stacks_count(&next->stacks) + 1, sizeof *links.stacks),
        .locations = calloc(next->stacks.locations.count + 1, sizeof *links.locations),
        .owed = calloc(next->threads.count + 1, sizeof *links.owed),
        .series = calloc(next->series.list.count + 1, sizeof *links.series),
    };
    if (!links.threads || !links.tasks || !links.stacks || !links.locations || !links.owed || !links.series ||
        !link_threads_and_tasks(&links))
        return false;
    array_each (series, &next->series.list)
        links.series[series - next->series.list.items].before = isnan(series->base.value) ? NULL : &series->base;
    bool has_begun = false;
    array_each (segment, &next->segments) {
        if (segment->start_ns >= to_ns)
            break;
        if (segment->end_ns <= from_ns || segment->start_ns < trace_end_ns(trace)) {
            array_each (point, &segment->points)
                links.series[point->series].before = point;
            continue;
        }
        if (!has_begun)
            copy_heading(trace, next, segment->start_ns);
        has_begun = true;
        trace_begin_segment(trace, segment->start_ns);
        trace_extend(trace, segment->end_ns);
        array_each (point, &segment->points)
            copy_point(&links, point);
        array_each (event, &segment->events)
            copy_event(&links, *event);
    }
    /* A gauge that has not changed since then has no point of its own. */
    array_each (series, &next->series.list) {
        struct series_link *link = &links.series[series - next->series.list.items];
        if (has_begun && !link->index && link->before && series->metric.kind == METRIC_GAUGE && !series->metric.sparse)
            copy_point(&links, take(link->before));
    }
    return !trace->strings.exhausted;
}
