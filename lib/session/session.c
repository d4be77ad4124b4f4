#include "session/session.h"

#include "base/clock.h"
#include "base/number.h"
#include "trace/compact.h"

#define PART_NS (700 * NS_PER_MS)
/* Between readings. With many threads it is longer. */
#define READING_NS (200 * NS_PER_MS)
#define READING_NS_PER_THREAD (5 * NS_PER_MS)
#define LONGEST_READING_NS (1250 * NS_PER_MS)
/* Workers are replaced, and a reactor that was starting may not have had all its shards. */
#define RECOUNT_NS (10 * NS_PER_SECOND)
/* How long a reactor that called exec may take to have shards again. */
#define EXEC_NS (2 * NS_PER_SECOND)

#define DECLARE(ID, name) extern const struct source name##_source;
#define POINT_TO(ID, name) &name##_source,
SOURCES(DECLARE)
static const struct source *const sources[SOURCE_COUNT] = { SOURCES(POINT_TO) };

/* The CPU clock takes a system call, so it is read only for --verbose. */
static struct source_cost cost_so_far(const struct run *run)
{
    if (!run->plan->extras.verbose)
        return (struct source_cost){ 0 };
    const struct segment *open = array_last(&run->trace->segments);
    return (struct source_cost){ clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now_ns(), open->points.count,
                                 open->events.count };
}

static void charge(struct session *session, size_t index, struct source_cost before)
{
    const struct source_cost after = cost_so_far(&session->run);
    struct source_cost *cost = &session->costs[index];
    cost->cpu_ns += after.cpu_ns - before.cpu_ns;
    cost->wall_ns += after.wall_ns - before.wall_ns;
    cost->points += after.points - before.points;
    cost->events += less_or_zero(after.events, before.events);
}

static void close_source(struct session *session, size_t index)
{
    const struct source_cost cost = session->costs[index];
    session->run.source = sources[index]->name;
    if (cost.wall_ns && (cost.points || cost.events || cost.wall_ns >= NS_PER_MS))
        run_log(&session->run, "took %.1f ms of CPU time and %.1f ms in all, for %zu readings and %zu events",
                seconds_of(cost.cpu_ns) * 1000, seconds_of(cost.wall_ns) * 1000, cost.points, cost.events);
    session->costs[index] = (struct source_cost){ 0 };
    if (session->states[index] && sources[index]->close)
        sources[index]->close(session->states[index]);
    free(take(session->states[index]));
}

static int open_sources(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    run->error = error;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (!(session->plan->settings.sources >> i & 1))
            continue;
        if (!(session->states[i] = allocated(calloc(1, sources[i]->state_bytes + 1), error)))
            return -1;
        const struct source_cost before = cost_so_far(run);
        run->source = sources[i]->name;
        const int result = sources[i]->open ? sources[i]->open(session->states[i], run) : 0;
        charge(session, i, before);
        if (result < 0)
            return -1;
        if (result == SOURCE_UNUSED)
            close_source(session, i);
    }
    return 0;
}

/* For the `spared` sources, the end of a window is no more than a reading. */
static int poll_sparing(struct session *session, enum moment moment, uint32_t spared, sk_error *error)
{
    struct run *run = &session->run;
    run->error = error;
    run->moment_ns = now_ns();
    if (moment == MOMENT_START && run->restarts)
        trace_slide(run->trace, run->moment_ns);
    else if (moment == MOMENT_START)
        trace_begin_segment(run->trace, run->moment_ns);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        const bool is_spared = spared >> i & 1;
        if (!session->states[i] || (is_spared && moment != MOMENT_END))
            continue;
        const struct source_cost before = cost_so_far(run);
        run->source = sources[i]->name;
        if (sources[i]->poll(session->states[i], run, is_spared ? MOMENT_READING : moment) < 0)
            return -1;
        charge(session, i, before);
    }
    if (is_reading(moment) && !run->gone)
        trace_extend(run->trace, run->moment_ns);
    return run->trace->strings.exhausted ? fail_memory(error) : 0;
}

static int poll_sources(struct session *session, enum moment moment, sk_error *error)
{
    return poll_sparing(session, moment, 0, error);
}

