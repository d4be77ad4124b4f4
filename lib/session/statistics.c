#include "session/statistics.h"

#include "analysis/ledger.h"
#include "base/clock.h"
#include "base/number.h"
#include "output/textfile.h"
#include "session/report.h"

struct statistics {
    struct statistics_options options;
    struct plan plan;
    struct session session;
    id_array tids, workers;
    struct monitor *monitor;
    struct interval interval;
    io_array io;
};

static int choose_threads(struct statistics *statistics, const sk_target *target, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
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

static int should_stop(void *context, double elapsed_seconds, double total_seconds)
{
    (void)elapsed_seconds, (void)total_seconds;
    const struct statistics *statistics = context;
    return statistics->options.should_stop();
}

static void wait_in_monitor(void *context, uint64_t deadline_ns)
{
    const struct statistics *statistics = context;
    monitor_wait(statistics->monitor, deadline_ns);
}

static int check_io(const sk_target *target, const struct statistics_options *options, sk_error *error)
{
    if (!runtime_has_metric(target->runtime, IO_OPERATIONS->name))
        return fail(error, SK_BAD_INPUT,
                    "no counters of disk I/O are known for %s; use --files or iostat, or name them in a description",
                    target->name);
    return options->access.choice && equal(options->access.choice, "none")
               ? fail(error, SK_BAD_INPUT, "--io reads the application's metrics; drop --metrics none")
               : 0;
}

static int start(struct statistics *statistics, const sk_target *target, sk_error *error)
{
    const struct statistics_options *options = &statistics->options;
    struct plan *plan = &statistics->plan;
    if (!target->host->live)
        return fail(error, SK_BAD_INPUT, "a saved tree has no running process to measure; drop --sysroot");
    /* What we launch is no reactor yet. */
    const bool early = options->monitor.launched;
    if (choose_threads(statistics, target, error) < 0 ||
        (options->io && !early && check_io(target, options, error) < 0) ||
        (options->textfile &&
         ((!early && target_check_reactor(target, error) < 0) || textfile_check(options->textfile, error) < 0)) ||
        plan_make(plan, target,
                  &(sk_profile_options){ .shards = options->shards, .progress = should_stop, .context = statistics },
                  NULL, error) < 0)
        return -1;
    plan->access = early ? (struct access){ 0 } : options->access;
    plan->take_samples = false;
    plan->sliding = plan->counters_only = true;
    plan->metrics_only = !options->textfile;
    plan->load_only = !options->textfile && !options->io;
    /* A scrape must end within the interval. */
    plan->scrape_limit_ns = least_of(ns_of(options->seconds * 0.8), SCRAPE_SILENCE_NS);
    statistics->session = (struct session){ .plan = plan, .wait = wait_in_monitor, .context = statistics };
    if (session_open(&statistics->session, target, error) < 0)
        return -1;
    struct monitor_options monitor = options->monitor;
    monitor.pid = target->pid;
    monitor.workers = &statistics->workers;
    if (options->tid || options->shards || (target->runtime && !options->all_threads && !monitor.children))
        monitor.tids = &statistics->tids;
    statistics->monitor = monitor_new(target->host, &monitor, error);
    statistics->session.run.due_ns = now_ns();
    return statistics->monitor ? 0 : -1;
}

struct statistics *statistics_start(const sk_targets *targets, const struct statistics_options *options,
                                    sk_error *error)
{
    scoped(statistics_free_scoped) struct statistics *statistics = allocated(calloc(1, sizeof *statistics), error);
    if (!statistics)
        return NULL;
    statistics->options = *options;
    return start(statistics, targets->found.items[0], error) < 0 ? NULL : take(statistics);
}

void statistics_free(struct statistics *statistics)
{
    if (!statistics)
        return;
    interval_free(&statistics->interval);
    monitor_free(statistics->monitor);
    session_close(&statistics->session);
    plan_free(&statistics->plan);
    array_free(&statistics->io);
    array_free(&statistics->tids);
    array_free(&statistics->workers);
    free(statistics);
}

const struct counter_list *statistics_counters(const struct statistics *statistics)
{
    return monitor_counters(statistics->monitor);
}

const io_array *statistics_io(const struct statistics *statistics)
{
    return &statistics->io;
}

/* A program names its threads some time after it starts. Returns 1 if its rows have changed. */
static int follow(struct statistics *statistics, bool suspected, sk_error *error)
{
    struct session *session = &statistics->session;
    const int followed = session_follow(session, suspected || !target_is_running(session->run.target), error);
    if (followed > 0)
        choose_threads(statistics, session->run.target, NULL);
    if (session->run.reactor)
        statistics->plan.access = statistics->options.access;
    return followed;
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

static int add_loads(struct statistics *statistics, sk_error *error)
{
    const struct run *run = &statistics->session.run;
    scoped(window_free_scoped) struct window *window = window_open(run->trace, &(struct window_options){ 0 }, error);
    if (!window)
        return -1;
    const struct runtime *runtime = run->target->runtime;
    bool sleeps = runtime_polls(runtime, POLLING_NEVER);
    scoped(map_free) struct map shard_by_tid = { 0 };
    array_each (thread, &run->target->threads)
        if (thread->role == ROLE_SHARD)
            map_put(&shard_by_tid, (uint64_t)thread->tid, (size_t)thread->shard);
    array_each (row, &statistics->interval.rows) {
        row->shard = (int32_t)map_get(&shard_by_tid, (uint64_t)row->tid);
        row->utilization = window_last_scrape(window) == SCRAPE_READ ? gauge_load(window, row->shard) : (double)NAN;
        row->load = counter_load(window, runtime, row->shard, row->columns[COLUMN_SLEEPING]);
        sleeps |= row->shard >= 0 && runtime_polls(runtime, POLLING_OPTIONAL) &&
                  row->columns[COLUMN_SLEEPING] > SLEEPER_PERCENT;
    }
    array_each (row, &statistics->interval.rows)
        if (sleeps && row->shard >= 0 && isnan(row->load))
            row->load = 100 - row->columns[COLUMN_SLEEPING];
    array_sort(&statistics->interval.rows, shards_first);
    statistics->interval.scraped = window_last_scrape(window) == SCRAPE_READ;
    statistics->io.count = 0;
    array_each (row, &statistics->interval.rows)
        if (statistics->options.io && row->shard >= 0 && !io_list(window, runtime, row->shard, &statistics->io))
            return fail_memory(error);
    return 0;
}

const struct interval *statistics_next(struct statistics *statistics, sk_error *error)
{
    struct interval *interval = &statistics->interval;
    struct session *session = &statistics->session;
    for (;;) {
        if (session_run(session, statistics->options.seconds, error) < 0)
            return NULL;
        if (monitor_next(statistics->monitor, interval, error) == 0)
            break;
        /* A reload replaces all workers at once, and the interval starts again with the new ones. */
        if (!statistics->workers.count || follow(statistics, true, error) <= 0 ||
            monitor_next(statistics->monitor, interval, error) < 0)
            return NULL;
    }
    if (session_end(session, error) < 0)
        return NULL;
    const struct run *run = &session->run;
    array_each (remark, &run->trace->remarks)
        if (run->reactor)
            (void)array_add(&interval->remarks, pool_string(&interval->strings, *remark));
    const char *textfile = run->reactor && !run->gone ? statistics->options.textfile : NULL;
    if ((textfile && session_export(session, textfile, error) < 0) ||
        follow(statistics, interval->threads_changed, error) < 0)
        return NULL;
    return add_loads(statistics, error) < 0 ? NULL : interval;
}
