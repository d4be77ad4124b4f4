#include "session/statistics.h"

#include "base/number.h"
#include "output/textfile.h"
#include "rules/report.h"

static int check_choice(const sk_target *target, const struct statistics_options *options, sk_error *error)
{
    bool has_tid = !options->threads.tid;
    array_each (thread, &target->threads)
        has_tid |= thread->tid == options->threads.tid;
    if (!has_tid)
        return fail(error, SK_NOT_FOUND, "%s (pid %d) has no thread %d; --threads lists them", target->name,
                    target->pid, options->threads.tid);
    if (options->textfile && textfile_check(options->textfile, error) < 0)
        return -1;
    /* What we launch is no reactor yet. */
    if (options->threads.launched)
        return 0;
    if (options->io && !runtime_has_metric(target->runtime, IO_OPERATIONS->name))
        return fail(error, SK_BAD_INPUT,
                    "no counters of disk I/O are known for %s; use --files or iostat, or name them in a description",
                    target->name);
    if (options->io && options->profile.metrics && equal(options->profile.metrics, "none"))
        return fail(error, SK_BAD_INPUT, "--io reads the application's metrics; drop --metrics none");
    return options->textfile ? target_check_reactor(target, error) : 0;
}

static int parse_counters(const char *names, struct counter_list *list, sk_error *error)
{
    scoped_free char *copy = allocated(strdup(names), error);
    for (char *rest = copy; rest;) {
        const char *name = trim(strsep(&rest, ","));
        size_t i = 0;
        while (i < list->count && !equal(list->names[i], name))
            i++;
        if (i == COUNTER_LIMIT)
            return fail(error, SK_BAD_INPUT, "there are over %d counters; name fewer", COUNTER_LIMIT);
        snprintf(list->names[i], sizeof list->names[i], "%s", name);
        list->count = most_of(list->count, i + 1);
    }
    return copy ? 0 : -1;
}

static void add_choices(struct settings *settings, const sk_target *target, const struct statistics_options *options)
{
    struct process_tree_settings *tree = &settings->process_tree;
    *tree = options->threads;
    tree->only_chosen =
        tree->tid || options->profile.shards || (target->runtime && !tree->all_threads && !tree->children);
    tree->with_shards = options->textfile;
    /* Events miss what a thread does before they are attached to it. */
    tree->finds_early = options->files || options->counters;
    settings->files.expected_births = tree->children ? 7 : 0;
    settings->sources |= (options->files ? WITH(FILES) : 0) | (options->counters ? WITH(EVENT_COUNTERS) : 0);
    if (options->textfile)
        settings->sources |= WITH(CGROUP) | WITH(SOCKETS) | WITH(DISKS) | WITH(ORIGIN) | WITH(OWN_COST);
    settings->metrics.load_only = !options->textfile && !options->io;
    /* A scrape must end within the interval. */
    settings->metrics.limit_ns = least_of(ns_of(options->seconds * 0.8), SCRAPE_SILENCE_NS);
}

int statistics_open(struct statistics *statistics, const sk_target *target, const struct statistics_options *options,
                    sk_error *error)
{
    struct plan *plan = &statistics->plan;
    const struct plan_extras extras = { .budget = options->budget, .verbose = options->verbose };
    statistics->options = *options;
    statistics->session.plan = plan;
    if (check_choice(target, options, error) < 0 ||
        plan_make(plan, FOR_SHARDSTAT, target, &options->profile, &extras, error) < 0 ||
        (options->counters && parse_counters(options->counters, &plan->settings.event_counters, error) < 0))
        return -1;
    add_choices(&plan->settings, target, options);
    plan->options.metrics = options->threads.launched ? NULL : options->profile.metrics;
    process_read_stat(target->host, target->pid, &statistics->stat);
    return session_open(&statistics->session, target, error);
}

void statistics_close(struct statistics *statistics)
{
    interval_free(&statistics->interval);
    session_close(&statistics->session);
    plan_free(&statistics->plan);
}

/* A program names its threads some time after it starts them, and a reload replaces its workers. */
static bool may_have_changed(struct statistics *statistics)
{
    const sk_target *target = statistics->session.run.target;
    const struct task_stat before = statistics->stat;
    struct task_stat worker;
    bool changed = statistics->interval.threads_changed ||
                   !process_read_stat(target->host, target->pid, &statistics->stat) ||
                   statistics->stat.threads != before.threads || statistics->stat.stack_start != before.stack_start;
    row_each (row, target)
        changed = changed || (row->pid != target->pid && !process_read_stat(target->host, row->pid, &worker));
    return changed;
}

static int write_textfile(const struct statistics *statistics, sk_error *error)
{
    const struct run *run = &statistics->session.run;
    /* A shard that is gone would seem to have slept. */
    array_each (thread, &run->trace->threads)
        if (thread->role == ROLE_SHARD && thread->has_exited)
            return 0;
    scoped(sk_report_free_scoped) sk_report *report =
        report_build(run->trace, &(struct report_options){ .runtime = run->rules }, error);
    if (!report)
        return -1;
    ledger_split_unsampled(report->ledger);
    return textfile_write(statistics->options.textfile, report->ledger, &report->findings, NULL, error);
}

static int read_interval(struct statistics *statistics, sk_error *error)
{
    const struct run *run = &statistics->session.run;
    const struct settings *settings = &statistics->plan.settings;
    const struct interval_options options = { .runtime = run->target->runtime,
                                              .counters = &settings->event_counters,
                                              .with_exited = !settings->process_tree.only_chosen,
                                              .is_exact = settings->process_tree.launched };
    struct interval *interval = &statistics->interval;
    scoped(window_free_scoped) struct window *window = window_open(run->trace, &(struct window_options){ 0 }, error);
    if (!window || !interval_build(window, &options, interval))
        return fail_memory(error);
    if (!interval->processes || !interval->rows.count)
        return fail(error, SK_NOT_FOUND, "%s has exited", interval->processes ? "the thread" : "the process");
    if (settings->process_tree.finds_early && !array_last(&interval->rows)->tid)
        trace_remark(
            run->trace,
            "calls and events are counted from up to 50 ms after a thread starts, so those of brief ones are missed");
    return statistics->options.textfile && run->reactor ? write_textfile(statistics, error) : 0;
}

const struct interval *statistics_next(struct statistics *statistics, sk_error *error)
{
    struct session *session = &statistics->session;
    if (session_run(session, statistics->options.seconds, error) < 0 ||
        session_follow(session, may_have_changed(statistics), error) < 0)
        return NULL;
    if (session->run.reactor)
        statistics->plan.options.metrics = statistics->options.profile.metrics;
    return session_end(session, 0, error) < 0 || read_interval(statistics, error) < 0 ? NULL : &statistics->interval;
}
