#include "rules/report.h"

#include "base/number.h"

static struct runtime *copy_runtime(const struct runtime *runtime, sk_error *error)
{
    scoped(runtime_free_scoped) struct runtime *copy = runtime_new(runtime->name, error);
    return copy && runtime_inherit(copy, runtime, error) == 0 ? take(copy) : NULL;
}

static double busy_samples(const struct shard_ledger *shard)
{
    return (double)shard->samples * (100 - or_zero(shard->time[STATE_POLLING]));
}

/* Without any load to go by, the shard with the most samples outside polling. */
static const struct shard_ledger *choose_hottest(const struct ledger *ledger)
{
    const struct shard_ledger *hottest = ledger_hottest(ledger, true);
    if (hottest || window_is_timed(ledger->window))
        return hottest;
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled && (!hottest || busy_samples(shard) > busy_samples(hottest)))
            hottest = shard;
    return hottest;
}

/* Loads this close differ by chance, and then the shard in the gravest trouble is the one to show. */
static const struct shard_ledger *break_tie(const struct ledger *ledger, const struct shard_ledger *hottest,
                                            double threshold)
{
    const double tie_points = 3;
    scoped(findings_free) struct findings findings = { 0 };
    if (judge_profile(ledger, threshold, &findings, NULL) == 0)
        array_each (finding, &findings.list)
            array_each (shard, &ledger->shards)
                if (finding->severity == SK_CRITICAL && finding->tid == shard->thread->tid && shard->thread->profiled &&
                    shard->most_load >= hottest->foreground_load - tie_points)
                    return shard;
    return hottest;
}

static int keep_only_hottest(sk_report *report, sk_error *error)
{
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(report->window, report->runtime, error);
    if (!ledger)
        return -1;
    const struct shard_ledger *hottest = choose_hottest(ledger);
    if (!hottest)
        return 0;
    const struct shard_ledger *chosen = break_tie(ledger, hottest, report->options.threshold);
    bool doubt = false;
    array_each (shard, &ledger->shards)
        doubt |= may_be_hotter(shard, hottest);
    array_each (shard, &ledger->shards)
        report->window->threads.items[shard->thread - report->window->threads.items].profiled =
            doubt ? may_be_hotter(shard, hottest) : shard == chosen;
    return 0;
}

static int build(sk_report *report, const struct trace *trace, const struct report_options *options, sk_error *error)
{
    if (!(report->options.threshold > 0 && report->options.threshold <= 100))
        return fail(error, SK_BAD_INPUT, THRESHOLD_FAULT);
    if (options->runtime && !(report->runtime = copy_runtime(options->runtime, error)))
        return -1;
    const struct window_options view = { .range = options->range,
                                         .pools = report->runtime ? &report->runtime->pool_threads : NULL };
    if (!(report->window = window_open(trace, &view, error)))
        return -1;
    array_each (thread, &report->window->threads)
        if (options->shards)
            thread->profiled = thread->role == ROLE_SHARD && cpus_has(options->shards, thread->shard);
    if ((options->flags & SK_PROFILE_HOTTEST) && keep_only_hottest(report, error) < 0)
        return -1;
    report->ledger = ledger_build(report->window, report->runtime, error);
    return report->ledger ? judge_profile(report->ledger, report->options.threshold, &report->findings, error) : -1;
}

sk_report *report_build(const struct trace *trace, const struct report_options *options, sk_error *error)
{
    scoped(report_free_scoped) sk_report *report = allocated(calloc(1, sizeof *report), error);
    if (!report)
        return NULL;
    report->options.flags = options->flags;
    report->options.threshold = options->threshold != 0 ? options->threshold : DEFAULT_PEGGED_PERCENT;
    report->shown_states = options->flags & SK_PROFILE_POLLING ? ALL_STATES : ALL_STATES & ~(1U << STATE_POLLING);
    return build(report, trace, options, error) < 0 ? NULL : take(report);
}

sk_report *report_adopt(struct trace *trace, const struct report_options *options, sk_error *error)
{
    sk_report *report = trace ? report_build(trace, options, error) : NULL;
    if (report)
        report->own_trace = trace;
    else
        trace_free(trace);
    return report;
}

void report_free(sk_report *report)
{
    if (!report)
        return;
    findings_free(&report->findings);
    ledger_free(report->ledger);
    window_free(report->window);
    runtime_free(report->runtime);
    trace_free(report->own_trace);
    free(report);
}
