/* Profiling a live target: survey, choose, observe. */
#include "session/report.h"

#include "analysis/candidates.h"
#include "base/clock.h"
#include "session/session.h"
#include "source/own_cost.h"
#include "source/sampling.h"

#define SURVEY_SECONDS 1.0

/* A command that ends sooner with no sample has hardly run. */
#define SHORTEST_RECORDING_SECONDS 0.5

/* One window. The session stays open. */
static int observe(struct session *session, const sk_target *target, sk_error *error)
{
    return session_open(session, target, error) < 0 || session_run(session, session->plan->options.seconds, error) < 0
               ? -1
               : session_end(session, 0, error);
}

static struct trace *survey(const sk_target *target, struct plan *plan, sk_error *error)
{
    struct plan brief = *plan;
    brief.options.seconds = fmin(SURVEY_SECONDS, plan->options.seconds);
    brief.options.frequency_hz = SURVEY_FREQUENCY_HZ;
    brief.settings = settings_for(FOR_SURVEY, &(sk_profile_options){ 0 }, &plan->extras);
    /* Only the groups tell foreground from background. */
    brief.settings.metrics.load_only = !target->runtime->background_groups.count;
    brief.settings.sources |= brief.settings.metrics.load_only ? 0 : WITH(DISKS);
    scoped(session_close) struct session session = { .plan = &brief };
    const int result = observe(&session, target, error);
    plan->endpoint = brief.endpoint;
    return result < 0 ? NULL : take(session.run.trace);
}

static int narrow_to_candidates(const struct trace *trace, const sk_target *target, struct plan *plan, sk_error *error)
{
    scoped(sk_report_free_scoped) sk_report *report =
        report_build(trace, &(struct report_options){ .runtime = target->runtime }, error);
    struct ledger *ledger = report ? report->ledger : NULL;
    scoped_cpus hwloc_bitmap_t candidates = ledger ? allocated(hwloc_bitmap_alloc(), error) : NULL;
    if (!candidates)
        return -1;
    candidates_choose(ledger, plan->endpoint && target->runtime->background_groups.count, candidates);
    /* Without counters, only samples can tell the others' load. And any shard may turn out to stall. */
    if (window_last_scrape(report->window) != SCRAPE_READ || trace->least_stall_ns)
        plan->surveyed = take(plan->profiled);
    /* Without names, the idlest shard shows what polling looks like. */
    else if (ledger->method > METHOD_RULES && !runtime_polls(target->runtime, POLLING_COUNTERS) &&
             (plan->surveyed = hwloc_bitmap_alloc()))
        hwloc_bitmap_set(plan->surveyed, (unsigned)array_last(&ledger->shards)->thread->shard);
    hwloc_bitmap_free(plan->profiled);
    plan->profiled = take(candidates);
    return 0;
}

static void remark_on_missed_shard(struct trace *trace, const struct runtime *runtime, hwloc_const_bitmap_t considered)
{
    scoped(sk_report_free_scoped) sk_report *report =
        report_build(trace, &(struct report_options){ .runtime = runtime }, NULL);
    if (!report)
        return;
    const struct ledger *ledger = report->ledger;
    const struct shard_ledger *chosen = ledger_hottest(ledger, true);
    const struct shard_ledger *hottest = ledger_hottest(ledger, false);
    const double noticeable_points = 5;
    if (chosen && cpus_has(considered, hottest->thread->shard) &&
        hottest->foreground_load > chosen->foreground_load + noticeable_points)
        trace_remark(trace, "shard %d became hotter after the survey; profile it with -s %d", hottest->thread->shard,
                     hottest->thread->shard);
}

static int check_learnt_anything(const sk_report *report, sk_error *error)
{
    array_each (shard, &report->ledger->shards)
        if (!isnan(shard->load) || shard->thread->sampled)
            return 0;
    if (report->findings.list.count || report->window->events[EVENT_CPU_TASK].count)
        return 0;
    scoped_text struct text causes = { 0 };
    array_each (remark, &report->window->remarks)
        text_join(&causes, "; also ", "%s", *remark);
    return fail(error, SK_DENIED, "%s",
                causes.length ? text_string(&causes) : "there are neither samples nor metrics; pass --metrics URL");
}

/* Returns the session's trace, or the survey's. */
static struct trace *survey_and_observe(struct session *session, const sk_target *target, struct trace **surveyed,
                                        sk_error *error)
{
    struct plan *plan = session->plan;
    if (!(plan->settings.sources & WITH(SAMPLES)) || !(plan->options.flags & SK_PROFILE_HOTTEST) || !plan->profiled ||
        hwloc_bitmap_weight(plan->profiled) <= CANDIDATES || plan->extras.is_paused || plan->extras.event)
        return observe(session, target, error) < 0 ? NULL : session->run.trace;
    scoped_cpus hwloc_bitmap_t considered = hwloc_bitmap_dup(plan->profiled);
    *surveyed = survey(target, plan, error);
    if (!*surveyed || narrow_to_candidates(*surveyed, target, plan, error) < 0)
        return NULL;
    /* If the run ends in the survey or just after it, the survey is what there is. */
    if ((*surveyed)->cut_short || observe(session, target, error) < 0)
        return *surveyed;
    own_cost_add_earlier(session->run.trace, *surveyed);
    trace_free(take(*surveyed));
    if (considered)
        remark_on_missed_shard(session->run.trace, target->rules, considered);
    return session->run.trace;
}