static int start_stretch(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    if (poll_sources(session, MOMENT_START, error) < 0 || poll_sources(session, MOMENT_STARTED, error) < 0 ||
        (run->restarts && poll_sources(session, MOMENT_START, error) < 0))
        return -1;
    /* Microstates count from each series' base, which must be the new reading. */
    if (run->restarts && session->plan->settings.loop.retained == RETAIN_LIVE_THREADS)
        trace_slide(run->trace, trace_end_ns(run->trace));
    run->restarts = false;
    session->recorded_ns = trace_end_ns(run->trace);
    return 0;
}

static struct trace *new_trace(const sk_target *target, const struct plan *plan, sk_error *error)
{
    const struct plan_extras *extras = &plan->extras;
    struct trace *trace = trace_new(error);
    if (!trace)
        return NULL;
    trace->pid = target->pid;
    trace->ns_pid = target->ns_pid;
    trace->name = pool_string(&trace->strings, target->name);
    trace->whole_tree = extras->release;
    trace->event = extras->event ? pool_string(&trace->strings, extras->event) : NULL;
    trace->counts_only = trace->event;
    trace->period = plan->event.sample_period;
    trace->retention.most_items = timeline_items(budget_room(extras->budget));
    return trace;
}

int session_open(struct session *session, const sk_target *target, sk_error *error)
{
    struct run *run = &session->run;
    const struct plan_extras *extras = &session->plan->extras;
    if (!target->host->live && session->plan->settings.sources != WITH(METRICS))
        return fail(error, SK_BAD_INPUT, "a saved tree has no running process to measure; drop --sysroot");
    if (target->host->live && budget_set_target(extras->budget, target->pid, error) < 0)
        return -1;
    *run = (struct run){ .target = target,
                         .reactor = target->runtime ? target : NULL,
                         .rules = target->rules,
                         .plan = session->plan,
                         .trace = new_trace(target, session->plan, error),
                         .paused = extras->is_paused,
                         .lost_shard = -1 };
    session->has_ended = false;
    session->short_share_bytes = 0;
    session->opened_ns = session->counted_ns = now_ns();
    if (!run->trace || open_sources(session, error) < 0)
        return -1;
    session->lasting_remarks = run->trace->remarks.count;
    if (!run->paused && start_stretch(session, error) < 0)
        return -1;
    run->due_ns = run->paused ? now_ns() : trace_end_ns(run->trace);
    return extras->release && !extras->release() ? fail(error, SK_BAD_INPUT, "%s", "") : 0;
}

static void detach(struct session *session)
{
    for (size_t i = SOURCE_COUNT; i-- > 0;)
        close_source(session, i);
    trace_free(take(session->run.trace));
}

void session_close(struct session *session)
{
    detach(session);
    array_each (recorder, &session->recorders)
        recorder_close(*recorder);
    array_free(&session->recorders);
    target_free(take(session->followed));
}

/* Hands the open segment to the recorders. Only what they have may get coarser. */
static void end_part(struct session *session)
{
    struct run *run = &session->run;
    session->recorded_ns = run->moment_ns;
    trace_seal(run->trace);
    array_each (recorder, &session->recorders)
        run->interrupted |= recorder_write(*recorder, run->trace, run->rules, false, &session->recording_fault) < 0;
    trace_compact(run->trace);
    trace_begin_segment(run->trace, trace_end_ns(run->trace));
}

static int take_reading(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    run->ends_part =
        session->plan->settings.loop.retained == RETAIN_PARTS && now_ns() - session->recorded_ns >= PART_NS;
    if (poll_sources(session, MOMENT_READING, error) < 0)
        return -1;
    if (run->ends_part && !run->gone)
        end_part(session);
    return 0;
}

static int switch_pause(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    run->paused = !run->paused;
    if (!run->paused)
        return start_stretch(session, error);
    if (poll_sources(session, MOMENT_STOP, error) < 0 || poll_sources(session, MOMENT_END, error) < 0)
        return -1;
    end_part(session);
    return 0;
}

