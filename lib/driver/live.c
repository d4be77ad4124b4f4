/* Profiling a live target: survey, choose, observe. */
#include "driver/report.h"

#include "base/clock.h"
#include "base/number.h"
#include "driver/observe.h"
#include "driver/sampling.h"

/* In search of the hottest shard, this many are profiled and the whole window decides among them. A short survey
 * alone would miss a shard that stalls once in a while, and with no more shards than this it is not needed. */
#define CANDIDATES 4
#define SURVEY_SECONDS 1.0

/* A command that ends sooner with no sample has hardly run. */
#define SHORTEST_RECORDING_SECONDS 0.5

static int hottest_first(const void *left, const void *right)
{
    const struct shard_ledger *a = left;
    const struct shard_ledger *b = right;
    /* The gauge remembers the last few seconds, which the survey did not see. */
    return COMPARE(fmax(or_zero(b->most_load), or_zero(b->utilization) / 2),
                   fmax(or_zero(a->most_load), or_zero(a->utilization) / 2));
}

static struct observation *survey(const sk_target *target, const struct plan *plan, struct endpoint **endpoint,
                                  sk_error *error)
{
    struct plan brief = *plan;
    brief.options.seconds = fmin(SURVEY_SECONDS, plan->options.seconds);
    brief.options.frequency_hz = SURVEY_FREQUENCY_HZ;
    brief.rate_chosen = false;
    brief.load_only = true;
    struct observer observer = { 0 };
    struct observation *observation = observe(target, &brief, &observer, error);
    *endpoint = observer.endpoint;
    return observation;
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
    /* Without names, the idlest shard shows what polling looks like. */
    else if (ledger->method > METHOD_RULES && !runtime_polls(target->runtime, POLLING_COUNTERS) &&
             (plan->surveyed = hwloc_bitmap_alloc()))
        hwloc_bitmap_set(plan->surveyed, (unsigned)array_last(&ledger->shards)->thread->shard);
    hwloc_bitmap_free(plan->profiled);
    plan->profiled = take(candidates);
    return 0;
}

