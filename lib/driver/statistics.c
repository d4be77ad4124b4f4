#include "driver/statistics.h"

#include "base/clock.h"
#include "base/number.h"
#include "metrics/endpoint.h"

struct statistics {
    const sk_targets *targets;
    struct statistics_options options;
    sk_target *target; /* read again when its threads change, since a program names them some time after it starts */
    id_array tids;
    struct monitor *monitor;
    struct endpoint *endpoint;
    struct readings before, after;
    struct pool group_names;
    uint64_t due_ns;
    struct interval interval;
    sk_error metrics_trouble;
};

static int choose_threads(struct statistics *statistics, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
    const sk_target *target = statistics->target;
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if (options->shards && !(shards = target_parse_shards(target, options->shards, error)))
        return -1;
    statistics->tids.count = 0;
    array_each (thread, &target->threads) {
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

static void scrape(struct statistics *statistics)
{
    /* After a scrape that failed, the load is reckoned from the last one that did not. */
    if (statistics->after.outcome == SCRAPE_READ) {
        const struct readings oldest = statistics->before;
        statistics->before = statistics->after;
        statistics->after = oldest;
    }
    /* It must end within the interval. */
    const uint64_t patience_ns = ns_of(fmin(statistics->options.seconds * 0.8, 1.5));
    const struct http_limits limits = { .silence_ns = patience_ns, .deadline_ns = now_ns() + patience_ns + NS_PER_MS };
    if (statistics->endpoint)
        endpoint_read(statistics->endpoint, &limits, &statistics->group_names, &statistics->after,
                      &statistics->metrics_trouble);
}

static int start(struct statistics *statistics, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
    const sk_targets *targets = statistics->targets;
    if (!targets->host->live)
        return fail(error, SK_BAD_INPUT, "a saved tree has no running process to measure; drop --sysroot");
    const sk_target *target = statistics->target =
        target_read(targets->host, targets->catalog, targets->found.items[0]->pid, true, error);
    if (!target || choose_threads(statistics, error) < 0)
        return -1;
    if (!options->monitor.launched &&
        endpoint_find(target, options->metrics, &statistics->endpoint, &statistics->metrics_trouble) < 0 &&
        statistics->metrics_trouble.status == SK_BAD_INPUT)
        return fail(error, SK_BAD_INPUT, "%s", statistics->metrics_trouble.message);
    struct monitor_options monitor = options->monitor;
    monitor.pid = target->pid;
    if (options->tid || options->shards || (target->runtime && !options->all_threads && !monitor.children))
        monitor.tids = &statistics->tids;
    scrape(statistics);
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
    endpoint_free(statistics->endpoint);
    target_free(statistics->target);
    array_free(&statistics->tids);
    array_free(&statistics->before.values);
    array_free(&statistics->after.values);
    pool_free(&statistics->group_names);
    free(statistics);
}

const struct counter_list *statistics_counters(const struct statistics *statistics)
{
    return monitor_counters(statistics->monitor);
}

static void read_target_again(struct statistics *statistics)
{
    const sk_targets *targets = statistics->targets;
    sk_target *target = target_read(targets->host, targets->catalog, statistics->target->pid, true, NULL);
    if (!target || target->start_ticks != statistics->target->start_ticks) {
        target_free(target);
        return;
    }
    target_free(statistics->target);
    statistics->target = target;
    choose_threads(statistics, NULL);
    if (!statistics->endpoint && target->runtime)
        endpoint_find(target, statistics->options.metrics, &statistics->endpoint, &statistics->metrics_trouble);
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
    scoped(map_free) struct map shard_by_tid = { 0 };
    array_each (thread, &statistics->target->threads)
        if (thread->role == ROLE_SHARD)
            map_put(&shard_by_tid, (uint64_t)thread->tid, (size_t)thread->shard);
    array_each (row, &statistics->interval.rows) {
        row->shard = (int32_t)map_get(&shard_by_tid, (uint64_t)row->tid);
        row->utilization = clamp(readings_get(&statistics->after, row->shard, METRIC_UTILIZATION, ""), 0, 100);
        row->load = readings_share(&statistics->before, &statistics->after, row->shard, METRIC_BUSY, "");
    }
    array_sort(&statistics->interval.rows, shards_first);
}

const struct interval *statistics_next(struct statistics *statistics, sk_error *error)
{
    struct interval *interval = &statistics->interval;
    const uint64_t length_ns = ns_of(statistics->options.seconds);
    /* After a stop or a slow reader, catching up would make a burst of meaningless short intervals. */
    statistics->due_ns = statistics->due_ns + length_ns > now_ns() + length_ns / 8 ? statistics->due_ns + length_ns
                                                                                   : now_ns() + length_ns;
    while (now_ns() < statistics->due_ns && !statistics->options.should_stop())
        monitor_wait(statistics->monitor, statistics->due_ns);
    if (monitor_next(statistics->monitor, interval, error) < 0)
        return NULL;
    if (interval->threads_changed)
        read_target_again(statistics);
    scrape(statistics);
    add_loads(statistics);
    if (statistics->metrics_trouble.status != SK_OK && target_is_running(statistics->target))
        (void)array_add(&interval->remarks, pool_string(&interval->strings, statistics->metrics_trouble.message));
    statistics->metrics_trouble.status = SK_OK;
    return interval;
}