static int tick(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    const struct plan_extras *extras = &session->plan->extras;
    if (poll_sources(session, MOMENT_TICK, error) < 0 ||
        (extras->is_paused && extras->is_paused() != run->paused && switch_pause(session, error) < 0))
        return -1;
    pacer_yield();
    const uint64_t reading_ns =
        trace_end_ns(run->trace) + least_of(READING_NS + run->trace->threads.count * READING_NS_PER_THREAD,
                                            session->recorders.count ? LONGEST_READING_NS : UINT64_MAX);
    return !run->paused && session->plan->settings.loop.reads_within && now_ns() >= reading_ns
               ? take_reading(session, error)
               : 0;
}

static void wait_until(struct session *session, uint64_t wake_ns)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        if (session->states[i] && sources[i]->wait) {
            sources[i]->wait(session->states[i], wake_ns);
            return;
        }
    if (session->wait)
        session->wait(session->context, wake_ns);
    else if (!session->run.gone && !session->run.interrupted)
        sleep_until(wake_ns);
}

int session_run(struct session *session, double seconds, sk_error *error)
{
    struct run *run = &session->run;
    const struct loop_settings *loop = &session->plan->settings.loop;
    const uint64_t length_ns = ns_of(seconds);
    /* After a stop or a slow reader, catching up would make a burst of meaningless short windows. */
    const bool is_late = session->has_ended && run->due_ns + length_ns <= now_ns() + length_ns / 8;
    run->was_absent = false;
    run->due_ns = (is_late ? now_ns() : run->due_ns) + length_ns;
    if (session->has_ended && loop->retained == RETAIN_WINDOWS) {
        trace_begin_segment(run->trace, trace_end_ns(run->trace));
    } else if (session->has_ended) {
        trace_slide(run->trace, trace_end_ns(run->trace));
        run->trace->remarks.count = 0;
        if (loop->retained == RETAIN_LIVE_THREADS)
            trace_forget_exited(run->trace);
    }
    const bool needs_ticks = !loop->ticking_ns || now_ns() - session->opened_ns <= loop->ticking_ns;
    const uint64_t tick_ns = needs_ticks ? loop->tick_ns : length_ns;
    for (uint64_t now; !run->gone && (now = now_ns()) < run->due_ns && !run_should_stop(run);) {
        if (needs_ticks && tick(session, error) < 0)
            return -1;
        const uint64_t wake_ns = most_of(least_of(now + tick_ns, run->due_ns), now_ns());
        wait_until(session, wake_ns);
        run->was_absent |= !run->paused && now_ns() > wake_ns + ABSENCE_NS;
    }
    return 0;
}

static bool target_called_exec(const sk_target *target)
{
    struct task_stat stat;
    return process_read_stat(target->host, target->pid, &stat) && stat.start_ticks == target->start_ticks &&
           stat.stack_start && stat.stack_start != target->stack_start;
}

static const char *describe_end(const struct run *run)
{
    const sk_target *target = run->target;
    struct pool *strings = &run->trace->strings;
    if (run->lost_shard >= 0 && target_is_running(target))
        return pool_format(strings, "shard %d of %s (pid %d) exited or was replaced", run->lost_shard, target->name,
                           target->pid);
    return pool_format(strings, "%s (pid %d) %s", target->name, target->pid,
                       target_called_exec(target) ? "called exec" : "exited");
}

static int check_length(const struct run *run, sk_error *error)
{
    const struct loop_settings *loop = &run->plan->settings.loop;
    const uint64_t length_ns = trace_length_ns(run->trace);
    if (run->plan->extras.is_paused && !length_ns)
        return fail(error, SK_NOT_FOUND, "it was paused throughout; send shardprof SIGUSR1 to start sampling");
    if (run->trace->cut_short && !run->trace->whole_tree && length_ns < loop->least_window_ns)
        return run->gone
                   ? fail(error, SK_NOT_FOUND, "%s%s; see its log", describe_end(run),
                          loop->retained == RETAIN_PARTS ? " before anything was measured" : "")
                   : fail(error, SK_TIMED_OUT, "interrupted before anything was measured; let it run for a moment");
    if (run->gone)
        trace_remark(run->trace, "%s after %.1f s, and the report covers that much; see its log", describe_end(run),
                     seconds_of(length_ns));
    return 0;
}

