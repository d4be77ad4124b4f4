/* Each thread's counters, from the scheduler. */
#include "source/source.h"

#include "base/clock.h"
#include "base/number.h"
#include "host/shards.h"
#include "host/thread_reading.h"

#define MISSED_PERCENT 5.0
#define OTHER_THREADS_PERCENT 50.0

struct thread_counters {
    uint64_t start_ns, process_ticks; /* at the stretch's start */
    double known_run_ns;              /* since then, of the process's threads that we know */
    bool counts_delays;
};

static void add_points(const struct thread_counters *counters, const struct run *run, int32_t id, uint64_t time_ns,
                       const struct thread_reading *reading)
{
    struct trace *trace = run->trace;
    const struct task_stat *stat = &reading->stat;
    const size_t usual = 7;
    const struct {
        const struct metric *metric;
        double value;
    } points[] = {
        { THREAD_RUN, (double)reading->schedstat.run_ns },
        { THREAD_WAIT, (double)reading->schedstat.wait_ns },
        { THREAD_TIMESLICES, (double)reading->schedstat.timeslices },
        { THREAD_MINOR_FAULTS, (double)stat->minor_faults },
        { THREAD_MAJOR_FAULTS, (double)stat->major_faults },
        { THREAD_USER, (double)stat->user_ticks },
        { THREAD_SYSTEM, (double)stat->system_ticks },
        { THREAD_BIRTH, (double)stat->start_ticks },
        { THREAD_RUNNABLE, stat->state == 'R' },
        { THREAD_CPU, stat->cpu },
        { THREAD_VOLUNTARY, reading->voluntary },
        { THREAD_INVOLUNTARY, reading->involuntary },
        { THREAD_MIGRATIONS, reading->migrations },
        { THREAD_IO_WAIT, counters->counts_delays ? (double)stat->io_wait_ticks : (double)NAN },
    };
    for (size_t i = 0; i < (run->plan->settings.thread_counters.with_switches ? COUNT_OF(points) : usual); i++)
        trace_add_point(trace, points[i].metric, id, NULL, time_ns, points[i].value);
    const bool stopped = stat->state == 'T' || stat->state == 't';
    if (stopped != (trace_latest(trace, THREAD_STOPPED, id) > 0))
        trace_add_point(trace, THREAD_STOPPED, id, NULL, time_ns, stopped);
}

/* A worker that is told to finish up changes its title, and one that has exited has none. */
static bool has_retired(const sk_target *reactor, const struct trace_thread *thread)
{
    scoped_text struct text title = { 0 };
    if (thread->pid == reactor->pid)
        return false;
    process_read_arguments(reactor->host, thread->pid, &title);
    return !worker_title(reactor->runtime, text_string(&title));
}

struct found {
    bool lives, rests;
    struct thread_reading reading;
};

/* A plain thread that has not run since costs one small read. */
static bool has_rested(const struct run *run, const struct trace_thread *thread)
{
    const int32_t id = trace_thread_id(run->trace, thread);
    struct task_schedstat now;
    return thread->role != ROLE_SHARD && trace_latest(run->trace, THREAD_RUNNABLE, id) == 0 &&
           task_read_schedstat(run->target->host, thread->pid, thread->tid, &now) &&
           (double)now.run_ns == trace_latest(run->trace, THREAD_RUN, id) &&
           (double)now.timeslices == trace_latest(run->trace, THREAD_TIMESLICES, id);
}

/* A reactor's thread may be old, and only newly named. */
static bool is_newborn(const struct run *run, const struct found *found)
{
    const uint64_t unread_ns = now_ns() - trace_end_ns(run->trace);
    return run->trace->whole_tree || !run->target->runtime ||
           (found->reading.stat.start_ticks + 1) * NS_PER_TICK + unread_ns >= clock_read_ns(CLOCK_BOOTTIME);
}

static void add_reading(struct thread_counters *counters, struct run *run, struct trace_thread *thread,
                        const struct found *found, enum moment moment)
{
    struct trace *trace = run->trace;
    const int32_t id = trace_thread_id(trace, thread);
    const bool starts = moment == MOMENT_START;
    double before_ns = trace_latest(trace, THREAD_RUN, id);
    /* All that a thread born within the window has used, it has used there. */
    if (isnan(before_ns) && !starts && is_newborn(run, found)) {
        add_points(counters, run, id, trace_end_ns(trace), &(struct thread_reading){ 0 });
        before_ns = 0;
    }
    if (found->lives && !found->rests)
        add_points(counters, run, id, run->moment_ns, &found->reading);
    else if (trace->whole_tree && before_ns < (double)thread->sampled_ns)
        /* All that is left of one that has exited is its samples. */
        trace_add_point(trace, THREAD_RUN, id, NULL, run->moment_ns, (double)thread->sampled_ns);
    else if (moment == MOMENT_END)
        trace_add_point(trace, THREAD_RUN, id, NULL, run->moment_ns, before_ns);
    if (found->reading.stat.name[0] && run->plan->settings.thread_counters.with_switches)
        thread->name = pool_string(&trace->series.strings, found->reading.stat.name);
    const double risen_ns = starts ? 0 : or_zero(trace_latest(trace, THREAD_RUN, id) - before_ns);
    thread->has_run |= risen_ns > 0;
    thread->has_exited = !found->lives;
    counters->known_run_ns += thread->pid == run->target->pid ? risen_ns : 0;
}

