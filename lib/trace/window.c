#include "trace/window.h"

#include "base/clock.h"
#include "base/number.h"
#include "trace/thread_groups.h"

/* A sparse counter's step counts if this much of it is in the window, and its steps must cover this much of that. */
#define STEP_WITHIN_FRACTION 0.98
#define COVERED_FRACTION 0.7
/* A sparse gauge's base still holds if it is no older than this. */
#define FRESH_BASE_NS (2 * NS_PER_SECOND)
/* A counter that is read less often than this says little of the window itself. */
#define COARSE_STEP_WINDOWS 1.25
/* A sleep's length is known to within a look at each end. */
#define SLEEP_SLACK_NS (20 * NS_PER_MS)

int range_resolve(struct time_range *range, uint64_t length_ns, sk_error *error)
{
    if ((range->from_ns || range->to_ns) && range->from_ns >= length_ns)
        return fail(error, SK_BAD_INPUT, "the samples cover %.1f s; give --from less than that", seconds_of(length_ns));
    range->to_ns = range->to_ns ? least_of(range->to_ns, length_ns) : length_ns;
    return 0;
}

static uint64_t overlap_ns(const struct window *window, uint64_t from_ns, uint64_t to_ns)
{
    return less_or_zero(least_of(to_ns, window->range.to_ns), most_of(from_ns, window->range.from_ns));
}

bool window_clip(const struct window *window, struct event *event)
{
    const struct time_range range = window->range;
    if (event->end_ns < window->early_ns)
        return false;
    const uint64_t start_ns = trace_offset_ns(window->trace, event->start_ns);
    const uint64_t end_ns = trace_offset_ns(window->trace, event->end_ns);
    if (end_ns < range.from_ns || (start_ns >= range.to_ns && range.to_ns < trace_length_ns(window->trace)))
        return false;
    const uint64_t within_ns = overlap_ns(window, start_ns, end_ns);
    if (event_is_of_stall(event)) {
        /* It keeps its start, and is still going on where the window ends. */
        const uint64_t beyond_ns = least_of(less_or_zero(end_ns, range.to_ns), event->longest_ns);
        if (event->kind == EVENT_STALL_STACK && beyond_ns)
            event->count = (uint64_t)((double)event->count * (1 - (double)beyond_ns / (double)event->longest_ns));
        event->ongoing |= beyond_ns > 0;
        event->longest_ns -= beyond_ns;
        event->end_ns -= beyond_ns;
        return within_ns && event->longest_ns;
    }
    if (within_ns < end_ns - start_ns) {
        event->count = (uint64_t)round((double)event->count * (double)within_ns / (double)(end_ns - start_ns));
        event->start_ns += less_or_zero(range.from_ns, start_ns);
        event->end_ns -= less_or_zero(end_ns, range.to_ns);
    }
    /* Within a merged event, the longest sleep may have ended at any time. */
    const uint64_t share_ns =
        end_ns > start_ns ? (uint64_t)((double)event->longest_ns * (double)within_ns / (double)(end_ns - start_ns)) : 0;
    event->longest_ns = least_of(most_of(less_or_zero(event->longest_ns, less_or_zero(end_ns, range.to_ns)), share_ns),
                                 overlap_ns(window, 0, end_ns) + SLEEP_SLACK_NS);
    return event->count;
}

static bool merge_events(struct window *window)
{
    struct event_merger mergers[EVENT_KIND_COUNT] = { 0 };
    bool whole = true;
    trace_each_event (own, window->trace) {
        struct event event = *own;
        event.thread = event.kind == EVENT_SAMPLE ? window_row_of(window, event.thread) : event.thread;
        whole = whole && (!window_clip(window, &event) ||
                          (event_is_of_stall(&event) ? array_add(&mergers[event.kind].events, event)
                                                     : event_merge(&mergers[event.kind], &event, 0)));
    }
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        window->events[kind] = mergers[kind].events;
        map_free(&mergers[kind].by_key);
    }
    return whole;
}

static void add_value(struct summary *summary, double value)
{
    summary->first = summary->points++ ? summary->first : value;
    summary->last = value;
}