int session_end(struct session *session, uint32_t spared, sk_error *error)
{
    struct run *run = &session->run;
    const struct plan *plan = session->plan;
    scoped_text struct text degradations = { 0 };
    const bool is_last = plan->settings.loop.retained == RETAIN_PARTS;
    session->has_ended = run->ends_part = true;
    if (!run->paused && (poll_sparing(session, MOMENT_ENDING, spared, error) < 0 ||
                         (is_last && poll_sources(session, MOMENT_STOP, error) < 0) ||
                         poll_sparing(session, MOMENT_END, spared, error) < 0))
        return -1;
    if (run->gone)
        trace_drop_late_events(run->trace);
    run->trace->cut_short = run->interrupted || run->gone;
    if (check_length(run, error) < 0 || poll_sparing(session, MOMENT_REPORT, spared, error) < 0)
        return -1;
    if (run->was_absent && (plan->settings.sources & WITH(SAMPLES)) && is_last)
        trace_remark(run->trace, "shardprof itself was stopped or frozen for a while, and saw no stall and few "
                                 "samples then; run it again");
    if (budget_take_remark(plan->extras.budget, &degradations)) {
        trace_remark(run->trace, "%s", text_string(&degradations));
        if (!session->short_share_bytes)
            session->short_share_bytes = plan->extras.budget->share_bytes;
    }
    trace_seal(run->trace);
    return 0;
}

/* NULL unless it is the same process, and worth attaching to again. */
static sk_target *read_changed(struct run *run, bool renews)
{
    const sk_target *target = run->target;
    for (const uint64_t deadline_ns = now_ns() + EXEC_NS;; sleep_until(now_ns() + EXEC_NS / 8)) {
        scoped(target_free_scoped) sk_target *now = target_read(target->host, target->catalog, target->pid, true, NULL);
        if (!now || now->start_ticks != target->start_ticks)
            return NULL;
        if (now->runtime || !target->runtime)
            return !renews && target_has_same_rows(now, target) && target_is_running(target) ? NULL : take(now);
        if (!target_called_exec(target) || now_ns() >= deadline_ns || run_should_stop(run))
            return NULL;
    }
}

int session_begin_chunk(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    scoped(pool_free) struct pool old_stacks = trace_begin_chunk(run->trace, session->lasting_remarks);
    run->old_stacks = &old_stacks;
    const int result = poll_sources(session, MOMENT_CHUNK, error);
    run->old_stacks = NULL;
    return result;
}

int session_follow(struct session *session, bool suspected, sk_error *error)
{
    struct run *run = &session->run;
    const struct loop_settings *loop = &session->plan->settings.loop;
    const bool renews = session->renews || (loop->renewal_ns && now_ns() - session->opened_ns >= loop->renewal_ns);
    if (!suspected && !renews && !run->gone && (!run->reactor || now_ns() - session->counted_ns < RECOUNT_NS))
        return 0;
    session->counted_ns = now_ns();
    sk_target *now = read_changed(run, renews);
    if (!now)
        return 0;
    /* Where the trace follows threads as they come and go, the sources stay attached, and miss nothing. */
    const bool stays = loop->retained == RETAIN_LIVE_THREADS;
    if (session->leaving)
        session->leaving(session->context);
    if (!stays)
        detach(session);
    target_free(session->followed);
    run->target = session->followed = now;
    run->reactor = now->runtime ? now : NULL;
    run->rules = now->rules;
    if (stays)
        run->trace->name = pool_string(&run->trace->strings, now->name);
    return plan_retarget(session->plan, now, error) < 0 || (!stays && session_open(session, now, error) < 0) ? -1 : 1;
}

struct report_options session_view(const struct session *session)
{
    const sk_profile_options *options = &session->plan->options;
    return (struct report_options){ .runtime = session->run.rules,
                                    .threshold = options->threshold,
                                    .latency_ms = options->latency_ms,
                                    .flags = options->flags };
}
