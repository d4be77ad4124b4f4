#include "analysis/time_slots.h"

#include "analysis/parts.h"
#include "base/number.h"

/* A long window gets more than the usual slots: one for each second, as far as the two limits allow. */
#define USUAL_SLOTS 100
#define SLOT_LIMIT 600
#define ALL_ROWS_SLOT_LIMIT 65536
/* With fewer samples than this in a slot, it shows chance. */
#define LEAST_SAMPLES_IN_SLOT 10
/* Looks are merged over a second or more, and stalls are exact. So stalls are preferred if they hold this much. */
#define BLOCKED_IN_STALLS_FRACTION 0.8

static uint32_t choose_count(const struct ledger *ledger)
{
    const struct trace *trace = ledger->trace;
    const double length_ns = window_ns(ledger->window);
    if (length_ns == 0 || !ledger->shards.count || (!ledger->samples && !window_is_timed(ledger->window)))
        return 0;
    const double seconds = length_ns / 1e9;
    const double wanted = fmin(seconds, fmin(SLOT_LIMIT, ALL_ROWS_SLOT_LIMIT / (double)ledger->shards.count));
    const double sampled = seconds * (trace->frequency_hz ? trace->frequency_hz : 1000) / LEAST_SAMPLES_IN_SLOT;
    const double retained = length_ns / (double)most_of(trace->retention.resolution_ns, 1);
    return (uint32_t)fmax(1, fmin(fmax(USUAL_SLOTS, wanted), fmin(sampled, retained)));
}

double window_offset_ns(const struct window *window, uint64_t time_ns)
{
    return (double)less_or_zero(trace_offset_ns(window->trace, time_ns), window->range.from_ns);
}

/* A stretch of time, in slots. */
struct span {
    double from, to;
    uint32_t first, last;
};

static struct span span_of(const struct time_slots *slots, uint64_t start_ns, uint64_t end_ns)
{
    const struct window *window = slots->ledger->window;
    const double from = fmin(window_offset_ns(window, start_ns) / slots->slot_ns, slots->count);
    const double to = clamp(window_offset_ns(window, end_ns) / slots->slot_ns, from, slots->count);
    return (struct span){ .from = from,
                          .to = to,
                          .first = (uint32_t)fmin(from, slots->count - 1),
                          .last = (uint32_t)fmin(to, slots->count - 1) };
}

/* The fraction of a span that is over when a slot ends. */
static double fraction_by(const struct span *span, uint32_t slot)
{
    return slot >= span->last ? 1 : (slot + 1 - span->from) / (span->to - span->from);
}

float *time_slots_band(const struct time_slots *slots, uint32_t row, enum state state)
{
    return slots->percent + ((size_t)row * STATE_COUNT + state) * slots->count;
}

static void add_time(const struct time_slots *slots, float *band, struct span span, double time_ns)
{
    double done = 0;
    for (uint32_t slot = span.first; slot <= span.last; slot++) {
        const double fraction = fraction_by(&span, slot);
        band[slot] += (float)clamp(100 * time_ns * (fraction - done) / slots->slot_ns, 0, 1e12);
        done = fraction;
    }
}

/* Cuts an event down to the window. NO_INDEX unless it is a shard's sample, or may show that one was blocked. */
static uint32_t row_of_event(const struct time_slots *slots, struct event *event)
{
    const struct ledger *ledger = slots->ledger;
    const bool sampled = event->kind == EVENT_SAMPLE;
    if (!sampled && event->kind != EVENT_SLEEP && !(event->kind == EVENT_STALL_STACK && event->state == STALL_SLEPT))
        return NO_INDEX;
    const uint32_t row =
        map_get(&ledger->row_by_thread, sampled ? window_row_of(ledger->window, event->thread) : event->thread);
    if (row == NO_INDEX || !window_clip(ledger->window, event))
        return NO_INDEX;
    if (sampled)
        return row;
    /* Clipping leaves a stall the time that it took before the window. */
    const double end_ns = window_offset_ns(ledger->window, event->end_ns);
    if (event->kind == EVENT_STALL_STACK && end_ns < (double)event->longest_ns)
        event->count = (uint64_t)((double)event->count * end_ns / (double)event->longest_ns);
    const struct shard_ledger *shard = &ledger->shards.items[row];
    const bool counts =
        event->kind == EVENT_SLEEP ? shard->blocks.count && is_blocked(ledger, event) : shard->has_heartbeat;
    return counts && shard->time[STATE_BLOCKED] > 0 ? row : NO_INDEX;
}

