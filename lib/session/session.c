#include "session/session.h"

#include "base/clock.h"
#include "base/number.h"
#include "trace/compact.h"

#define TICK_NS (250 * NS_PER_MS)
#define SETTLING_NS (3 * NS_PER_SECOND)   /* after that, a rolling session needs no ticks within its windows */
#define COMMAND_TICK_NS (100 * NS_PER_MS) /* how soon the end of what we launched is seen */
#define SWITCH_TICK_NS (10 * NS_PER_MS)   /* when the user switches sampling on and off */
#define PART_NS (700 * NS_PER_MS)
/* Between readings. With many threads it is longer. */
#define READING_NS (200 * NS_PER_MS)
#define READING_NS_PER_THREAD (5 * NS_PER_MS)
#define LONGEST_READING_NS (1250 * NS_PER_MS)
/* The kernel's counters move in ticks of up to 10 ms. */
#define LEAST_WINDOW_NS (100 * NS_PER_MS)
/* Workers are replaced, and a reactor that was starting may not have had all its shards. */
#define RECOUNT_NS (10 * NS_PER_SECOND)
/* A sliding window forgets its samples, but not their stacks, threads and rings. So it starts afresh now and then. */
#define RENEWAL_NS (60 * NS_PER_SECOND)
/* How long a reactor that called exec may take to have shards again. */
#define EXEC_NS (2 * NS_PER_SECOND)

/* At each moment, they are polled in this order. */
#define SOURCES(SOURCE)     \
    SOURCE(threads)         \
    SOURCE(thread_counters) \
    SOURCE(cpus)            \
    SOURCE(cgroup)          \
    SOURCE(sockets)         \
    SOURCE(metrics) SOURCE(disks) SOURCE(samples) SOURCE(heartbeat) SOURCE(readers) SOURCE(origin) SOURCE(own_cost)
#define DECLARE(name) extern const struct source name##_source;
#define POINT_TO(name) &name##_source,
SOURCES(DECLARE)
static const struct source *const sources[] = { SOURCES(POINT_TO) };
_Static_assert(COUNT_OF(sources) <= SOURCE_LIMIT, "a session has room for each source");

static void close_source(struct session *session, size_t index)
{
    if (session->states[index] && sources[index]->close)
        sources[index]->close(session->states[index]);
    free(take(session->states[index]));
}

static int open_sources(struct session *session, sk_error *error)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (session->plan->metrics_only && sources[i] != &metrics_source)
            continue;
        if (!(session->states[i] = allocated(calloc(1, sources[i]->state_bytes + 1), error)))
            return -1;
        const int result = sources[i]->open ? sources[i]->open(session->states[i], &session->run, error) : 0;
        if (result < 0)
            return -1;
        if (result == SOURCE_UNUSED)
            close_source(session, i);
    }
    return 0;
}

static int poll_sources(struct session *session, enum moment moment, sk_error *error)
{
    struct run *run = &session->run;
    run->moment_ns = now_ns();
    if (moment == MOMENT_START && run->restarts)
        trace_slide(run->trace, run->moment_ns);
    else if (moment == MOMENT_START)
        trace_begin_segment(run->trace, run->moment_ns);
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (session->states[i] && sources[i]->poll(session->states[i], run, moment, error) < 0)
            return -1;
    if (is_reading(moment) && !run->gone)
        trace_extend(run->trace, run->moment_ns);
    return run->trace->strings.exhausted ? fail_memory(error) : 0;
}

static int start_stretch(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    if (poll_sources(session, MOMENT_START, error) < 0 || poll_sources(session, MOMENT_STARTED, error) < 0 ||
        (run->restarts && poll_sources(session, MOMENT_START, error) < 0))
        return -1;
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
    if (!target->host->live && !session->plan->metrics_only)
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
    session->opened_ns = session->counted_ns = now_ns();
    if (!run->trace || open_sources(session, error) < 0 || (!run->paused && start_stretch(session, error) < 0))
        return -1;
    run->due_ns = run->paused ? now_ns() : trace_end_ns(run->trace);
    return extras->release && !extras->release() ? fail(error, SK_BAD_INPUT, "%s", "") : 0;
}

static void detach(struct session *session)
{
    for (size_t i = COUNT_OF(sources); i-- > 0;)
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
    run->ends_part = !session->plan->sliding && now_ns() - session->recorded_ns >= PART_NS;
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
    if (poll_sources(session, MOMENT_END, error) < 0)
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
    return !run->paused && !session->plan->rolling && now_ns() >= reading_ns ? take_reading(session, error) : 0;
}

