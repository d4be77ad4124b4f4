#include "driver/statistics.h"

#include "base/clock.h"
#include "base/number.h"
#include "driver/vigil.h"
#include "ledger/ledger.h"

struct statistics {
    const sk_targets *targets;
    struct statistics_options options;
    sk_target *target; /* read again when its threads change, since a program names them some time after it starts */
    id_array tids, workers;
    struct monitor *monitor;
    struct vigil vigil;
    uint64_t due_ns;
    struct interval interval;
};

static int choose_threads(struct statistics *statistics, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
    const sk_target *target = statistics->target;
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if (options->shards && !(shards = target_parse_shards(target, options->shards, error)))
        return -1;
    statistics->tids.count = statistics->workers.count = 0;
    array_each (thread, &target->threads) {
        if (thread->pid != target->pid && !array_add(&statistics->workers, thread->pid))
            return fail_memory(error);
        const bool of_shard =
            (thread->role == ROLE_SHARD || options->all_threads) && (!shards || cpus_has(shards, thread->shard));
        if ((options->tid ? thread->tid == options->tid : of_shard) && !array_add(&statistics->tids, thread->tid))
            return fail_memory(error);
    }
    array_sort(&statistics->tids, compare_ids);
    if (options->tid && !statistics->tids.count)
        return fail(error, SK_NOT_FOUND, "%s (pid %d) has no thread %d; --threads lists them", target->name,
                    target->pid, options->tid);
    return 0;
}

/* A scrape must end within the interval. */
static struct patience patience_from_now(const struct statistics *statistics)
{
    const uint64_t patience_ns = ns_of(fmin(statistics->options.seconds * 0.8, seconds_of(SCRAPE_SILENCE_NS)));
    return (struct patience){ .silence_ns = patience_ns, .deadline_ns = now_ns() + patience_ns + NS_PER_MS };
}

static int start_vigil(struct statistics *statistics, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
    const struct patience patience = patience_from_now(statistics);
    struct vigil *vigil = &statistics->vigil;
    /* What we launch is no reactor yet. */
    const bool early = options->monitor.launched && !statistics->target->runtime;
    vigil->target = statistics->target;
    vigil->access = early ? (struct access){ 0 } : options->access;
    vigil->shards = options->shards;
    vigil->textfile = early ? NULL : options->textfile;
    vigil->load_only = true;
    return vigil_start(vigil, &patience, error);
}

static int start(struct statistics *statistics, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
    const sk_targets *targets = statistics->targets;
    if (!targets->host->live)
        return fail(error, SK_BAD_INPUT, "a saved tree has no running process to measure; drop --sysroot");
    const sk_target *target = statistics->target =
        target_read(targets->host, targets->catalog, targets->found.items[0]->pid, true, error);
    if (!target || choose_threads(statistics, error) < 0 || start_vigil(statistics, error) < 0)
        return -1;
    struct monitor_options monitor = options->monitor;
    monitor.pid = target->pid;
    monitor.workers = &statistics->workers;
    if (options->tid || options->shards || (target->runtime && !options->all_threads && !monitor.children))
        monitor.tids = &statistics->tids;
    statistics->monitor = monitor_new(targets->host, &monitor, error);
    statistics->due_ns = now_ns();
    return statistics->monitor ? 0 : -1;
}

struct statistics *statistics_start(const sk_targets *targets, const struct statistics_options *options,
                                    sk_error *error)
{
    scoped(statistics_free_scoped) struct statistics *statistics = allocated(calloc(1, sizeof *statistics), error);
    if (!statistics)
        return NULL;
    statistics->targets = targets;
    statistics->options = *options;
    return start(statistics, error) < 0 ? NULL : take(statistics);
}

void statistics_free(struct statistics *statistics)
{
    if (!statistics)
        return;
    interval_free(&statistics->interval);
    monitor_free(statistics->monitor);
    vigil_free(&statistics->vigil);
    target_free(statistics->target);
    array_free(&statistics->tids);
    array_free(&statistics->workers);
    free(statistics);
}

const struct counter_list *statistics_counters(const struct statistics *statistics)
{
    return monitor_counters(statistics->monitor);
}

/* Returns 1 if its rows have changed. */
static int read_target_again(struct statistics *statistics, sk_error *error)
{
    const sk_targets *targets = statistics->targets;
    scoped(target_free_scoped) sk_target *target =
        target_read(targets->host, targets->catalog, statistics->target->pid, true, NULL);
    if (!target || target->start_ticks != statistics->target->start_ticks ||
        target_has_same_rows(target, statistics->target) || (statistics->target->runtime && !target->runtime))
        return 0;
    target_free(statistics->target);
    statistics->target = take(target);
    choose_threads(statistics, NULL);
    return start_vigil(statistics, error) < 0 ? -1 : 1;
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

static void add_loads(struct statistics *statistics)
{
    const struct observation *observation = statistics->vigil.observation;
    const struct runtime *runtime = statistics->target->runtime;
    bool sleeps = runtime_polls(runtime, POLLING_NEVER);
    scoped(map_free) struct map shard_by_tid = { 0 };
    array_each (thread, &statistics->target->threads)
        if (thread->role == ROLE_SHARD)
            map_put(&shard_by_tid, (uint64_t)thread->tid, (size_t)thread->shard);
    array_each (row, &statistics->interval.rows) {
        row->shard = (int32_t)map_get(&shard_by_tid, (uint64_t)row->tid);
        row->utilization = clamp(readings_get(&observation->after, row->shard, METRIC_UTILIZATION, ""), 0, 100);
        row->load = readings_load(&observation->before, &observation->after, row->shard);
        sleeps |= row->shard >= 0 && runtime_polls(runtime, POLLING_OPTIONAL) &&
                  row->columns[COLUMN_SLEEPING] > SLEEPER_PERCENT;
    }
    array_each (row, &statistics->interval.rows)
        if (sleeps && row->shard >= 0 && isnan(row->load))
            row->load = 100 - row->columns[COLUMN_SLEEPING];
    array_sort(&statistics->interval.rows, shards_first);
}

static void wait_for_interval(struct statistics *statistics)
{
    const uint64_t length_ns = ns_of(statistics->options.seconds);
    /* After a stop or a slow reader, catching up would make a burst of meaningless short intervals. */
    statistics->due_ns = statistics->due_ns + length_ns > now_ns() + length_ns / 8 ? statistics->due_ns + length_ns
                                                                                   : now_ns() + length_ns;
    while (now_ns() < statistics->due_ns && !statistics->options.should_stop())
        monitor_wait(statistics->monitor, statistics->due_ns);
}

const struct interval *statistics_next(struct statistics *statistics, sk_error *error)
{
    struct interval *interval = &statistics->interval;
    /* A reload replaces all workers at once, and the interval starts again with the new ones. */
    for (wait_for_interval(statistics); monitor_next(statistics->monitor, interval, error) < 0;
         wait_for_interval(statistics))
        if (!statistics->workers.count || read_target_again(statistics, error) <= 0 ||
            monitor_next(statistics->monitor, interval, error) < 0)
            return NULL;
    struct vigil *vigil = &statistics->vigil;
    const struct patience patience = patience_from_now(statistics);
    const bool running = vigil_advance(vigil, &patience, NULL) == 0;
    if (running && vigil->metrics_trouble.status != SK_OK)
        (void)array_add(&interval->remarks, pool_string(&interval->strings, vigil->metrics_trouble.message));
    if ((running && vigil_export(vigil, error) < 0) ||
        ((interval->threads_changed || !running) && read_target_again(statistics, error) < 0))
        return NULL;
    add_loads(statistics);
    return interval;
}
