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

/* A shard that is stuck comes first, then one that stalls or bursts. NULL when there is neither. */
static const struct shard_ledger *choose_troubled(const struct ledger *ledger, struct thresholds thresholds,
                                                  hwloc_const_bitmap_t shards)
{
    scoped(findings_free) struct findings findings = { 0 };
    const struct shard_ledger *chosen = NULL;
    if (judge_profile(ledger, thresholds, &findings, NULL) < 0)
        return NULL;
    array_each (finding, &findings.list) {
        const struct shard_ledger *shard = finding->row;
        if (!shard || finding->severity < SK_WARNING || (shards && !cpus_has(shards, shard->thread->shard)))
            continue;
        if (finding->severity == SK_CRITICAL)
            return shard;
        const enum course course = finding->traits.course;
        const bool holds_up = course == COURSE_STALLS || course == COURSE_BURSTS || finding->section ||
                              (course == COURSE_EPISODES && shard->stalls.count);
        if (holds_up && (!chosen || shard->loop_delay.p99_ms > chosen->loop_delay.p99_ms))
            chosen = shard;
    }
    return chosen;
}

static struct thresholds thresholds_of(const sk_report *report, bool counters_only)
{
    return (struct thresholds){ report->options.threshold, report->options.latency_ms, counters_only };
}

static int keep_only_hottest(sk_report *report, hwloc_const_bitmap_t shards, sk_error *error)
{
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(report->window, report->runtime, NULL, error);
    if (!ledger)
        return -1;
    const struct shard_ledger *troubled = choose_troubled(ledger, thresholds_of(report, false), shards);
    const struct shard_ledger *hottest = choose_hottest(ledger);
    const struct shard_ledger *chosen = troubled ? troubled : hottest;
    if (!chosen)
        return 0;
    bool doubt = false;
    array_each (shard, &ledger->shards)
        doubt |= !troubled && may_be_hotter(shard, hottest);
    array_each (shard, &ledger->shards)
        report->window->threads.items[shard->thread - report->window->threads.items].profiled =
            doubt ? may_be_hotter(shard, hottest) : shard == chosen;
    return 0;
}

static int build(sk_report *report, const struct trace *trace, const struct report_options *options, sk_error *error)
{
    if (!(report->options.threshold > 0 && report->options.threshold <= 100))
        return fail(error, SK_BAD_INPUT, THRESHOLD_FAULT);
    if (!(report->options.latency_ms > 0))
        return fail(error, SK_BAD_INPUT, LATENCY_FAULT);
    if (options->runtime && !(report->runtime = copy_runtime(options->runtime, error)))
        return -1;
    const struct window_options view = { .range = options->range,
                                         .pools = report->runtime ? &report->runtime->pool_threads : NULL };
    if (!(report->window = window_open(trace, &view, error)))
        return -1;
    array_each (thread, &report->window->threads)
        if (options->shards)
            thread->profiled = thread->role == ROLE_SHARD && cpus_has(options->shards, thread->shard);
    if ((options->flags & SK_PROFILE_HOTTEST) && keep_only_hottest(report, options->shards, error) < 0)
        return -1;
    report->ledger = ledger_build(report->window, report->runtime, options->cache, error);
    if (!report->ledger)
        return -1;
    if (!options->is_unattended && !ledger_list_functions(report->ledger))
        return fail_memory(error);
    return judge_profile(report->ledger, thresholds_of(report, options->is_unattended && !trace->frequency_hz),
                         &report->findings, error);
}

sk_report *report_build(const struct trace *trace, const struct report_options *options, sk_error *error)
{
    scoped(sk_report_free_scoped) sk_report *report = allocated(calloc(1, sizeof *report), error);
    if (!report)
        return NULL;
    report->options.flags = options->flags;
    report->options.threshold = options->threshold != 0 ? options->threshold : DEFAULT_PEGGED_PERCENT;
    report->options.latency_ms = options->latency_ms != 0 ? options->latency_ms : DEFAULT_LATENCY_MS;
    report->shown_states = options->flags & SK_PROFILE_POLLING ? ALL_STATES : ALL_STATES & ~(1U << STATE_POLLING);
    return build(report, trace, options, error) < 0 ? NULL : take(report);
}

void sk_report_free(sk_report *report)
{
    if (!report)
        return;
    findings_free(&report->findings);
    ledger_free(report->ledger);
    window_free(report->window);
    runtime_free(report->runtime);
    free(report);
}