static bool ended_unseen(const struct trace *trace)
{
    return trace->whole_tree && !trace->counts_only && !trace_has_samples(trace) &&
           trace_length_ns(trace) < ns_of(SHORTEST_RECORDING_SECONDS);
}

static int open_recorders(struct session *session, sk_error *error)
{
    const struct plan_extras *extras = &session->plan->extras;
    if (!array_reserve(&session->recorders, extras->recordings.count))
        return fail_memory(error);
    array_each (path, &extras->recordings) {
        const struct recording_head head = { .made_by = "shardprof", .options = &session->plan->options };
        struct recorder *recorder = recorder_open(*path, &head, error);
        if (!recorder)
            return -1;
        session->recorders.items[session->recorders.count++] = recorder;
    }
    return 0;
}

/* Whether the recordings are to get their last part. */
static bool check_recordings(const struct session *session, struct trace *trace)
{
    if (!session->recorders.count || session->recording_fault.status != SK_OK ||
        (!trace->stack_bytes && !trace->endpoint))
        return false;
    if (!ended_unseen(trace))
        return true;
    trace_remark(trace, "the command ended before its first sample, so nothing is recorded");
    return false;
}

static sk_report *make_report(struct session *session, struct trace *trace, sk_error *error)
{
    const bool is_recorded = check_recordings(session, trace);
    const struct report_options view = session_view(session);
    scoped(sk_report_free_scoped) sk_report *report = report_build(trace, &view, error);
    session->run.source = "own cost";
    if (trace == session->run.trace)
        own_cost_take(&session->run);
    array_each (recorder, &session->recorders)
        if (is_recorded)
            recorder_write(*recorder, trace, session->run.rules, true, &session->recording_fault);
    if (!report || check_learnt_anything(report, error) < 0)
        return NULL;
    report->recording_fault = session->recording_fault;
    return take(report);
}

sk_report *report_measure(enum session_kind kind, const sk_target *target, const sk_profile_options *options,
                          const struct plan_extras *extras, sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    if (plan_make(&plan, kind, target, options, extras, error) < 0)
        return NULL;
    scoped(session_close) struct session session = { .plan = &plan, .run.rules = target->rules };
    scoped(trace_free_scoped) struct trace *surveyed = NULL;
    struct trace *trace =
        open_recorders(&session, error) < 0 ? NULL : survey_and_observe(&session, target, &surveyed, error);
    sk_report *report = trace ? make_report(&session, trace, error) : NULL;
    /* What is left is short, or must not wait. */
    pacer_stretch(extras->pacer, 0);
    return report;
}

static int repeat(struct session *session, const struct viewer *viewer, sk_error *error)
{
    for (bool first = true;; first = false) {
        if (session_run(session, session->plan->options.seconds, error) < 0)
            return -1;
        const bool whole = session_end(session, 0, error) == 0;
        if (!whole && !session->run.gone)
            return !first && session->run.interrupted ? 0 : -1;
        const struct report_options view = session_view(session);
        scoped(sk_report_free_scoped) sk_report *report = whole ? report_build(session->run.trace, &view, error) : NULL;
        if (whole && (!report || check_learnt_anything(report, error) < 0))
            return -1;
        if ((whole && !viewer->show(viewer->context, &report)) || session->run.interrupted)
            return whole ? 0 : -1;
        sk_report_free(take(report));
        const int followed = session_follow(session, false, error);
        if (followed < 0 || session->run.gone)
            return followed < 0 || !whole ? -1 : 0;
    }
}

int report_repeatedly(const sk_target *target, const sk_profile_options *options, const struct plan_extras *extras,
                      const struct viewer *viewer, sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    scoped(session_close) struct session session = { .plan = &plan, .wait = viewer->wait, .context = viewer->context };
    if (plan_make(&plan, FOR_TOP, target, options, extras, error) < 0)
        return -1;
    return session_open(&session, target, error) < 0 ? -1 : repeat(&session, viewer, error);
}

struct trace *read_gauges(const sk_target *target, const sk_profile_options *options, sk_error *error)
{
    scoped(plan_free) struct plan plan = { .options = *options };
    plan.settings = settings_for(FOR_GAUGES, &plan.options, &plan.extras);
    scoped(session_close) struct session session = { .plan = &plan };
    return session_open(&session, target, error) < 0 ? NULL : take(session.run.trace);
}
