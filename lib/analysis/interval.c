#include "analysis/interval.h"

#include "analysis/ledger.h"
#include "base/clock.h"
#include "base/number.h"

/* Ticks are rounded down for each process, so less than this is no sign that anything exited. */
#define LEAST_EXITED_TICKS 3

static struct thread_row empty_row(const char *name)
{
    struct thread_row row = { .shard = -1, .utilization = NAN, .load = NAN, .name = name };
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        row.columns[i] = NAN;
    for (size_t i = 0; i < COUNTER_LIMIT; i++)
        row.counters[i] = NAN;
    return row;
}

static void add_counts(const struct window *window, const struct counter_list *list, int32_t thread, double *counts)
{
    for (size_t i = 0; i < list->count; i++) {
        const double count = window_rise(window, THREAD_EVENTS(list->names[i]), thread);
        counts[i] = isnan(count) ? counts[i] : or_zero(counts[i]) + count;
    }
}

static bool add_row(const struct window *window, const struct interval_options *options, int32_t id,
                    struct interval *interval)
{
    const struct trace_thread *thread = &window->threads.items[id];
    struct thread_row row = empty_row(thread->name);
    row.pid = thread->pid;
    row.tid = thread->tid;
    row.shard = thread->role == ROLE_SHARD ? thread->shard : -1;
    microstates_of(window, id, row.columns);
    add_counts(window, options->counters, id, row.counters);
    row.utilization = interval->scraped ? gauge_load(window, row.shard) : (double)NAN;
    row.load = counter_load(window, options->runtime, row.shard, row.columns[COLUMN_SLEEPING]);
    interval->user += or_zero(row.columns[COLUMN_USER]);
    interval->system += or_zero(row.columns[COLUMN_SYSTEM]);
    return array_add(&interval->rows, row);
}

/* Without a counter, the load of a shard that does not spin is the time in which it did not sleep. */
static void add_sleepers_loads(const struct runtime *runtime, struct interval *interval)
{
    bool sleeps = runtime_polls(runtime, POLLING_NEVER);
    array_each (row, &interval->rows)
        sleeps |= row->shard >= 0 && runtime_polls(runtime, POLLING_OPTIONAL) &&
                  row->columns[COLUMN_SLEEPING] > SLEEPER_PERCENT;
    array_each (row, &interval->rows)
        if (sleeps && row->shard >= 0 && isnan(row->load))
            row->load = 100 - row->columns[COLUMN_SLEEPING];
}

/* Whatever the totals have beyond the rows was used by threads and processes that are no longer there. */
static bool add_exited(const struct window *window, bool is_exact, struct thread_row *row, struct interval *interval)
{
    const double per_tick = percent_of(seconds_of(NS_PER_TICK), interval->seconds);
    const double user = window_rise(window, PROCESS_USER, 0) * per_tick - interval->user;
    const double system = window_rise(window, PROCESS_SYSTEM, 0) * per_tick - interval->system;
    const struct metric *const faults[] = { PROCESS_MINOR_FAULTS, PROCESS_MAJOR_FAULTS };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        double rate = window_rise(window, faults[i], 0) / interval->seconds;
        array_each (other, &interval->rows)
            rate -= or_zero(other->columns[COLUMN_MINOR_FAULTS + i]);
        row->columns[COLUMN_MINOR_FAULTS + i] = fmax(0, rate);
    }
    /* Even a child that we never saw has left its page faults. */
    const bool has_sign = interval->threads_changed || row->columns[COLUMN_MINOR_FAULTS] * interval->seconds >= 1;
    if (!(user + system >= (is_exact && interval->processes == 1 && has_sign ? 0.5 : LEAST_EXITED_TICKS) * per_tick))
        return true;
    const double scale = (user + system) / (fmax(0, user) + fmax(0, system));
    interval->user += row->columns[COLUMN_USER] = fmax(0, user) * scale;
    interval->system += row->columns[COLUMN_SYSTEM] = fmax(0, system) * scale;
    return array_add(&interval->rows, *row);
}

static bool add_file(const struct window *window, const struct series *series, struct interval *interval)
{
    const struct metric *const times[] = { FILE_READ_TIME, FILE_WRITE_TIME };
    const struct metric *const bytes[] = { FILE_READ_BYTES, FILE_WRITE_BYTES };
    const struct trace_thread *thread = &window->threads.items[series->id];
    const char *path = series_label(series, "path");
    struct file_usage usage = { .pid = thread->pid, .tid = thread->tid, .path = *path ? path : NULL };
    parse_id(series_label(series, "fd"), &usage.fd);
    for (size_t i = 0; i < DIRECTION_COUNT; i++) {
        usage.time_ns[i] = (uint64_t)or_zero(window_summary(window, times[i], series->id, series->labels)->last);
        usage.bytes[i] = (uint64_t)or_zero(window_summary(window, bytes[i], series->id, series->labels)->last);
    }
    return array_add(&interval->files, usage);
}

static int shards_first(const void *left, const void *right)
{
    const struct thread_row *a = left;
    const struct thread_row *b = right;
    /* As unsigned numbers, "no shard" and the exited row's "no process" come last. */
    if (a->shard != b->shard)
        return COMPARE((uint32_t)a->shard, (uint32_t)b->shard);
    return a->pid != b->pid ? COMPARE((uint32_t)a->pid - 1, (uint32_t)b->pid - 1) : COMPARE(a->tid, b->tid);
}

static int by_descriptor(const void *left, const void *right)
{
    const struct file_usage *a = left;
    const struct file_usage *b = right;
    if (a->tid != b->tid || a->fd != b->fd)
        return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->fd, b->fd);
    return strcmp(a->path ? a->path : "", b->path ? b->path : "");
}

bool interval_build(const struct window *window, const struct interval_options *options, struct interval *interval)
{
    struct thread_row exited = empty_row("[exited]");
    bool whole = true;
    interval_free(interval);
    *interval = (struct interval){ .scraped = window_last_scrape(window) == SCRAPE_READ,
                                   .seconds = window_seconds(window),
                                   .resident_bytes = (uint64_t)or_zero(window_gauge(window, PROCESS_RESIDENT, 0)),
                                   .processes = (size_t)or_zero(window_gauge(window, PROCESS_COUNT, 0)) };
    array_each (thread, &window->threads) {
        const int32_t id = (int32_t)(thread - window->threads.items);
        const struct summary *birth = window_summary(window, THREAD_BIRTH, id, NULL);
        interval->threads_changed |= thread->has_exited || birth->first != birth->last;
        if (thread->has_exited)
            add_counts(window, options->counters, id, exited.counters);
        else if (thread->listed)
            whole &= add_row(window, options, id, interval);
    }
    add_sleepers_loads(options->runtime, interval);
    whole &= !options->with_exited || add_exited(window, options->is_exact, &exited, interval);
    array_sort(&interval->rows, shards_first);
    array_each (row, &interval->rows)
        whole &= row->shard < 0 || io_list(window, options->runtime, row->shard, &interval->io);
    array_each (series, &window->trace->series.list)
        whole &= !series_is(series, FILE_READ_TIME) || add_file(window, series, interval);
    array_sort(&interval->files, by_descriptor);
    return whole;
}

void interval_free(struct interval *interval)
{
    array_free(&interval->rows);
    array_free(&interval->files);
    array_free(&interval->io);
}
