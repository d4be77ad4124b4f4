#include "session/agent.h"

#include "base/clock.h"
#include "base/clock_time.h"
#include "base/number.h"
#include "source/own_cost.h"
#include "source/sampling.h"

#define WINDOW_SECONDS 1.0
/* Each window reads and writes every shard's counters, so with more shards than this it is longer. */
#define MANY_SHARDS 64
#define SHARDS_READ_A_SECOND 48
/* With more shards than this, fine slices would wake us too often, and each CPU meets fewer of them anyway. */
#define FEW_SHARDS 8
#define SLOWEST_STEP_SECONDS 30.0
/* Stalls and bursts that recur are looked for this far back: so often, and sooner after a stall. */
#define LOOK_BACK_NS (30 * NS_PER_SECOND)
#define LOOK_BACK_INTERVAL_NS (10 * NS_PER_SECOND)
/* Looking back takes at most one part in this many of a CPU; and less without a new stall. */
#define LOOK_BACK_PARTS 400
#define QUIET_LOOK_BACK_PARTS 1500
#define FIRST_RETRY_SECONDS 9.0
/* Judging and writing a window take less than this, even on borrowed CPUs. */
#define LONGEST_VERDICT_NS (10 * NS_PER_SECOND)
#define CLOCK_STEP_MS 500
#define SEARCH_INTERVAL_NS (1 * NS_PER_SECOND)
#define HEADROOM_INTERVAL_NS (10 * NS_PER_SECOND)
/* Only a window that is judged needs all their readings. */
#define SLOW_SOURCES (WITH(CPUS) | WITH(CGROUP) | WITH(SOCKETS) | WITH(METRICS) | WITH(DISKS) | WITH(OWN_COST))

static bool should_stop(const struct agent *agent)
{
    const sk_profile_options *profile = &agent->options->profile;
    return agent->is_done || profile->progress(profile->context, 0, 0);
}

static void rest(const struct agent *agent)
{
    for (const uint64_t deadline_ns = now_ns() + SEARCH_INTERVAL_NS; now_ns() < deadline_ns && !should_stop(agent);)
        sleep_until(deadline_ns);
    /* Or the next chunk's cost would be a mean over this time too. */
    pacer_restart_usage(agent->options->extras.pacer);
}

/* By the quickest of the last few scrapes, since one that met a stall says nothing of their cost. */
static double step_seconds(const struct agent *agent)
{
    double quickest = INFINITY;
    for (size_t i = 0; i < COUNT_OF(agent->scrape_seconds); i++)
        quickest = fmin(quickest, agent->scrape_seconds[i]);
    return clamp(quickest * 100 / agent->plan.settings.agent.scraping_percent, agent->step_seconds,
                 SLOWEST_STEP_SECONDS);
}

static void pass_on_remarks(struct agent *agent)
{
    const struct agent_options *options = agent->options;
    const struct trace *trace = agent->session.run.trace;
    /* A hang is trouble, and no remark. */
    array_each (remark, &trace->remarks)
        if (trace_latest(trace, SCRAPE_OUTCOME, 0) != SCRAPE_HUNG && !trace->cut_short)
            options->remark(*remark);
    if (step_seconds(agent) > 2 * agent->step_seconds)
        options->remark("the metrics are slow to collect, so they are read less often, and steady trouble is noticed "
                        "later; --metrics none does without them");
    if (agent->rotation.is_short_of_disk)
        options->remark("the disk is nearly full, so less than --max-size is kept; make room");
    if (now_ns() - agent->looked_ns < HEADROOM_INTERVAL_NS)
        return;
    agent->looked_ns = now_ns();
    if (budget_look(options->extras.budget, NULL) < 0)
        options->remark("memory is too short for a recording; free some, or run it from outside that cgroup");
}

/* From that measured time on. */
static sk_report *judge(struct agent *agent, uint64_t from_ns, bool sudden_only)
{
    const struct run *run = &agent->session.run;
    const bool has_cache = agent->cache.classifier || ledger_cache_open(&agent->cache, &run->trace->stacks, run->rules);
    const struct report_options view = { .runtime = run->rules,
                                         .cache = has_cache ? &agent->cache : NULL,
                                         .range.from_ns = from_ns,
                                         .threshold = agent->plan.options.threshold,
                                         .latency_ms = agent->plan.options.latency_ms,
                                         .is_unattended = true };
    sk_report *report = report_build(run->trace, &view, NULL);
    /* It may have run out of memory, and would then fail every later report too. */
    if (!report)
        ledger_cache_free(&agent->cache);
    if (report && !incidents_add_report(&agent->incidents, report, sudden_only, agent->quiet_until_ms))
        agent->ends_chunk = true;
    return report;
}