static int read_threads(struct thread_counters *counters, struct run *run, enum moment moment, sk_error *error)
{
    const struct thread_counter_settings *settings = &run->plan->settings.thread_counters;
    struct trace *trace = run->trace;
    scoped_free struct found *all = allocated(calloc(trace->threads.count + 1, sizeof *all), error);
    if (!all)
        return -1;
    array_each (thread, &trace->threads) {
        const int32_t id = trace_thread_id(trace, thread);
        all[id].rests = moment != MOMENT_START && has_rested(run, thread);
        all[id].lives =
            all[id].rests || thread_read(run->target->host, thread->pid, thread->tid,
                                         settings->with_switches ? WITH_SWITCHES : WITH_SCHEDSTAT, &all[id].reading);
        /* One that is gone would seem to have slept for the rest of the window. */
        if (settings->needs_all_shards && thread->role == ROLE_SHARD && !trace->whole_tree &&
            (!all[id].lives || has_retired(run->reactor, thread)) && !isnan(trace_latest(trace, THREAD_RUN, id))) {
            run->gone = true;
            run->lost_shard = thread->shard;
            return 0;
        }
    }
    array_each (thread, &trace->threads)
        add_reading(counters, run, thread, &all[trace_thread_id(trace, thread)], moment);
    return 0;
}

static uint64_t read_process_ticks(const sk_target *target)
{
    struct task_stat stat;
    return process_read_stat(target->host, target->pid, &stat) ? stat.user_ticks + stat.system_ticks : 0;
}

/* Threads that we do not follow, or that lived too briefly for us, still count in their process's total. */
static void account_for_others(const struct thread_counters *counters, struct run *run)
{
    struct trace *trace = run->trace;
    const double missed_ns =
        rise(counters->process_ticks, read_process_ticks(run->target)) * (double)NS_PER_TICK - counters->known_run_ns;
    const double percent = percent_of(missed_ns, (double)(run->moment_ns - counters->start_ns));
    if (!(missed_ns > 4.0 * (double)NS_PER_TICK) ||
        !(percent >= (run->reactor ? OTHER_THREADS_PERCENT : MISSED_PERCENT)))
        return;
    if (run->reactor) {
        trace_remark(trace, "threads that are not shards used %.0f%% of a CPU; 'shardstat -p %d --threads' shows them",
                     percent, trace->pid);
        return;
    }
    trace_remark(trace,
                 "threads that came and went too quickly to be sampled used %.0f%% of a CPU; shardstat counts them",
                 percent);
    const int32_t id = (int32_t)trace->threads.count;
    if (!trace_add_thread(trace, &(struct trace_thread){ .pid = trace->pid,
                                                         .tid = -1,
                                                         .shard = -1,
                                                         .role = ROLE_PLAIN,
                                                         .name = "[exited threads]",
                                                         .profiled = true }))
        return;
    add_points(counters, run, id, counters->start_ns, &(struct thread_reading){ 0 });
    add_points(counters, run, id, run->moment_ns, &(struct thread_reading){ .schedstat.run_ns = (uint64_t)missed_ns });
}

static int open_counters(void *state, struct run *run)
{
    struct thread_counters *counters = state;
    if (run->plan->settings.thread_counters.with_switches &&
        !(counters->counts_delays = delays_are_counted(run->target->host)))
        run_log(run, "kernel.task_delayacct is off, so the wait for disks is n/a");
    return 0;
}

static int poll_counters(void *state, struct run *run, enum moment moment)
{
    struct thread_counters *counters = state;
    if (!is_reading(moment) || run->gone)
        return 0;
    if (moment == MOMENT_START) {
        counters->start_ns = run->moment_ns;
        counters->process_ticks = read_process_ticks(run->target);
        counters->known_run_ns = 0;
    }
    if (read_threads(counters, run, moment, run->error) < 0)
        return -1;
    if (moment == MOMENT_END && !run->gone && run->plan->settings.thread_counters.accounts_for_others)
        account_for_others(counters, run);
    return 0;
}

const struct source thread_counters_source = { .name = "thread counters",
                                               .state_bytes = sizeof(struct thread_counters),
                                               .open = open_counters,
                                               .poll = poll_counters };