int session_run(struct session *session, double seconds, sk_error *error)
{
    struct run *run = &session->run;
    const struct plan *plan = session->plan;
    const uint64_t length_ns = ns_of(seconds);
    /* After a stop or a slow reader, catching up would make a burst of meaningless short windows. */
    const bool is_late = session->has_ended && run->due_ns + length_ns <= now_ns() + length_ns / 8;
    run->was_absent = false;
    run->due_ns = (is_late ? now_ns() : run->due_ns) + length_ns;
    if (session->has_ended && plan->rolling) {
        trace_begin_segment(run->trace, trace_end_ns(run->trace));
    } else if (session->has_ended) {
        trace_slide(run->trace, trace_end_ns(run->trace));
        run->trace->remarks.count = 0;
    }
    const bool needs_ticks = !plan->counters_only && !(plan->rolling && now_ns() - session->opened_ns > SETTLING_NS);
    const uint64_t tick_ns = !needs_ticks             ? length_ns
                             : plan->extras.is_paused ? SWITCH_TICK_NS
                             : run->trace->whole_tree ? COMMAND_TICK_NS
                                                      : TICK_NS;
    for (uint64_t now; !run->gone && (now = now_ns()) < run->due_ns && !run_should_stop(run);) {
        if (needs_ticks && tick(session, error) < 0)
            return -1;
        const uint64_t wake_ns = most_of(least_of(now + tick_ns, run->due_ns), now_ns());
        if (session->wait)
            session->wait(session->context, wake_ns);
        else if (!run->gone && !run->interrupted)
            sleep_until(wake_ns);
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
    const uint64_t length_ns = trace_length_ns(run->trace);
    if (run->plan->extras.is_paused && !length_ns)
        return fail(error, SK_NOT_FOUND, "it was paused throughout; send shardprof SIGUSR1 to start sampling");
    if (run->trace->cut_short && !run->trace->whole_tree && length_ns < LEAST_WINDOW_NS)
        return run->gone
                   ? fail(error, SK_NOT_FOUND, "%s%s; see its log", describe_end(run),
                          run->plan->sliding ? "" : " before anything was measured")
                   : fail(error, SK_TIMED_OUT, "interrupted before anything was measured; let it run for a moment");
    if (run->gone)
        trace_remark(run->trace, "%s after %.1f s, and the report covers that much; see its log", describe_end(run),
                     seconds_of(length_ns));
    return 0;
}

int session_end(struct session *session, sk_error *error)
{
    struct run *run = &session->run;
    const struct plan *plan = session->plan;
    scoped_text struct text sacrifices = { 0 };
    session->has_ended = true;
    if (!run->paused &&
        (poll_sources(session, MOMENT_ENDING, error) < 0 || poll_sources(session, MOMENT_END, error) < 0))
        return -1;
    if (run->gone)
        trace_drop_late_events(run->trace);
    run->trace->cut_short = run->interrupted || run->gone;
    if ((!plan->counters_only && check_length(run, error) < 0) || poll_sources(session, MOMENT_REPORT, error) < 0)
        return -1;
    if (run->was_absent && plan->take_samples && !plan->sliding)
        trace_remark(run->trace, "shardprof itself was stopped or frozen for a while, and saw no stall and few "
                                 "samples then; run it again");
    if (!plan->counters_only && budget_take_remark(plan->extras.budget, &sacrifices))
        trace_remark(run->trace, "%s", text_string(&sacrifices));
    trace_seal(run->trace);
    return 0;
}

/* NULL unless it is the same process, and worth attaching to again. */
static sk_target *read_changed(struct run *run, bool renews)
{
    const sk_target *target = run->target;
    for (const uint64_t deadline_ns = now_ns() + EXEC_NS;; sleep_until(now_ns() + TICK_NS)) {
        scoped(target_free_scoped) sk_target *now = target_read(target->host, target->catalog, target->pid, true, NULL);
        if (!now || now->start_ticks != target->start_ticks)
            return NULL;
        if (now->runtime || !target->runtime)
            return !renews && target_has_same_rows(now, target) && target_is_running(target) ? NULL : take(now);
        if (!target_called_exec(target) || now_ns() >= deadline_ns || run_should_stop(run))
            return NULL;
    }
}

int session_follow(struct session *session, bool suspected, sk_error *error)
{
    struct run *run = &session->run;
    const bool renews = session->renews || (session->plan->take_samples && !session->plan->rolling &&
                                            now_ns() - session->opened_ns >= RENEWAL_NS);
    if (!suspected && !renews && !run->gone && (!run->reactor || now_ns() - session->counted_ns < RECOUNT_NS))
        return 0;
    session->counted_ns = now_ns();
    sk_target *now = read_changed(run, renews);
    if (!now)
        return 0;
    const uint64_t due_ns = run->due_ns;
    if (session->leaving)
        session->leaving(session->context);
    detach(session);
    target_free(session->followed);
    run->target = session->followed = now;
    if (plan_retarget(session->plan, now, error) < 0 || session_open(session, now, error) < 0)
        return -1;
    /* The caller's own intervals go on. */
    run->due_ns = session->wait ? due_ns : run->due_ns;
    return 1;
}