static bool publish(const struct agent *agent, const sk_report *report)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    const bool is_written =
        stream && exposition_write(stream, NULL, report->ledger, &report->findings, &agent->totals) && !ferror(stream);
    const bool is_whole = stream && fclose(stream) == 0 && is_written;
    if (is_whole)
        agent->options->publish(agent->options->listener, text, length);
    else
        free(text);
    return is_whole;
}

static void take_step(struct agent *agent)
{
    const struct agent_options *options = agent->options;
    const struct trace *trace = agent->session.run.trace;
    const bool scraped = trace_latest(trace, SCRAPE_OUTCOME, 0) == SCRAPE_READ;
    sk_error error;
    scoped(sk_report_free_scoped) sk_report *report = judge(agent, agent->stepped_ns, false);
    agent->scrape_seconds[agent->scrapes++ % COUNT_OF(agent->scrape_seconds)] =
        scraped ? trace_latest(trace, SCRAPE_LENGTH, 0) / 1e9 : 0;
    const struct time_range end = { .from_ns = trace_length_ns(trace) };
    agent->stepped_ns = trace_widen_to_scrapes(trace, end, (end.from_ns - agent->stepped_ns) / 2).from_ns;
    if (!report || (!options->textfile && !options->publish))
        return;
    if (!trace->frequency_hz)
        ledger_split_unsampled(report->ledger);
    if (!stall_totals_add(&agent->totals, report->ledger) || (options->publish && !publish(agent, report)))
        options->remark("out of memory, so the metrics are not current");
    if (options->textfile &&
        textfile_write(options->textfile, report->ledger, &report->findings, &agent->totals, &error) < 0)
        options->remark(error.message);
}

static void look_back(struct agent *agent, bool is_last)
{
    const struct trace *trace = agent->session.run.trace;
    array_each (event, &array_last(&trace->segments)->events)
        agent->has_new_stall |= event->kind == EVENT_STALL && event->longest_ns >= ns_of(RECURRING_STALL_MS / 1000);
    const bool is_due = !agent->is_between_steps && now_ns() >= agent->look_back_due_ns;
    if (!trace->frequency_hz || !(is_due || agent->has_new_stall) || (!is_last && now_ns() < agent->next_look_back_ns))
        return;
    const uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const struct time_range past = { .from_ns = less_or_zero(trace_length_ns(trace), LOOK_BACK_NS) };
    sk_report_free(judge(agent, trace_widen_to_scrapes(trace, past, LOOK_BACK_NS).from_ns, true));
    agent->has_new_stall = false;
    const uint64_t took_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    agent->next_look_back_ns = now_ns() + least_of(took_ns * LOOK_BACK_PARTS, LOOK_BACK_NS / 2);
    agent->look_back_due_ns =
        now_ns() + most_of(LOOK_BACK_INTERVAL_NS, least_of(took_ns * QUIET_LOOK_BACK_PARTS, LOOK_BACK_NS * 2 / 3));
}

static void choose_rate(struct agent *agent, const sk_target *target)
{
    struct plan *plan = &agent->plan;
    const uint32_t chosen_hz = agent->options->profile.frequency_hz;
    const struct agent_settings *settings = &plan->settings.agent;
    struct sample_settings *samples = &plan->settings.samples;
    *samples = settings_for(agent->kind, &agent->options->profile, &agent->options->extras).samples;
    if (agent->is_fast) {
        samples->borrowed_hz = 0;
        samples->large_hz = SURVEY_FREQUENCY_HZ;
    }
    const uint32_t shards = (uint32_t)target->row_count;
    plan->options.frequency_hz = chosen_hz ? chosen_hz
                                 : agent->is_fast
                                     ? rate_within(SAMPLE_BUDGET_HZ, shards, DEFAULT_FREQUENCY_HZ)
                                     : rate_within(settings->sample_budget_hz, shards, SURVEY_FREQUENCY_HZ);
}

static void end_chunk(struct agent *agent)
{
    const int64_t end_ms = unix_now_ms();
    if (agent->in_chunk) {
        if (agent->has_new_stall)
            look_back(agent, true);
        /* The usage starts afresh below, so what came after the last step would be in no file's cost. */
        if (!agent->session.run.was_absent)
            own_cost_take(&agent->session.run);
        agent->sink.on_chunk_end(agent);
        agent->chunks++;
    }
    incidents_forget(&agent->incidents, end_ms - (int64_t)(LOOK_BACK_NS / NS_PER_MS));
    classifier_forget_stacks(agent->cache.classifier);
    lineage_follow(&agent->lineage, agent->session.run.target);
    agent->in_chunk = agent->ends_chunk = agent->session.renews = agent->is_between_steps = false;
    agent->stepped_ns = 0;
    pacer_restart_usage(agent->options->extras.pacer);
    choose_rate(agent, agent->session.run.target);
}