/* What an event's count is to be multiplied by. */
static double scale_of(const struct slot_row *row, const struct event *event)
{
    if (event->kind == EVENT_SAMPLE)
        return row->sample_ns;
    return row->blocked_in_stalls == (event->kind == EVENT_STALL_STACK) ? row->blocked_scale : 0;
}

static bool scale_rows(struct time_slots *slots)
{
    const struct ledger *ledger = slots->ledger;
    scoped_free struct {
        double looks, stalled_ns;
    } *seen = calloc(ledger->shards.count + 1, sizeof *seen);
    if (!seen)
        return false;
    trace_each_event (own, ledger->trace) {
        struct event event = *own;
        const uint32_t row = event.kind == EVENT_SAMPLE ? NO_INDEX : row_of_event(slots, &event);
        if (row != NO_INDEX)
            *(event.kind == EVENT_SLEEP ? &seen[row].looks : &seen[row].stalled_ns) += (double)event.count;
    }
    for (size_t i = 0; i < ledger->shards.count; i++) {
        const struct shard_ledger *shard = &ledger->shards.items[i];
        struct slot_row *row = &slots->rows[i];
        /* A pool's figures are the mean of its threads. */
        const double percent_ns = or_zero(thread_measured_ns(ledger->window, shard->thread)) / 100;
        const double blocked_ns = or_zero(shard->time[STATE_BLOCKED]) * percent_ns;
        if (shard->samples)
            row->sample_ns = or_zero(shard->running - shard->hidden_system) * percent_ns / (double)shard->samples;
        row->blocked_in_stalls = seen[i].looks == 0 || seen[i].stalled_ns >= BLOCKED_IN_STALLS_FRACTION * blocked_ns;
        row->blocked_scale = row->blocked_in_stalls ? 1 : blocked_ns / seen[i].looks;
    }
    return true;
}

static void add_events(const struct time_slots *slots)
{
    const struct ledger *ledger = slots->ledger;
    trace_each_event (own, ledger->trace) {
        struct event event = *own;
        const uint32_t row = row_of_event(slots, &event);
        if (row == NO_INDEX)
            continue;
        const enum state state =
            event.kind == EVENT_SAMPLE ? ledger->shards.items[row].classes[event.stack].state : STATE_BLOCKED;
        add_time(slots, time_slots_band(slots, row, state), span_of(slots, event.start_ns, event.end_ns),
                 (double)event.count * scale_of(&slots->rows[row], &event));
    }
}

/* The band in which a series is drawn, or NULL. */
static float *band_for_series(const struct time_slots *slots, const struct series *series, float *quota)
{
    const struct ledger *ledger = slots->ledger;
    if (series_is(series, CGROUP_THROTTLED))
        return ledger->quota.cgroup && equal(series_label(series, "cgroup"), ledger->quota.cgroup) ? quota : NULL;
    const bool waits = series_is(series, THREAD_WAIT);
    const uint32_t row = waits || series_is(series, THREAD_RUN)
                             ? map_get(&ledger->row_by_thread, window_row_of(ledger->window, (uint32_t)series->id))
                             : NO_INDEX;
    if (row == NO_INDEX || (!waits && ledger->shards.items[row].samples))
        return NULL;
    return time_slots_band(slots, row, waits ? STATE_WAITING : STATE_UNKNOWN);
}

static void add_step(const struct time_slots *slots, float *band, const struct point *earlier,
                     const struct point *later)
{
    const double rise_ns = later->value - earlier->value;
    if (!(rise_ns > 0) || later->time_ns <= earlier->time_ns)
        return;
    const struct span span = span_of(slots, earlier->time_ns, later->time_ns);
    const double within = (span.to - span.from) * slots->slot_ns / (double)(later->time_ns - earlier->time_ns);
    add_time(slots, band, span, or_zero(rise_ns * within));
}

static bool add_counters(const struct time_slots *slots, float *quota)
{
    const struct trace *trace = slots->ledger->trace;
    scoped_free struct {
        float *band;
        struct point previous;
    } *tracks = calloc(trace->series.list.count + 1, sizeof *tracks);
    if (!tracks)
        return false;
    for (size_t i = 0; i < trace->series.list.count; i++) {
        tracks[i].band = band_for_series(slots, &trace->series.list.items[i], quota);
        tracks[i].previous = trace->series.list.items[i].base;
    }
    array_each (segment, &trace->segments)
        array_each (point, &segment->points) {
            if (tracks[point->series].band)
                add_step(slots, tracks[point->series].band, &tracks[point->series].previous, point);
            tracks[point->series].previous = *point;
        }
    return true;
}

