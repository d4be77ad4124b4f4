/* Profiling a live target: survey, choose, observe. */
#include "driver/report.h"

#include "base/number.h"
#include "driver/observe.h"
#include "driver/sampling.h"

/* In search of the hottest shard, this many are profiled and the whole window decides among them. A short survey
 * alone would miss a shard that stalls once in a while, and with no more shards than this it is not needed. */
#define CANDIDATES 4
#define SURVEY_SECONDS 1.0

static int hottest_first(const void *left, const void *right)
{
    const struct shard_ledger *a = left;
    const struct shard_ledger *b = right;
    /* The gauge remembers the last few seconds, which the survey did not see. */
    return COMPARE(fmax(or_zero(b->most_load), or_zero(b->utilization) / 2),
                   fmax(or_zero(a->most_load), or_zero(a->utilization) / 2));
}

static struct observation *survey(const sk_target *target, const struct plan *plan, sk_error *error)
{
    struct plan brief = *plan;
    brief.options.seconds = fmin(SURVEY_SECONDS, plan->options.seconds);
    brief.options.frequency_hz = SURVEY_FREQUENCY_HZ;
    brief.rate_chosen = false;
    return observe(target, &brief, error);
}

static int narrow_to_candidates(const struct observation *observation, const sk_target *target, struct plan *plan,
                                sk_error *error)
{
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(observation, target->runtime, error);
    scoped_cpus hwloc_bitmap_t candidates = ledger ? allocated(hwloc_bitmap_alloc(), error) : NULL;
    if (!candidates)
        return -1;
    array_sort(&ledger->shards, hottest_first);
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled && hwloc_bitmap_weight(candidates) < CANDIDATES)
            hwloc_bitmap_set(candidates, (unsigned)shard->thread->shard);
    /* Without counters, only samples can tell the others' load. */
    if (observation->after.outcome != SCRAPE_READ)
        plan->surveyed = take(plan->profiled);
    hwloc_bitmap_free(plan->profiled);
    plan->profiled = take(candidates);
    return 0;
}

static void remark_on_missed_shard(sk_report *report, hwloc_const_bitmap_t considered)
{
    const struct shard_ledger *chosen = ledger_hottest(report->ledger, true);
    const struct shard_ledger *hottest = ledger_hottest(report->ledger, false);
    const double noticeable_points = 5;
    if (chosen && cpus_has(considered, hottest->thread->shard) && hottest->load > chosen->load + noticeable_points)
        observation_remark(report->observation, "shard %d became hotter after the survey; profile it with -s %d",
                           hottest->thread->shard, hottest->thread->shard);
}

static bool learnt_anything(const sk_report *report)
{
    array_each (shard, &report->ledger->shards)
        if (!isnan(shard->load) || shard->thread->sampled)
            return true;
    return report->findings.list.count || report->observation->occupants.count;
}

static int explain_nothing(const struct observation *observation, sk_error *error)
{
    scoped_text struct text causes = { 0 };
    array_each (remark, &observation->remarks)
        text_join(&causes, "; also ", "%s", *remark);
    return fail(error, SK_DENIED, "%s",
                causes.length ? text_string(&causes) : "there are neither samples nor metrics; pass --metrics URL");
}

sk_report *report_profile(const sk_target *target, const sk_profile_options *options, bool take_samples,
                          sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    if (plan_make(&plan, target, options, error) < 0)
        return NULL;
    plan.take_samples = take_samples;
    scoped_cpus hwloc_bitmap_t considered = NULL;
    scoped(observation_free_scoped) struct observation *surveyed = NULL;
    if (take_samples && (options->flags & SK_PROFILE_HOTTEST) && plan.profiled &&
        hwloc_bitmap_weight(plan.profiled) > CANDIDATES) {
        considered = hwloc_bitmap_dup(plan.profiled);
        surveyed = survey(target, &plan, error);
        if (!surveyed || narrow_to_candidates(surveyed, target, &plan, error) < 0)
            return NULL;
    }
    /* If the run ends in the survey or just after it, the survey is what there is. */
    struct observation *observation = surveyed && surveyed->cut_short ? NULL : observe(target, &plan, error);
    scoped(report_free_scoped) sk_report *report =
        report_build(observation ? observation : take(surveyed), target->rules, &plan.options, error);
    if (!report || (!learnt_anything(report) && explain_nothing(report->observation, error) < 0))
        return NULL;
    if (considered)
        remark_on_missed_shard(report, considered);
    return take(report);
}