static void add_step(const struct window *window, const struct series *series, const struct point *earlier,
                     const struct point *later, struct summary *summary)
{
    const uint64_t end_ns = trace_offset_ns(window->trace, later->time_ns);
    const uint64_t within_ns = overlap_ns(window, trace_offset_ns(window->trace, earlier->time_ns), end_ns);
    const uint64_t step_ns = less_or_zero(later->time_ns, earlier->time_ns);
    const bool ends_within = end_ns >= window->range.from_ns && end_ns <= window->range.to_ns;
    const double fraction = step_ns ? (double)within_ns / (double)step_ns : ends_within;
    const double change = later->value - earlier->value;
    if (!series->metric.sparse) {
        summary->rise += change * fraction;
        summary->covered_ns += within_ns;
        if (change > 0 && within_ns && within_ns < step_ns)
            summary->cut_step_ns = most_of(summary->cut_step_ns, step_ns);
    } else if (fraction >= STEP_WITHIN_FRACTION ||
               (earlier == &series->base && within_ns && ends_within && !window->range.from_ns)) {
        summary->rise += change >= 0 ? change : (double)NAN;
        summary->covered_ns += step_ns;
    }
}

static bool summarize(struct window *window)
{
    const struct trace *trace = window->trace;
    const struct series *list = trace->series.list.items;
    const size_t count = trace->series.list.count;
    scoped_free const struct point **previous = calloc(count + 1, sizeof *previous);
    struct summary *summaries = window->summaries = calloc(count + 1, sizeof *summaries);
    if (!previous || !summaries)
        return false;
    for (size_t i = 0; i < count; i++) {
        summaries[i].first = summaries[i].last = NAN;
        previous[i] = isnan(list[i].base.value) ? NULL : &list[i].base;
        if (previous[i] &&
            (!list[i].metric.sparse ||
             (!window->range.from_ns && list[i].base.time_ns + FRESH_BASE_NS >= trace->segments.items[0].start_ns)))
            add_value(&summaries[i], list[i].base.value);
    }
    array_each (segment, &trace->segments)
        array_each (point, &segment->points) {
            const uint32_t i = point->series;
            const bool is_early = point->time_ns < window->early_ns;
            const uint64_t offset_ns = is_early ? 0 : trace_offset_ns(trace, point->time_ns);
            if (previous[i] && !is_early)
                add_step(window, &list[i], previous[i], point, &summaries[i]);
            if (offset_ns <= window->range.to_ns && (!list[i].metric.sparse || offset_ns >= window->range.from_ns))
                add_value(&summaries[i], point->value);
            previous[i] = point;
        }
    for (size_t i = 0; i < count; i++) {
        summaries[i].seen_rise = summaries[i].rise;
        window->counts_io |= summaries[i].points && series_is(&list[i], IO_OPERATIONS);
    }
    for (size_t i = 0; i < count; i++)
        if (!summaries[i].covered_ns || summaries[i].rise < 0 ||
            (list[i].metric.sparse && (double)summaries[i].covered_ns < COVERED_FRACTION * window_ns(window)))
            summaries[i].rise = NAN;
    return true;
}

static bool add_remarks(struct window *window)
{
    bool lacks_load = false;
    bool has_load = false;
    array_each (remark, &window->trace->remarks)
        if (!array_add(&window->remarks, *remark))
            return false;
    array_each (series, &window->trace->series.list)
        if (series_is(series, SHARD_BUSY))
            *(isnan(window_rise(window, SHARD_BUSY, series->id)) ? &lacks_load : &has_load) = true;
    window->endpoint = window_is_whole(window) || has_load ? window->trace->endpoint : NULL;
    uint64_t step_ns = 0;
    array_each (thread, &window->trace->threads)
        step_ns = most_of(
            step_ns, window_summary(window, THREAD_RUN, trace_thread_id(window->trace, thread), NULL)->cut_step_ns);
    if (!window_is_whole(window) && (double)step_ns > COARSE_STEP_WINDOWS * window_ns(window) &&
        !array_add(&window->remarks, pool_format(&window->strings,
                                                 "the kernel's counters were read only every %.1f s, so the time on "
                                                 "and off the CPU is the mean over that long; take a longer part",
                                                 seconds_of(step_ns))))
        return false;
    return window_is_whole(window) || has_load || !lacks_load ||
           array_add(&window->remarks, "the application's counters cover only the whole recording, so here the load "
                                       "is the samples', and background work is not told apart");
}