static void leave_trace(void *context)
{
    struct agent *agent = context;
    pacer_set_gentleness(NOT_GENTLE);
    end_chunk(agent);
    ledger_cache_free(&agent->cache);
}

static bool has_clock_stepped(const struct trace *trace)
{
    return llabs(trace_unix_ms(trace, now_ns()) - unix_now_ms()) > CLOCK_STEP_MS;
}

/* A reactor that is starting has its threads before their loops turn. So while the heartbeat is missing, the first
 * chunks are short: each looks for it afresh. */
static bool lacks_heartbeat(const struct agent *agent)
{
    const struct run *run = &agent->session.run;
    return run->rules && (run->rules->has_heartbeat || run->rules->heartbeat_global) && run->trace->frequency_hz &&
           agent->plan.options.stall_ms > 0 && !run->trace->least_stall_ns;
}

/* With little more than before, the same would be given up again. */
static bool has_memory_again(const struct session *session)
{
    return session->short_share_bytes && session->plan->extras.budget->share_bytes / 3 * 2 > session->short_share_bytes;
}

/* Attaching afresh leaves a gap. It gives what is missing another try, and forgets what has piled up. */
static bool must_attach_again(const struct agent *agent)
{
    const struct run *run = &agent->session.run;
    const struct trace *trace = run->trace;
    const uint64_t lasting_bytes =
        trace_table_bytes(trace) - trace->stacks.interned.bytes + series_table_bytes(&trace->series);
    return lacks_heartbeat(agent) || !trace->frequency_hz || has_memory_again(&agent->session) ||
           (agent->plan.endpoint && trace_latest(trace, SCRAPE_OUTCOME, 0) == SCRAPE_FAILED) ||
           lasting_bytes > run->sampling->ingest.stack_limit.bytes / 4;
}

static double chunk_seconds(const struct agent *agent)
{
    return fmin(rotation_chunk_seconds(agent->session.run.target->row_count),
                lacks_heartbeat(agent) ? FIRST_RETRY_SECONDS * exp2(agent->chunks) : (double)INFINITY);
}

/* Until that fraction of the next window has passed. */
static void be_gentle(const struct agent *agent, double window_seconds, double fraction)
{
    const struct run *run = &agent->session.run;
    pacer_set_gentleness((struct gentleness){ .until_ns = run->due_ns + ns_of(window_seconds * fraction),
                                              .is_fine = run->target->row_count <= FEW_SHARDS });
}

/* Long rests would set many shards' counters too far apart in time. They would also let a ring overflow, if it fills
 * fast or was made small. And the first file should not have to wait. */
static bool may_read_gently(const struct agent *agent)
{
    const struct run *run = &agent->session.run;
    return run->target->row_count <= FEW_SHARDS && run->trace->frequency_hz <= SURVEY_FREQUENCY_HZ &&
           !agent->session.short_share_bytes && agent->session.has_ended;
}

static int run_window(struct agent *agent, sk_error *error)
{
    struct session *session = &agent->session;
    struct run *run = &session->run;
    const size_t shards = run->target->row_count;
    const double wanted_seconds = shards > MANY_SHARDS ? (double)shards / SHARDS_READ_A_SECOND : WINDOW_SECONDS;
    const double seconds = agent->step_seconds / ceil(agent->step_seconds / wanted_seconds);
    bool is_stuck = false;
    array_each (event, &array_last(&run->trace->segments)->events)
        is_stuck |= event->ongoing && event->longest_ns >= ns_of(seconds);
    const bool was_away = session->has_ended && now_ns() - trace_end_ns(run->trace) > LONGEST_VERDICT_NS;
    pacer_set_gentleness(NOT_GENTLE);
    if (session_run(session, seconds, error) < 0)
        return -1;
    run->was_absent |= was_away;
    agent->is_between_steps =
        run->interrupted ||
        seconds_of(now_ns() - trace_moment_ns(run->trace, agent->stepped_ns)) + seconds / 2 < step_seconds(agent);
    /* A stuck shard would hold up the scrape, and with it all that we write. */
    const uint32_t spared = agent->is_between_steps ? SLOW_SOURCES : is_stuck ? WITH(METRICS) : 0;
    if (may_read_gently(agent))
        be_gentle(agent, seconds, 0.5);
    if (!run->was_absent && session_end(session, spared, error) < 0)
        return run->gone || run->interrupted ? 0 : -1;
    if (run->was_absent) {
        agent->options->announce("shardprof itself was stopped or frozen, so that time is a gap");
        trace_drop_segment(run->trace);
        session->renews = true;
        return 0;
    }
    agent->in_chunk = agent->has_measured = true;
    agent->options->extras.pacer->is_unhurried = true;
    pass_on_remarks(agent);
    const bool is_step = !agent->is_between_steps && !run->gone;
    const bool is_over = is_step && seconds_of(trace_length_ns(run->trace)) >= chunk_seconds(agent);
    /* Where we let go of the target next, all the time until then is a gap. */
    if (run->trace->cut_short || (is_over && must_attach_again(agent)))
        pacer_set_gentleness(NOT_GENTLE);
    else
        be_gentle(agent, seconds, 0.75);
    if (is_step)
        take_step(agent);
    look_back(agent, is_over || run->trace->cut_short);
    agent->sink.on_window(agent);
    if (has_clock_stepped(run->trace)) {
        agent->options->announce("the clock was set; what follows has the new time");
        agent->ends_chunk = true;
        agent->quiet_until_ms = 0;
    }
    if (!(is_over && !agent->holds_chunk) && !agent->ends_chunk && !run->interrupted)
        return 0;
    /* A new chunk may close and open the rings, and nothing is sampled meanwhile. */
    pacer_set_gentleness(NOT_GENTLE);
    if (run->trace->cut_short || agent->is_done || must_attach_again(agent)) {
        session->renews = true;
        return 0;
    }
    end_chunk(agent);
    return should_stop(agent) ? 0 : session_begin_chunk(session, error);
}