static double mean_of(const struct time_slots *slots, const float *band)
{
    double sum = 0;
    for (uint32_t slot = 0; slot < slots->count; slot++)
        sum += (double)band[slot];
    return sum / slots->count;
}

/* Gives a band the ledger's mean. What its counter lacks, such as steal, has no known time and lies evenly. */
static void fit_band(const struct time_slots *slots, float *band, double percent)
{
    const double mean = mean_of(slots, band);
    const double wanted = fmax(0, or_zero(percent));
    for (uint32_t slot = 0; slot < slots->count; slot++)
        band[slot] = (float)(mean > wanted ? (double)band[slot] * wanted / mean : (double)band[slot] + wanted - mean);
}

/* The kernel counts throttled time as waiting. It is the part of that in which the quota was biting. */
static void fit_row(const struct time_slots *slots, uint32_t row, const float *quota)
{
    const struct shard_ledger *shard = &slots->ledger->shards.items[row];
    float *waiting = time_slots_band(slots, row, STATE_WAITING);
    float *throttled = time_slots_band(slots, row, STATE_THROTTLED);
    float *blocked = time_slots_band(slots, row, STATE_BLOCKED);
    for (uint32_t slot = 0; slot < slots->count; slot++)
        throttled[slot] = fminf(waiting[slot], quota[slot]);
    fit_band(slots, throttled, shard->time[STATE_THROTTLED]);
    for (uint32_t slot = 0; slot < slots->count; slot++)
        waiting[slot] = fmaxf(0, waiting[slot] - throttled[slot]);
    fit_band(slots, waiting, shard->time[STATE_WAITING]);
    if (mean_of(slots, blocked) == 0)
        fit_band(slots, blocked, shard->time[STATE_BLOCKED]);
    if (!shard->samples)
        fit_band(slots, time_slots_band(slots, row, STATE_UNKNOWN), shard->running);
}

bool time_slots_init(struct time_slots *slots, const struct ledger *ledger)
{
    const struct window *window = ledger->window;
    *slots = (struct time_slots){ .ledger = ledger, .count = choose_count(ledger) };
    slots->slot_ns = (window_ns(window) + 1) / fmax(slots->count, 1);
    slots->rows = calloc(ledger->shards.count + 1, sizeof *slots->rows);
    slots->percent = calloc(ledger->shards.count * STATE_COUNT * slots->count + 1, sizeof *slots->percent);
    scoped_free float *quota = calloc(slots->count + 1, sizeof *quota);
    if (!slots->rows || !slots->percent || !quota)
        return false;
    if (!slots->count || !window_is_timed(window) || ledger->trace->event)
        return true;
    if (!scale_rows(slots) || !add_counters(slots, quota))
        return false;
    add_events(slots);
    for (uint32_t row = 0; row < ledger->shards.count; row++)
        fit_row(slots, row, quota);
    return true;
}

void time_slots_free(struct time_slots *slots)
{
    free(slots->rows);
    free(slots->percent);
}

static void visit_untimed(const struct ledger *ledger, void (*visit)(void *, const struct slot_share *), void *context)
{
    array_each (shard, &ledger->shards)
        shard_each_count (counted, shard)
            if (shard->thread->profiled)
                visit(context, &(struct slot_share){ .row = (uint32_t)(shard - ledger->shards.items),
                                                     .stack = counted->stack,
                                                     .state = shard->classes[counted->stack].state,
                                                     .amount = (double)counted->count });
}

void time_slots_visit(const struct time_slots *slots, void (*visit)(void *context, const struct slot_share *share),
                      void *context)
{
    const struct ledger *ledger = slots->ledger;
    if (!slots->count) {
        visit_untimed(ledger, visit, context);
        return;
    }
    trace_each_event (own, ledger->trace) {
        struct event event = *own;
        struct slot_share share = { .row = row_of_event(slots, &event), .stack = event.stack };
        if (share.row == NO_INDEX || !ledger->shards.items[share.row].thread->profiled)
            continue;
        const bool sampled = event.kind == EVENT_SAMPLE;
        const double total = (double)event.count * (sampled ? 1 : scale_of(&slots->rows[share.row], &event));
        const struct span span = span_of(slots, event.start_ns, event.end_ns);
        share.state = sampled ? ledger->shards.items[share.row].classes[event.stack].state : STATE_BLOCKED;
        share.call = sampled ? NULL : event.call;
        /* Rounding the running total keeps samples whole, and loses none. */
        double done = 0;
        for (share.slot = span.first; share.slot <= span.last; share.slot++) {
            share.amount = round(total * fraction_by(&span, share.slot)) - done;
            done += share.amount;
            if (share.amount > 0)
                visit(context, &share);
        }
    }
}