struct window *window_open(const struct trace *trace, const struct window_options *options, sk_error *error)
{
    scoped(window_free_scoped) struct window *window = allocated(calloc(1, sizeof *window), error);
    if (!window)
        return NULL;
    *window = (struct window){ .trace = trace, .range = options->range };
    ((struct trace *)trace)->holders++;
    if (range_resolve(&window->range, trace_length_ns(trace), error) < 0)
        return NULL;
    window->early_ns = window->range.from_ns ? trace_moment_ns(trace, window->range.from_ns - 1) : 0;
    bool whole = !trace->strings.exhausted;
    array_each (thread, &trace->threads)
        whole = whole && array_add(&window->threads, *thread);
    whole = whole && summarize(window) && (!options->pools || pool_named_threads(window, options->pools)) &&
            (!trace->whole_tree || pool_brief_threads(window)) && merge_events(window) && add_remarks(window);
    return allocated(whole ? take(window) : NULL, error);
}

void window_free(struct window *window)
{
    if (!window)
        return;
    for (size_t i = window->threads.count - window->pool_count; i < window->threads.count; i++)
        hwloc_bitmap_free(window->threads.items[i].cpus);
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++)
        array_free(&window->events[kind]);
    array_free(&window->threads);
    array_free(&window->remarks);
    map_free(&window->pool_by_thread);
    pool_free(&window->strings);
    free(window->summaries);
    trace_free((struct trace *)window->trace);
    free(window);
}

uint32_t window_row_of(const struct window *window, uint32_t thread)
{
    const uint32_t pool = map_get(&window->pool_by_thread, thread);
    return pool == NO_INDEX ? thread : pool;
}

const struct trace_thread *window_find_thread(const struct window *window, int32_t tid)
{
    const struct trace_thread *own = trace_find_thread(window->trace, tid);
    return own ? &window->threads.items[trace_thread_id(window->trace, own)] : NULL;
}

const struct summary *window_summary(const struct window *window, const struct metric *metric, int32_t id,
                                     const struct labels *labels)
{
    static const struct summary none = { .rise = NAN, .first = NAN, .last = NAN };
    const uint32_t series = series_find(&window->trace->series, metric, id, labels);
    return series == NO_INDEX ? &none : &window->summaries[series];
}

double summary_rate(const struct summary *summary)
{
    return summary->rise / seconds_of(most_of(summary->covered_ns, 1));
}

double window_rise(const struct window *window, const struct metric *metric, int32_t id)
{
    return window_summary(window, metric, id, NULL)->rise;
}

double window_gauge(const struct window *window, const struct metric *metric, int32_t id)
{
    return window_summary(window, metric, id, NULL)->last;
}

double thread_rise(const struct window *window, const struct trace_thread *thread, const struct metric *metric)
{
    const uint32_t index = (uint32_t)(thread - window->threads.items);
    if (index < window->trace->threads.count)
        return window_rise(window, metric, (int32_t)index);
    double sum = 0;
    for (uint32_t member = 0; member < window->trace->threads.count; member++)
        if (window_row_of(window, member) == index)
            sum += or_zero(window_rise(window, metric, (int32_t)member));
    return thread->members && equal(metric->unit, "ns") ? sum / thread->members : sum;
}

double thread_measured_ns(const struct window *window, const struct trace_thread *thread)
{
    const uint64_t covered_ns =
        thread->role == ROLE_SHARD && !window->trace->whole_tree
            ? window_summary(window, THREAD_RUN, (int32_t)(thread - window->threads.items), NULL)->covered_ns
            : 0;
    return covered_ns ? (double)covered_ns : window_ns(window);
}

double thread_share(const struct window *window, const struct trace_thread *thread, const struct metric *metric)
{
    return percent_of(thread_rise(window, thread, metric), thread_measured_ns(window, thread));
}

bool thread_is_stopped(const struct window *window, const struct trace_thread *thread)
{
    return window_gauge(window, THREAD_STOPPED, (int32_t)(thread - window->threads.items)) > 0;
}

static enum scrape_outcome outcome_of(double value)
{
    return value >= SCRAPE_READ && value <= SCRAPE_FAILED ? (enum scrape_outcome)value : SCRAPE_NONE;
}

enum scrape_outcome window_first_scrape(const struct window *window)
{
    return outcome_of(window_summary(window, SCRAPE_OUTCOME, 0, NULL)->first);
}

enum scrape_outcome window_last_scrape(const struct window *window)
{
    const struct summary *summary = window_summary(window, SCRAPE_OUTCOME, 0, NULL);
    return summary->points > 1 ? outcome_of(summary->last) : SCRAPE_NONE;
}