static int follow_target(struct agent *agent, const sk_target *target, sk_error *error)
{
    const struct agent_options *options = agent->options;
    struct session *session = &agent->session;
    sk_profile_options profile = options->profile;
    scoped_text struct text line = { 0 };
    const struct agent_settings settings = settings_for(agent->kind, &profile, &options->extras).agent;
    profile.stall_ms = profile.stall_ms != 0 ? profile.stall_ms : settings.stall_ms;
    if (target_check_reactor(target, error) < 0)
        return -1;
    text_add(&line, "%s %s (pid %d), %zu shard%s", settings.verb, target->name, target->pid, target->row_count,
             plural(target->row_count));
    if (agent->announced_pid != target->pid)
        options->announce(text_string(&line));
    agent->announced_pid = target->pid;
    agent->chunks = 0;
    options->extras.pacer->is_unhurried = false;
    *session = (struct session){ .plan = &agent->plan, .leaving = leave_trace, .context = agent, .run.target = target };
    int result = plan_make(&agent->plan, agent->kind, target, &profile, &options->extras, error);
    choose_rate(agent, target);
    result = result < 0 ? -1 : session_open(session, target, error);
    while (result >= 0 && !session->run.gone && !agent->is_done && (result = run_window(agent, error)) == 0 &&
           !should_stop(agent))
        result = session_follow(session, false, error);
    leave_trace(agent);
    incidents_free(&agent->incidents);
    session_close(session);
    plan_free(&agent->plan);
    return result < 0 ? -1 : 0;
}

static int follow_targets(struct agent *agent, sk_error *error)
{
    const struct agent_options *options = agent->options;
    sk_find_options find = options->find;
    char name[TASK_NAME_BYTES] = "";
    while (!should_stop(agent)) {
        scoped(sk_targets_free_scoped) sk_targets *targets = targets_find(&find, NULL, error);
        if (!targets && !agent->has_measured && (error->status != SK_NOT_FOUND || find.pid))
            return -1;
        const sk_target *target = targets ? lineage_choose(&agent->lineage, targets) : NULL;
        if (!target || (!find.pid && !target->runtime)) {
            options->remark(target || !targets ? "waiting for the reactor to start"
                            : agent->lineage.followed.pid
                                ? "what runs now may be another instance, so waiting for this one "
                                  "to start again; to follow that one, start afresh with -p PID"
                                : "several processes match; waiting until there is one, or give -p PID");
            if (!target && find.pid)
                find = (sk_find_options){ .name = name, .runtime = find.runtime };
            rest(agent);
            continue;
        }
        if (find.pid)
            snprintf(name, sizeof name, "%s", target->name);
        lineage_follow(&agent->lineage, target);
        if (follow_target(agent, target, error) < 0) {
            if (!agent->has_measured && (error->status != SK_NOT_FOUND || find.pid))
                return -1;
            /* A reactor that is starting again may not have all its shards yet. */
            options->remark(error->message);
            rest(agent);
        }
        /* A restarted target has a new PID, so from now on it is looked for by name. */
        if (find.pid && !target_is_running(target))
            find = (sk_find_options){ .name = name, .runtime = find.runtime };
    }
    return 0;
}

int agent_run(struct agent *agent, sk_error *error)
{
    const struct agent_options *options = agent->options;
    const enum keeping keeping = agent->kind == FOR_WATCH ? KEEP_EXCERPTS : KEEP_CHUNKS;
    const int result = rotation_open(&agent->rotation, options->directory, options->limit_bytes, keeping, error) < 0
                           ? -1
                           : follow_targets(agent, error);
    rotation_close(&agent->rotation);
    stall_totals_free(&agent->totals);
    array_free(&agent->lineage.others);
    return result;
}
