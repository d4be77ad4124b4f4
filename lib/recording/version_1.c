/* Version 1 had one window, and each part gave its totals so far. What they rose by becomes series and events. */
#include "recording/parts.h"

#include "base/clock.h"
#include "base/number.h"

#include <stdio.h>

/* It moved its start to hide pauses, so its own clock is of no use. */
#define START_NS (1000 * NS_PER_SECOND)
#define TOTAL_BYTES 64
#define ENTRY_BYTES 1024

typedef ARRAY(uint64_t) total_array;

struct version_1 {
    uint64_t from_ns, to_ns; /* what the latest totals have gained on the ones before */
    total_array looks, sleeps, occupants;
    json_t *window; /* the latest */
    json_t *lists;  /* those that are about the whole recording */
    size_t entries; /* in them */
};

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static uint64_t whole_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void set_total(struct reader *reader, const struct metric *metric, int32_t id, const struct labels *labels,
                      double total)
{
    struct trace *trace = reader->trace;
    const uint32_t series = series_add(&trace->series, metric, id, labels);
    const double before = series == NO_INDEX ? 0 : or_zero(trace->series.list.items[series].latest.value);
    trace_add_rise(trace, metric, id, labels, reader->version_1->from_ns, reader->version_1->to_ns, total - before);
    reader->new_items++;
}

/* Adds the event with what an entry's total has gained. An entry with the next index is new. */
static bool add_gain(struct reader *reader, total_array *totals, const json_t *item, const char *key,
                     struct event event)
{
    uint32_t index;
    if (!index_below(json_object_get(item, "index"), totals->count + 1, &index) ||
        (index == totals->count && !array_add(totals, 0)))
        return false;
    event.count = less_or_zero(whole_at(item, key), totals->items[index]);
    event.start_ns = reader->version_1->from_ns;
    event.end_ns = reader->version_1->to_ns;
    totals->items[index] += event.count;
    return add_event(reader, event);
}

static bool read_counters(struct reader *reader, const json_t *item)
{
    const struct {
        const char *key;
        const struct metric *metric;
        bool optional;
    } counters[] = {
        { "run_ns", THREAD_RUN, false },
        { "wait_ns", THREAD_WAIT, false },
        { "timeslices", THREAD_TIMESLICES, false },
        { "minor_faults", THREAD_MINOR_FAULTS, false },
        { "major_faults", THREAD_MAJOR_FAULTS, false },
        { "user_ticks", THREAD_USER, false },
        { "system_ticks", THREAD_SYSTEM, false },
        { "children_ns", THREAD_CHILDREN_RUN, true },
        { "children_wait_ns", THREAD_CHILDREN_WAIT, true },
    };
    const json_t *before = json_object_get(item, "before");
    const json_t *after = json_object_get(item, "after");
    const int32_t id = (int32_t)whole_at(item, "index");
    const bool valid = json_is_true(json_object_get(before, "valid")) && json_is_true(json_object_get(after, "valid"));
    for (size_t i = 0; valid && i < COUNT_OF(counters); i++) {
        const double total = number_at(after, counters[i].key) - number_at(before, counters[i].key);
        if (total != 0 || !counters[i].optional)
            set_total(reader, counters[i].metric, id, NULL, total);
    }
    const bool stopped = json_is_true(json_object_get(after, "stopped"));
    const bool from_start = json_is_true(json_object_get(before, "stopped")) && reader->version_1->from_ns == START_NS;
    if (stopped != (trace_latest(reader->trace, THREAD_STOPPED, id) > 0))
        trace_add_point(reader->trace, THREAD_STOPPED, id, NULL,
                        stopped && from_start ? START_NS : reader->version_1->to_ns, stopped);
    return add_gain(reader, &reader->version_1->looks, item, "probes",
                    (struct event){ .kind = EVENT_LOOK, .thread = (uint32_t)id, .cpu = -1 });
}

static bool read_sleep(struct reader *reader, const json_t *item)
{
    struct event sleep = { .kind = EVENT_SLEEP, .cpu = -1, .call = "" };
    return fields_read(event_fields, item, &sleep, &reader->trace->strings) &&
           add_gain(reader, &reader->version_1->sleeps, item, "probes", sleep);
}

static bool read_occupant(struct reader *reader, const json_t *item)
{
    struct trace *trace = reader->trace;
    struct event event = { .kind = EVENT_CPU_TASK, .cpu = (int32_t)whole_at(item, "cpu") };
    return index_below(json_object_get(item, "index"), trace->tasks.count + 1, &event.task) &&
           (event.task < trace->tasks.count || array_add(&trace->tasks, (struct cpu_task){ .name = "" })) &&
           fields_read(task_fields, item, &trace->tasks.items[event.task], &trace->strings) &&
           add_gain(reader, &reader->version_1->occupants, item, "time_ns", event);
}

