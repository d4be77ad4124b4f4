#include "session/watch.h"

#include "base/clock.h"
#include "base/number.h"
#include "host/find.h"
#include "output/textfile.h"
#include "recording/watch_directory.h"
#include "session/streaks.h"

#define LONGEST_INTERVAL_SECONDS 2.0
/* Scrapes may take this much of the time, within the longest pause. */
#define SCRAPING_PERCENT 2.0
#define SLOWEST_INTERVAL_SECONDS 30.0
#define RECENT_SCRAPES 4
#define RETRY_SECONDS 30
#define SEARCH_INTERVAL_NS (2 * NS_PER_SECOND)
#define HEADROOM_INTERVAL_NS (10 * NS_PER_SECOND)

struct watch {
    const struct watch_options *options;
    sk_find_options find;
    char name[TASK_NAME_BYTES];
    int32_t announced_pid;
    uint32_t recordings;
    uint64_t quiet_until_ns; /* nothing triggers earlier */
    uint64_t looked_ns;      /* at the headroom */
    double scrape_seconds[RECENT_SCRAPES];
    size_t scrapes;
};

static bool should_stop(const struct watch *watch)
{
    const struct watch_options *options = watch->options;
    return (options->count && watch->recordings >= options->count) ||
           options->profile.progress(options->profile.context, 0, 0);
}

static void rest(const struct watch *watch)
{
    for (const uint64_t deadline_ns = now_ns() + SEARCH_INTERVAL_NS; now_ns() < deadline_ns && !should_stop(watch);)
        sleep_until(deadline_ns);
}

/* By the quickest of the last few scrapes, since one that met a stall says nothing of their cost. */
static double next_interval(struct watch *watch, const struct trace *trace)
{
    const double usual = clamp(watch->options->for_seconds / 3, 0.5, LONGEST_INTERVAL_SECONDS);
    watch->scrape_seconds[watch->scrapes++ % RECENT_SCRAPES] =
        trace_latest(trace, SCRAPE_OUTCOME, 0) == SCRAPE_READ ? trace_latest(trace, SCRAPE_LENGTH, 0) / 1e9 : 0;
    double quickest = INFINITY;
    for (size_t i = 0; i < RECENT_SCRAPES; i++)
        quickest = fmin(quickest, watch->scrape_seconds[i]);
    const double seconds = clamp(quickest * 100 / SCRAPING_PERCENT, usual, SLOWEST_INTERVAL_SECONDS);
    if (seconds > 2 * usual)
        watch->options->remark("the metrics are slow to collect, so they are read less often, and trouble is noticed "
                               "later; --metrics none watches the kernel's counters alone");
    return seconds;
}

static void pass_on_remarks(struct watch *watch, const struct session *session)
{
    const struct watch_options *options = watch->options;
    const struct trace *trace = session->run.trace;
    /* A hang is trouble, and no remark. */
    array_each (remark, &trace->remarks)
        if (trace_latest(trace, SCRAPE_OUTCOME, 0) != SCRAPE_HUNG)
            options->remark(*remark);
    if (now_ns() - watch->looked_ns < HEADROOM_INTERVAL_NS)
        return;
    watch->looked_ns = now_ns();
    if (budget_look(options->extras.budget, NULL) < 0)
        options->remark("memory is too short for a recording; free some, or run it from outside that cgroup");
}

/* Returns 1 once trouble has lasted. */
static int judge_window(const struct watch *watch, struct session *session, struct streaks *streaks,
                        struct text *reason, sk_error *error)
{
    const struct watch_options *options = watch->options;
    struct plan *plan = session->plan;
    sk_error cause;
    if (options->textfile && session_export(session, options->textfile, &cause) < 0)
        options->remark(cause.message);
    if (now_ns() < watch->quiet_until_ns)
        return 0;
    scoped(window_free_scoped) struct window *window =
        window_open(session->run.trace, &(struct window_options){ 0 }, error);
    scoped(ledger_free_scoped) struct ledger *ledger = window ? ledger_build(window, session->run.rules, error) : NULL;
    if (!ledger)
        return -1;
    /* Only the groups tell whether a high load is harmless. */
    plan->load_only = !options->textfile;
    array_each (shard, &ledger->shards)
        plan->load_only &= !(shard->load >= plan->options.threshold);
    return streaks_add(streaks, ledger, plan->options.threshold, options->for_seconds, reason, error);
}