static void remark_on_missed_shard(struct observation *observation, const struct runtime *runtime,
                                   hwloc_const_bitmap_t considered)
{
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(observation, runtime, NULL);
    if (!ledger)
        return;
    const struct shard_ledger *chosen = ledger_hottest(ledger, true);
    const struct shard_ledger *hottest = ledger_hottest(ledger, false);
    const double noticeable_points = 5;
    if (chosen && cpus_has(considered, hottest->thread->shard) && hottest->load > chosen->load + noticeable_points)
        observation_remark(observation, "shard %d became hotter after the survey; profile it with -s %d",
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

static struct observation *survey_and_observe(const sk_target *target, struct plan *plan, struct observer *observer,
                                              sk_error *error)
{
    const struct plan_extras *extras = &plan->extras;
    if (!plan->take_samples || !(plan->options.flags & SK_PROFILE_HOTTEST) || !plan->profiled ||
        hwloc_bitmap_weight(plan->profiled) <= CANDIDATES || extras->is_paused || extras->event)
        return observe(target, plan, observer, error);
    scoped_cpus hwloc_bitmap_t considered = hwloc_bitmap_dup(plan->profiled);
    scoped(observation_free_scoped) struct observation *surveyed = survey(target, plan, &observer->endpoint, error);
    if (!surveyed || narrow_to_candidates(surveyed, target, plan, error) < 0)
        return NULL;
    /* If the run ends in the survey or just after it, the survey is what there is. */
    struct observation *observation = surveyed->cut_short ? NULL : observe(target, plan, observer, error);
    if (observation && considered)
        remark_on_missed_shard(observation, target->rules, considered);
    return observation ? observation : take(surveyed);
}

static bool ended_unseen(const struct observation *observation)
{
    array_each (thread, &observation->threads)
        if (thread->sampled_ns)
            return false;
    return observation->whole_tree && !observation->counts_only &&
           observation->end_ns - observation->start_ns < ns_of(SHORTEST_RECORDING_SECONDS);
}

static void observer_free(struct observer *observer)
{
    array_each (recorder, &observer->recorders)
        recorder_close(*recorder);
    array_free(&observer->recorders);
    endpoint_free(observer->endpoint);
}

static int open_recorders(struct observer *observer, const struct plan *plan, sk_error *error)
{
    const struct plan_extras *extras = &plan->extras;
    if (!array_reserve(&observer->recorders, extras->recordings.count))
        return fail_memory(error);
    array_each (path, &extras->recordings) {
        struct recorder *recorder =
            recorder_open(*path, extras->made_by ? extras->made_by : "shardprof", &plan->options, error);
        if (!recorder)
            return -1;
        observer->recorders.items[observer->recorders.count++] = recorder;
    }
    return 0;
}

static sk_report *measure(const sk_target *target, struct plan *plan, sk_error *error)
{
    scoped(observer_free) struct observer observer = { .rules = target->rules };
    if (open_recorders(&observer, plan, error) < 0)
        return NULL;
    struct observation *observation = survey_and_observe(target, plan, &observer, error);
    bool sampled = observation && (observation->stack_bytes || observation->after.outcome == SCRAPE_READ);
    if (sampled && observer.recorders.count && ended_unseen(observation)) {
        observation_remark(observation, "the command ended before its first sample, so nothing is recorded");
        sampled = false;
    }
    /* The last part is of the observation as it was taken; a replay draws the same conclusions from it again. */
    sampled = sampled && observer.recording_fault.status == SK_OK;
    for (size_t i = 0; sampled && i < observer.recorders.count; i++)
        recorder_write(observer.recorders.items[i], observation, observer.rules, true, &observer.recording_fault);
    scoped(report_free_scoped) sk_report *report = report_build(observation, observer.rules, &plan->options, error);
    if (!report || (!learnt_anything(report) && explain_nothing(report->observation, error) < 0))
        return NULL;
    report->recording_fault = observer.recording_fault;
    return take(report);
}

sk_report *report_profile(const sk_target *target, const sk_profile_options *options, const struct plan_extras *extras,
                          sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    return plan_make(&plan, target, options, extras, error) < 0 ? NULL : measure(target, &plan, error);
}

sk_report *report_load(const sk_target *target, const sk_profile_options *options, const struct plan_extras *extras,
                       sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    if (plan_make(&plan, target, options, extras, error) < 0)
        return NULL;
    plan.take_samples = false;
    return measure(target, &plan, error);
}

struct repetition {
    const sk_target *target;
    const struct plan *plan;
    bool (*show)(void *context, sk_report *report);
    void *context;
    sk_error fault;
};

static bool show_window(void *context, struct observation *observation)
{
    struct repetition *repetition = context;
    scoped_array ARRAY(struct observed_thread) threads = { 0 };
    array_each (thread, &observation->threads)
        if (!array_add(&threads, *thread))
            return fail_memory(&repetition->fault) == 0;
    observation->borrowed = true;
    scoped(report_free_scoped) sk_report *report =
        report_build(observation, repetition->target->rules, &repetition->plan->options, &repetition->fault);
    const bool more = report && (learnt_anything(report) || explain_nothing(observation, &repetition->fault) == 0) &&
                      repetition->show(repetition->context, report);
    report_free(take(report));
    observation->borrowed = false;
    /* The next window may have another hottest shard, and other pools. */
    observation_keep_threads(observation, threads.count);
    for (size_t i = 0; i < threads.count; i++)
        observation->threads.items[i] = threads.items[i];
    return more;
}

int report_repeatedly(const sk_target *target, const sk_profile_options *options, const struct plan_extras *extras,
                      bool (*show)(void *context, sk_report *report), void *context, sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    if (plan_make(&plan, target, options, extras, error) < 0)
        return -1;
    struct repetition repetition = { .target = target, .plan = &plan, .show = show, .context = context };
    scoped(observer_free) struct observer observer = { .on_window = show_window, .context = &repetition };
    scoped(observation_free_scoped) struct observation *observation = observe(target, &plan, &observer, error);
    if (repetition.fault.status != SK_OK)
        return fail(error, repetition.fault.status, "%s", repetition.fault.message);
    return observation ? 0 : -1;
}
