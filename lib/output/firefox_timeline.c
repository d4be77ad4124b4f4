#include "output/firefox_timeline.h"

#include "base/number.h"

/* Perfetto ignores weights, so merged samples are listed singly. Past these limits, which bound our memory and the
 * viewer's, several share a row. */
#define MOST_ROWS 4e6
#define MOST_ROWS_IN_SHARD 25e4

#define USUAL_FREQUENCY_HZ 1000
#define GOLDEN_RATIO 1.6180339887498949

static double period_ns(const struct trace *trace)
{
    return 1e9 / (trace->frequency_hz ? trace->frequency_hz : USUAL_FREQUENCY_HZ);
}

uint64_t sample_timeline_us(const struct sample_timeline *timeline, uint64_t time_ns)
{
    return less_or_zero(time_ns, timeline->origin_ns) / 1000;
}

static uint64_t choose_most_weight(const struct ledger *ledger, unsigned states)
{
    double total = 0;
    double largest = 0;
    array_each (shard, &ledger->shards) {
        double count = 0;
        shard_each_count (counted, shard)
            count += is_shown(shard, counted, states) ? (double)counted->count : 0;
        total += count;
        largest = fmax(largest, count);
    }
    return (uint64_t)fmax(1, ceil(fmax(total / MOST_ROWS, largest / MOST_ROWS_IN_SHARD)));
}

/* In one pass, since a pass for each of 256 shards would take seconds. */
static bool sort_out_events(struct sample_timeline *timeline)
{
    const struct ledger *ledger = timeline->ledger;
    trace_each_event (event, ledger->trace) {
        const uint32_t index = event->kind == EVENT_SAMPLE
                                   ? map_get(&ledger->row_by_thread, window_row_of(ledger->window, event->thread))
                                   : NO_INDEX;
        if (index != NO_INDEX && is_shown(&ledger->shards.items[index], event, timeline->states) &&
            !array_add(&timeline->events[index], event))
            return false;
    }
    return true;
}

bool sample_timeline_init(struct sample_timeline *timeline, const struct ledger *ledger, unsigned states)
{
    const struct trace *trace = ledger->trace;
    const struct time_range range = ledger->window->range;
    *timeline = (struct sample_timeline){
        .ledger = ledger,
        .states = states,
        .origin_ns =
            trace->origin.started_monotonic_ns ? trace->origin.started_monotonic_ns : trace->segments.items[0].start_ns,
        .interval_us = (uint64_t)fmax(1, round(period_ns(trace) / 1000)),
        .most_weight = choose_most_weight(ledger, states),
        .events = calloc(ledger->shards.count + 1, sizeof *timeline->events),
    };
    if (range.to_ns > range.from_ns) {
        timeline->start_us = sample_timeline_us(timeline, trace_moment_ns(trace, range.from_ns));
        timeline->end_us = sample_timeline_us(timeline, trace_moment_ns(trace, range.to_ns - 1) + 1);
    }
    return timeline->events && (ledger->shows_stalls || sort_out_events(timeline));
}

static bool spread(const struct sample_timeline *timeline, const struct event *event, timed_sample_array *samples)
{
    const uint64_t rows = event->count / timeline->most_weight + (event->count % timeline->most_weight > 0);
    const uint64_t start_us = most_of(sample_timeline_us(timeline, event->start_ns), timeline->start_us);
    const uint64_t length_us = less_or_zero(sample_timeline_us(timeline, event->end_ns), start_us);
    /* Events of one interval would else put their samples at the same moments. */
    const double phase = fmod((double)samples->count * GOLDEN_RATIO, 1);
    uint64_t left = event->count;
    for (uint64_t row = 0; row < rows; row++) {
        const struct timed_sample sample = {
            .time_us = start_us + (uint64_t)((double)length_us * ((double)row + phase) / (double)rows),
            .weight = left / (rows - row),
            .stack = event->stack,
        };
        if (!array_add(samples, sample))
            return false;
        left -= sample.weight;
    }
    return true;
}

/* A stall's stack has a length, where the others have a count. What rounding leaves over goes to that stack's next
 * stall, so that the total is the ledger's. */
static bool spread_stalls(const struct sample_timeline *timeline, const struct shard_ledger *shard,
                          timed_sample_array *samples)
{
    const struct trace *trace = timeline->ledger->trace;
    scoped_free struct stack_total {
        double time_ns;
        uint64_t listed;
    } *totals = calloc(stacks_count(&trace->stacks) + 1, sizeof *totals);
    if (!totals)
        return false;
    array_each (stall, &shard->stalls)
        array_each (seen, &stall->stacks) {
            struct stack_total *total = &totals[seen->stack];
            struct event event = { .start_ns = stall->start_ns, .end_ns = seen->end_ns, .stack = seen->stack };
            total->time_ns += (double)seen->count;
            event.count = (uint64_t)fmax(1, round(total->time_ns / period_ns(trace))) - total->listed;
            total->listed += event.count;
            if (is_shown(shard, seen, timeline->states) && !spread(timeline, &event, samples))
                return false;
        }
    return true;
}

bool sample_timeline_list(const struct sample_timeline *timeline, const struct shard_ledger *shard,
                          timed_sample_array *samples)
{
    const struct ledger *ledger = timeline->ledger;
    if (ledger->shows_stalls && !spread_stalls(timeline, shard, samples))
        return false;
    array_each (own, &timeline->events[shard - ledger->shards.items]) {
        struct event event = **own;
        if (window_clip(ledger->window, &event) && !spread(timeline, &event, samples))
            return false;
    }
    if (window_ns(ledger->window) > 0)
        array_sort(samples, compare_leading_key);
    else
        for (size_t i = 0; i < samples->count; i++)
            samples->items[i].time_us = i * timeline->interval_us;
    return true;
}

void sample_timeline_free(struct sample_timeline *timeline)
{
    for (size_t i = 0; timeline->events && i < timeline->ledger->shards.count; i++)
        array_free(&timeline->events[i]);
    free(timeline->events);
}
