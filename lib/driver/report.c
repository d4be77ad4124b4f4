#include "driver/report.h"

#include "base/number.h"

static struct runtime *copy_runtime(const struct runtime *runtime, sk_error *error)
{
    scoped(runtime_free_scoped) struct runtime *copy = allocated(calloc(1, sizeof *copy), error);
    if (!copy)
        return NULL;
    copy->main_shard = -1;
    copy->name = pool_string(&copy->strings, runtime->name);
    return runtime_inherit(copy, runtime, error) < 0 ? NULL : take(copy);
}

static double busy_samples(const struct shard_ledger *shard)
{
    return (double)shard->samples * (100 - or_zero(shard->time[STATE_POLLING]));
}

/* Without any load to go by, the shard with the most samples outside polling. */
static const struct shard_ledger *choose_hottest(const struct ledger *ledger)
{
    const struct shard_ledger *hottest = ledger_hottest(ledger, true);
    if (hottest || observation_is_timed(ledger->observation))
        return hottest;
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled && (!hottest || busy_samples(shard) > busy_samples(hottest)))
            hottest = shard;
    return hottest;
}

static int keep_only_hottest(sk_report *report, sk_error *error)
{
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(report->observation, report->runtime, error);
    if (!ledger)
        return -1;
    const struct shard_ledger *hottest = choose_hottest(ledger);
    if (!hottest) {
        observation_remark(report->observation, "no shard's load could be measured, so none is named the hottest");
        return 0;
    }
    array_each (thread, &report->observation->threads)
        thread->profiled = thread == hottest->thread;
    return 0;
}

static int build(sk_report *report, const struct runtime *runtime, sk_error *error)
{
    if (report->observation->strings.exhausted)
        return fail_memory(error);
    if (runtime && !(report->runtime = copy_runtime(runtime, error)))
        return -1;
    if ((report->options.flags & SK_PROFILE_HOTTEST) && keep_only_hottest(report, error) < 0)
        return -1;
    report->ledger = ledger_build(report->observation, report->runtime, error);
    return report->ledger ? diagnose_profile(report->ledger, report->options.threshold, &report->findings, error) : -1;
}

sk_report *report_build(struct observation *observation, const struct runtime *runtime,
                        const sk_profile_options *options, sk_error *error)
{
    scoped(report_free_scoped) sk_report *report = observation ? allocated(calloc(1, sizeof *report), error) : NULL;
    if (!report) {
        observation_free(observation);
        return NULL;
    }
    report->observation = observation;
    report->options =
        (sk_profile_options){ .flags = options->flags,
                              .threshold = options->threshold != 0 ? options->threshold : DEFAULT_PEGGED_PERCENT };
    return build(report, runtime, error) < 0 ? NULL : take(report);
}

void report_free(sk_report *report)
{
    if (!report)
        return;
    findings_free(&report->findings);
    ledger_free(report->ledger);
    runtime_free(report->runtime);
    observation_free(report->observation);
    free(report);
}