/* Columns of equal length; each time is in microseconds after the one before it. */
static bool read_samples(struct reader *reader, const json_t *columns)
{
    const json_t *stacks = json_object_get(columns, "stack");
    const json_t *threads = json_object_get(columns, "thread");
    const json_t *cpus = json_object_get(columns, "cpu");
    const json_t *files = json_object_get(columns, "file");
    const json_t *steps = json_object_get(columns, "step_us");
    uint64_t time_ns = START_NS;
    for (size_t i = 0; i < json_array_size(stacks); i++) {
        struct event sample = { .kind = EVENT_SAMPLE,
                                .cpu = (int32_t)json_integer_value(json_array_get(cpus, i)),
                                .count = 1 };
        sample.start_ns = time_ns += (uint64_t)json_integer_value(json_array_get(steps, i)) * 1000;
        if (!index_below(json_array_get(stacks, i), UINT32_MAX, &sample.stack) ||
            !index_below(json_array_get(threads, i), UINT32_MAX, &sample.thread) ||
            !string_at(reader, json_array_get(files, i), &sample.file))
            return false;
        sample.file = *sample.file ? sample.file : NULL;
        if (!add_event(reader, sample))
            return false;
    }
    return true;
}

static bool keep_entries(struct version_1 *state, const json_t *part, const char *key)
{
    if (!json_object_get(state->lists, key))
        json_object_set_new(state->lists, key, json_array());
    json_t *list = json_object_get(state->lists, key);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(part, key), i, item) {
        uint32_t index;
        if (!index_below(json_object_get(item, "index"), json_array_size(list) + 1, &index))
            return false;
        const bool is_new = index == json_array_size(list);
        state->entries += is_new;
        if ((is_new ? json_array_append(list, item) : json_array_set(list, index, item)) < 0)
            return false;
    }
    return true;
}

static bool read_window(struct reader *reader, json_t *window)
{
    struct version_1 *state = reader->version_1;
    struct trace *trace = reader->trace;
    const uint64_t end_ns = whole_at(window, "end_ns");
    if (!fields_read(trace_fields, window, trace, &trace->strings) || end_ns > INT64_MAX ||
        end_ns < whole_at(window, "start_ns"))
        return false;
    json_decref(state->window);
    state->window = json_incref(window);
    trace->origin.started_unix_ms = whole_at(window, "unix_time") * 1000;
    trace->origin.boot_id =
        *text_at(window, "boot_id") ? pool_string(&trace->strings, text_at(window, "boot_id")) : NULL;
    trace_extend(trace, START_NS + end_ns - whole_at(window, "start_ns"));
    if (trace_end_ns(trace) > state->to_ns) {
        state->from_ns = state->to_ns;
        state->to_ns = trace_end_ns(trace);
    }
    if (whole_at(window, "lost_samples"))
        set_total(reader, LOST_SAMPLES, 0, NULL, number_at(window, "lost_samples"));
    const json_t *quota = json_object_get(window, "quota");
    const struct labels labels = { { { "cgroup", text_at(quota, "cgroup") } } };
    if (json_is_true(json_object_get(quota, "known")))
        trace_add_point(trace, PROCESS_QUOTAS, 0, NULL, state->from_ns, *labels.items[0].value != 0);
    if (*labels.items[0].value) {
        set_total(reader, CGROUP_THROTTLED, 0, &labels, number_at(quota, "throttled_ns"));
        trace_add_point(trace, CGROUP_QUOTA, 0, &labels, state->from_ns, number_at(quota, "cpus"));
    }
    return true;
}

bool read_part_1(struct reader *reader, const json_t *part)
{
    if (!reader->version_1) {
        if (!(reader->version_1 = malloc(sizeof *reader->version_1)))
            return false;
        *reader->version_1 = (struct version_1){ .from_ns = START_NS, .to_ns = START_NS, .lists = json_object() };
        trace_begin_segment(reader->trace, START_NS);
    }
    struct version_1 *state = reader->version_1;
    return read_window(reader, json_object_get(part, "window")) && read_tables(reader, part) &&
           read_list(reader, part, "threads", read_counters) && read_list(reader, part, "sleeps", read_sleep) &&
           read_list(reader, part, "occupants", read_occupant) && keep_entries(state, part, "cpus") &&
           keep_entries(state, part, "interrupts") && keep_entries(state, part, "first_readings") &&
           keep_entries(state, part, "last_readings") && read_samples(reader, json_object_get(part, "samples"));
}

/* Nothing can be told of it for a part of the recording. */
static void add_rise_of_whole(struct trace *trace, const struct metric *metric, int32_t id, const struct labels *labels,
                              double rise)
{
    struct metric sparse = *metric;
    sparse.sparse = true;
    trace_add_rise(trace, &sparse, id, labels, START_NS, trace_end_ns(trace), rise);
}