/* Returns 1 on trouble, and 0 when the target is gone or the user stops. */
static int wait_for_trouble(struct watch *watch, struct session *session, struct text *reason, sk_error *error)
{
    scoped(streaks_free) struct streaks streaks = { 0 };
    for (;;) {
        pass_on_remarks(watch, session);
        const double seconds = next_interval(watch, session->run.trace);
        if (session_run(session, streaks.hung_since_ns ? 0 : seconds, error) < 0)
            return -1;
        if (should_stop(watch))
            return 0;
        const int followed = session_end(session, error) < 0 ? -1 : session_follow(session, false, error);
        if (followed < 0 || session->run.gone)
            return followed;
        if (followed)
            streaks_free(&streaks);
        const int verdict = followed ? 0 : judge_window(watch, session, &streaks, reason, error);
        if (verdict)
            return verdict;
    }
}

/* A failure is told, and the watch goes on: the disk may have room again next time. */
static void record(struct watch *watch, const sk_target *target, const char *reason)
{
    const struct watch_options *options = watch->options;
    scoped_text struct text path = { 0 };
    scoped_text struct text line = { 0 };
    sk_error error;
    scoped(report_free_scoped) sk_report *report = NULL;
    if (watch_name_file(options->directory, target->pid, &path, &error) == 0) {
        text_add(&line, "%s; recording to %s", reason, path.data);
        options->announce(text_string(&line));
        struct plan_extras extras = options->extras;
        extras.recordings = (string_array){ .items = (const char **)&path.data, .count = 1 };
        extras.made_by = WATCH_MAKER;
        extras.with_lines = true;
        /* The time spent waiting is no part of this run's cost. */
        pacer_restart_usage(extras.pacer);
        report = report_profile(target, &options->profile, &extras, &error);
    }
    if (watch_trim_directory(options->directory, options->limit_bytes) > options->limit_bytes)
        options->remark("one recording is larger than --max-size, and is kept all the same; raise that, or lower -d");
    if (report && options->textfile &&
        textfile_write(options->textfile, report->ledger, &report->findings, NULL, &error) < 0)
        options->remark(error.message);
    const bool whole = options->show(options->context, report, &error);
    watch->recordings++;
    watch->quiet_until_ns =
        now_ns() + ns_of(whole ? options->cooldown_seconds : fmin(RETRY_SECONDS, options->cooldown_seconds));
}

static int watch_target(struct watch *watch, const sk_target *target, sk_error *error)
{
    const struct watch_options *options = watch->options;
    scoped(plan_free) struct plan plan = { 0 };
    scoped(session_close) struct session session = { .plan = &plan };
    scoped_text struct text line = { 0 };
    if (target_check_reactor(target, error) < 0)
        return -1;
    text_add(&line, "watching %s (pid %d), %zu shard%s", target->name, target->pid, target->row_count,
             plural(target->row_count));
    if (watch->announced_pid != target->pid)
        options->announce(text_string(&line));
    watch->announced_pid = target->pid;
    /* With all the options, since bad ones must not wait for the incident to show. */
    if (plan_make(&plan, target, &options->profile, &options->extras, error) < 0)
        return -1;
    plan.take_samples = false;
    plan.sliding = plan.counters_only = true;
    plan.load_only = !options->textfile;
    text_cut(&line, 0);
    const int outcome =
        session_open(&session, target, error) < 0 ? -1 : wait_for_trouble(watch, &session, &line, error);
    if (outcome > 0)
        record(watch, session.run.target, text_string(&line));
    return outcome < 0 ? -1 : 0;
}

int watch_run(const struct watch_options *options, sk_error *error)
{
    struct watch watch = { .options = options, .find = options->find, .looked_ns = now_ns() };
    for (bool attached = false; !should_stop(&watch);) {
        scoped(targets_free_scoped) sk_targets *targets = targets_find(&watch.find, NULL, error);
        if (!targets && (error->status != SK_NOT_FOUND || watch.find.pid))
            return -1;
        if (!targets || (!watch.find.pid && (targets->found.count > 1 || !targets->found.items[0]->runtime))) {
            options->remark(targets && targets->found.count > 1
                                ? "several processes match; waiting until there is one, or give -p PID"
                                : "waiting for the reactor to start");
            rest(&watch);
            continue;
        }
        const sk_target *target = targets->found.items[0];
        if (watch_target(&watch, target, error) < 0) {
            if (!attached)
                return -1;
            /* A reactor that is starting again may not have all its shards yet. */
            options->remark(error->message);
            rest(&watch);
        }
        attached = true;
        /* A restarted target has a new PID, so from now on it is looked for by name. */
        if (watch.find.pid && !target_is_running(target)) {
            snprintf(watch.name, sizeof watch.name, "%s", target->name);
            watch.find = (sk_find_options){ .name = watch.name, .runtime = watch.find.runtime };
        }
    }
    return 0;
}
