/* A shard's load over time, from its samples and its stalls: the peak, and bursts. */
#include "analysis/parts.h"

#include "base/clock.h"
#include "base/number.h"

#define CELL_NS (25 * NS_PER_MS)
#define PEAK_CELLS 4
#define BURST_CELLS 12
#define CELL_LIMIT 8192
/* With fewer samples in 100 ms, the peak would be chance. */
#define LEAST_PEAK_SAMPLES 5.5
#define BURST_FRACTION 0.9
/* How unlikely a burst must be for a steady load: e to the minus this, in the whole window. */
#define SURPRISE 7.0

struct timeline {
    size_t cells;
    double *busy_ns; /* by row, then cell; at last as running totals. Each shard has a second row: its foreground. */
};

static void add_busy(const struct window *window, const struct timeline *timeline, size_t row, uint64_t start_ns,
                     uint64_t end_ns, double busy_ns)
{
    const size_t first = least_of(
        less_or_zero(trace_offset_ns(window->trace, start_ns), window->range.from_ns) / CELL_NS, timeline->cells - 1);
    const size_t last = least_of(less_or_zero(trace_offset_ns(window->trace, end_ns), window->range.from_ns) / CELL_NS,
                                 timeline->cells - 1);
    for (size_t cell = first; cell <= last; cell++)
        timeline->busy_ns[row * (timeline->cells + 1) + cell + 1] += busy_ns / (double)(last - first + 1);
}

static double sample_ns(const struct window *window, const struct shard_ledger *shard)
{
    return shard->per_sample / 100 * thread_measured_ns(window, shard->thread);
}

static double load_over(const double *totals, size_t first, size_t count)
{
    return fmin(1, (totals[first + count] - totals[first]) / (double)(count * CELL_NS));
}

static void find_bursts(const struct window *window, struct shard_ledger *shard, const double *totals, size_t cells)
{
    const double mean = clamp(load_over(totals, 0, cells), 0.01, BURST_FRACTION);
    const double surprise_per_sample =
        BURST_FRACTION * log(BURST_FRACTION / mean) + (1 - BURST_FRACTION) * log((1 - BURST_FRACTION) / (1 - mean));
    for (size_t first = 0; first + BURST_CELLS <= cells; first++) {
        size_t count = BURST_CELLS;
        if (load_over(totals, first, count) < BURST_FRACTION || load_over(totals, first, 1) < 0.5)
            continue;
        while (first + count < cells && load_over(totals, first + count + 1 - PEAK_CELLS, PEAK_CELLS) >= 0.75 &&
               load_over(totals, first, count + 1) >= BURST_FRACTION)
            count++;
        if (surprise_per_sample * (double)(count * CELL_NS) / sample_ns(window, shard) >=
            SURPRISE + log((double)cells)) {
            if (!shard->bursts.count++)
                shard->bursts.range.from_ns = window->range.from_ns + first * CELL_NS;
            shard->bursts.range.to_ns = window->range.from_ns + (first + count) * CELL_NS;
            shard->bursts.longest_ms =
                fmax(shard->bursts.longest_ms, (totals[first + count] - totals[first]) / (double)NS_PER_MS);
        }
        first += count;
    }
}

static bool can_tell_peak(const struct window *window, const struct shard_ledger *shard)
{
    return shard->samples ? sample_ns(window, shard) * LEAST_PEAK_SAMPLES <= (double)(PEAK_CELLS * CELL_NS)
                          : shard->thread->sampled;
}

static double foreground_fraction(const struct ledger *ledger, const struct shard_ledger *shard,
                                  const struct stack_class *class)
{
    return class->shares_code ? 1 - shard->shared_background : !activity_is_background(activity_of(ledger, class));
}

void account_peaks(struct ledger *ledger)
{
    const struct window *window = ledger->window;
    struct timeline timeline = { .cells = (window->range.to_ns - window->range.from_ns) / CELL_NS };
    array_each (shard, &ledger->shards)
        shard->peak_load = NAN;
    if (!window_is_timed(window) || timeline.cells < PEAK_CELLS || timeline.cells > CELL_LIMIT ||
        ledger->trace->retention.resolution_ns > 2 * CELL_NS || !trace_has_shards(ledger->trace) || !ledger->samples)
        return;
    scoped_free double *busy_ns = timeline.busy_ns =
        calloc(2 * ledger->shards.count * (timeline.cells + 1) + 1, sizeof *busy_ns);
    ledger->strings.exhausted |= !busy_ns;
    if (!busy_ns)
        return;
    trace_each_event (own, ledger->trace) {
        struct event event = *own;
        const bool is_sample = event.kind == EVENT_SAMPLE;
        const uint32_t row =
            is_sample || event.kind == EVENT_STALL ? map_get(&ledger->row_by_thread, event.thread) : NO_INDEX;
        if (row == NO_INDEX || !window_clip(window, &event))
            continue;
        const struct shard_ledger *shard = &ledger->shards.items[row];
        if (is_sample ? shard->classes[event.stack].state > STATE_KERNEL : event.state != STALL_SLEPT)
            continue;
        const double own_ns =
            is_sample ? (double)event.count * sample_ns(window, shard) : (double)(event.end_ns - event.start_ns);
        add_busy(window, &timeline, 2 * (size_t)row, event.start_ns, event.end_ns, own_ns);
        add_busy(window, &timeline, 2 * (size_t)row + 1, event.start_ns, event.end_ns,
                 own_ns * (is_sample ? foreground_fraction(ledger, shard, &shard->classes[event.stack]) : 1));
    }
    array_each (shard, &ledger->shards) {
        double *totals = busy_ns + 2 * (size_t)(shard - ledger->shards.items) * (timeline.cells + 1);
        double *foreground = totals + timeline.cells + 1;
        if (isnan(shard->sampled_load))
            continue;
        for (size_t cell = 1; cell <= timeline.cells; cell++) {
            totals[cell] += totals[cell - 1];
            foreground[cell] += foreground[cell - 1];
        }
        /* A low rate still shows a burst that is long enough. */
        if (shard->samples)
            find_bursts(window, shard, foreground, timeline.cells);
        if (!can_tell_peak(window, shard))
            continue;
        shard->peak_load = or_zero(shard->load);
        for (size_t first = 0; first + PEAK_CELLS <= timeline.cells; first++)
            shard->peak_load = fmax(shard->peak_load, 100 * load_over(totals, first, PEAK_CELLS));
    }
}