static bool add_cpu(struct reader *reader, const json_t *item)
{
    const struct metric *const metrics[] = { CPU_TASKS, CPU_IDLE, CPU_INTERRUPT_TIME, CPU_STEAL };
    const char *const keys[] = { "tasks", "idle", "interrupts", "steal" };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_is_number(json_object_get(item, keys[i])))
            add_rise_of_whole(reader->trace, metrics[i], (int32_t)whole_at(item, "cpu"), NULL,
                              number_at(item, keys[i]) / 100 * (double)trace_length_ns(reader->trace));
    return true;
}

static bool add_interrupt(struct reader *reader, const json_t *item)
{
    char irq[16];
    snprintf(irq, sizeof irq, "%d", (int32_t)whole_at(item, "irq"));
    const struct labels labels = { { { "irq", irq }, { "device", text_at(item, "name") } } };
    add_rise_of_whole(reader->trace, CPU_INTERRUPTS, (int32_t)whole_at(item, "cpu"), &labels,
                      number_at(item, "per_second") * seconds_of(trace_length_ns(reader->trace)));
    return true;
}

/* The first scrape is from before the window, or was what it waited for. */
static void add_scraped(struct trace *trace, bool first, const struct metric *metric, int32_t id,
                        const struct labels *labels, struct point point)
{
    point.series = series_add(&trace->series, metric, id, labels);
    if (first && point.series != NO_INDEX)
        trace->series.list.items[point.series].base = point;
    else
        trace_append_point(trace, point);
}

static void add_scrape(struct reader *reader, bool first)
{
    struct trace *trace = reader->trace;
    const struct version_1 *state = reader->version_1;
    const json_t *scrape = json_object_get(state->window, first ? "first_scrape" : "last_scrape");
    const char *name = text_at(scrape, "outcome");
    const enum scrape_outcome outcome = equal(name, "read")     ? SCRAPE_READ
                                        : equal(name, "hung")   ? SCRAPE_HUNG
                                        : equal(name, "failed") ? SCRAPE_FAILED
                                                                : SCRAPE_NONE;
    const uint64_t time_ns = outcome == SCRAPE_READ
                                 ? START_NS + whole_at(scrape, "time_ns") - whole_at(state->window, "start_ns")
                             : first ? START_NS
                                     : trace_end_ns(trace);
    if (outcome != SCRAPE_NONE)
        add_scraped(trace, first, SCRAPE_OUTCOME, 0, NULL, (struct point){ .time_ns = time_ns, .value = outcome });
    if (outcome != SCRAPE_READ)
        return;
    add_scraped(trace, first, SCRAPE_DELAY, 0, NULL,
                (struct point){ .time_ns = time_ns, .value = number_at(scrape, "took_ns") });
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(state->lists, first ? "first_readings" : "last_readings"), i, item) {
        const struct shard_metric *known = shard_metric(text_at(item, "metric"));
        const struct labels labels = { { { "group", text_at(item, "group") } } };
        if (known && json_is_number(json_object_get(item, "value")))
            add_scraped(trace, first, known->metric, (int32_t)whole_at(item, "shard"),
                        *labels.items[0].value ? &labels : NULL,
                        (struct point){ .time_ns = time_ns, .value = number_at(item, "value") });
    }
}

bool finish_version_1(struct reader *reader)
{
    struct trace *trace = reader->trace;
    const struct version_1 *state = reader->version_1;
    const uint64_t end_ns = trace_end_ns(trace);
    /* An entry was left out for as long as it did not change. */
    array_each (series, &trace->series.list)
        if (series->metric.kind == METRIC_COUNTER && series->latest.time_ns < end_ns && !isnan(series->latest.value))
            trace_append_point(trace, (struct point){ end_ns, series->latest.value, series->latest.series });
    if (whole_at(state->window, "own_cpu_ns"))
        trace_add_rise(trace, OWN_CPU, 0, NULL, START_NS, end_ns, number_at(state->window, "own_cpu_ns"));
    trace_add_point(trace, PROCESS_SWAPPED, 0, NULL, START_NS, number_at(state->window, "swapped_bytes"));
    add_rise_of_whole(trace, PROCESS_PEERS_WAIT, 0, NULL,
                      number_at(json_object_get(state->window, "quota"), "others_wait_ns"));
    add_scrape(reader, true);
    add_scrape(reader, false);
    return read_list(reader, state->lists, "cpus", add_cpu) &&
           read_list(reader, state->lists, "interrupts", add_interrupt);
}

size_t version_1_bytes(const struct version_1 *state)
{
    return state ? state->entries * ENTRY_BYTES + (state->sleeps.count + state->occupants.count) * TOTAL_BYTES : 0;
}

void version_1_free(struct version_1 *state)
{
    if (!state)
        return;
    array_free(&state->looks);
    array_free(&state->sleeps);
    array_free(&state->occupants);
    json_decref(state->window);
    json_decref(state->lists);
    free(state);
}
