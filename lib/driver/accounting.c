#include "driver/accounting.h"
#include "runtime/shards.h"

#include "base/clock.h"
#include "base/number.h"

#define MISSED_PERCENT 5.0
#define OTHER_THREADS_PERCENT 50.0

/* False, with `counters` left as they were, when the thread is gone. */
static bool read_counters(const struct host *host, const struct observed_thread *thread,
                          struct thread_counters *counters)
{
    struct task_schedstat schedstat;
    struct task_stat stat;
    if (!task_read_schedstat(host, thread->pid, thread->tid, &schedstat) ||
        !task_read_stat(host, thread->pid, thread->tid, &stat))
        return false;
    *counters = (struct thread_counters){ .valid = true,
                                          .stopped = stat.state == 'T' || stat.state == 't',
                                          .run_ns = schedstat.run_ns,
                                          .wait_ns = schedstat.wait_ns,
                                          .timeslices = schedstat.timeslices,
                                          .minor_faults = stat.minor_faults,
                                          .major_faults = stat.major_faults,
                                          .user_ticks = stat.user_ticks,
                                          .system_ticks = stat.system_ticks,
                                          .children_ns = counters->children_ns,
                                          .children_wait_ns = counters->children_wait_ns };
    return true;
}

static uint64_t read_process_ticks(const sk_target *target)
{
    struct task_stat stat;
    return process_read_stat(target->host, target->pid, &stat) ? stat.user_ticks + stat.system_ticks : 0;
}

static void read_start(struct accounting *accounting)
{
    const sk_target *target = accounting->target;
    if (!accounting->without_interrupts)
        interrupts_read(target->host, &accounting->interrupts);
    cpu_times_read(target->host, &accounting->cpu_times);
    accounting->host_read_ns = now_ns();
    accounting->process_ticks = read_process_ticks(target);
    accounting->observation->quota.known = cgroup_read_quotas(target->host, target->pid, &accounting->quotas);
    accounting->others_wait_ns = accounting->quotas.count ? cgroup_others_wait_ns(target->host, target->pid) : 0;
}

void accounting_open_window(struct accounting *accounting)
{
    const sk_target *target = accounting->target;
    struct observation *observation = accounting->observation;
    read_start(accounting);
    observation->start_ns = observation->end_ns = now_ns();
    array_each (thread, &observation->threads) {
        read_counters(target->host, thread, &thread->after);
        thread->before = thread->after;
    }
}

static void read_throttling(struct accounting *accounting)
{
    struct observation *observation = accounting->observation;
    scoped_array quota_array quotas = { 0 };
    if (accounting->quotas.count)
        cgroup_read_quotas(accounting->target->host, accounting->target->pid, &quotas);
    array_each (late, &quotas)
        array_each (early, &accounting->quotas)
            if (equal(early->cgroup.directory, late->cgroup.directory) && late->throttled_ns >= early->throttled_ns &&
                late->throttled_ns - early->throttled_ns >= observation->quota.throttled_ns)
                observation->quota =
                    (struct observed_quota){ .known = true,
                                             .cgroup = pool_string(&observation->strings, cgroup_name(&late->cgroup)),
                                             .cpus = late->cpus,
                                             .throttled_ns = late->throttled_ns - early->throttled_ns };
}

bool accounting_skip_gap(struct accounting *accounting)
{
    struct observation *observation = accounting->observation;
    const uint64_t paused_ns = observation->end_ns;
    const uint64_t throttled_ns = observation->quota.throttled_ns;
    scoped_array ARRAY(struct thread_counters) paused = { 0 };
    array_each (thread, &observation->threads)
        (void)array_add(&paused, thread->after);
    if (!accounting_extend_window(accounting))
        return false;
    observation->start_ns += observation->end_ns - paused_ns;
    array_each (quota, &accounting->quotas)
        if (observation->quota.cgroup && equal(cgroup_name(&quota->cgroup), observation->quota.cgroup))
            quota->throttled_ns += observation->quota.throttled_ns - throttled_ns;
    observation->quota.throttled_ns = throttled_ns;
    for (size_t i = 0; i < observation->threads.count; i++) {
        struct thread_counters unborn = { 0 };
        uint64_t *before[COUNTER_TOTALS];
        uint64_t *after[COUNTER_TOTALS];
        uint64_t *at_pause[COUNTER_TOTALS];
        counter_totals(&observation->threads.items[i].before, before);
        counter_totals(&observation->threads.items[i].after, after);
        counter_totals(i < paused.count ? &paused.items[i] : &unborn, at_pause);
        for (size_t total = 0; total < COUNTER_TOTALS; total++)
            *before[total] += *after[total] - *at_pause[total];
    }
    return true;
}

/* A worker that is told to finish up changes its title, and one that has exited has none. */
static bool has_retired(const sk_target *target, const struct observed_thread *thread)
{
    scoped_text struct text title = { 0 };
    if (thread->pid == target->pid)
        return false;
    process_read_arguments(target->host, thread->pid, &title);
    return !worker_title(target->runtime, text_string(&title));
}

/* All of them or none: one that is gone would seem to have slept for the rest of the window. */
static bool read_shards(struct accounting *accounting)
{
    scoped_array ARRAY(struct thread_counters) readings = { 0 };
    array_each (thread, &accounting->observation->threads) {
        struct thread_counters counters = thread->after;
        if (thread->role == ROLE_SHARD &&
            (!read_counters(accounting->target->host, thread, &counters) || has_retired(accounting->target, thread)) &&
            thread->after.valid) {
            accounting->lost_shard = thread;
            return false;
        }
        if (!array_add(&readings, counters))
            return false;
    }
    for (size_t i = 0; i < readings.count; i++)
        accounting->observation->threads.items[i].after = readings.items[i];
    return true;
}

bool accounting_extend_window(struct accounting *accounting)
{
    const sk_target *target = accounting->target;
    struct observation *observation = accounting->observation;
    /* One that we launched stays readable until we reap it. */
    if (!observation->whole_tree && (!target_is_running(target) || (target->runtime && !read_shards(accounting))))
        return false;
    if (!target->runtime || observation->whole_tree)
        roster_add_new_threads(target, observation);
    if (observation->whole_tree)
        roster_look_for_shards(&accounting->launched, target->host, observation);
    observation->end_ns = now_ns();
    array_each (thread, &observation->threads)
        /* All that is left of one that has exited is its samples. */
        if ((observation->whole_tree || thread->role != ROLE_SHARD) &&
            !read_counters(target->host, thread, &thread->after) && observation->whole_tree &&
            thread->after.run_ns < thread->before.run_ns + thread->sampled_ns)
            thread->after.run_ns = thread->before.run_ns + thread->sampled_ns;
    read_throttling(accounting);
    return true;
}

/* What the process's total has beyond the threads that we know. */
static double missed_time_ns(const struct accounting *accounting)
{
    double missed_ns = rise(accounting->process_ticks, read_process_ticks(accounting->target)) * (double)NS_PER_TICK;
    array_each (thread, &accounting->observation->threads)
        if (thread->pid == accounting->target->pid)
            missed_ns -= or_zero(rise(thread->before.run_ns, thread->after.run_ns));
    return missed_ns > 4.0 * (double)NS_PER_TICK ? missed_ns : 0;
}

static void remark_on_other_threads(struct accounting *accounting)
{
    const double percent = percent_of(missed_time_ns(accounting), observation_window_ns(accounting->observation));
    if (percent >= OTHER_THREADS_PERCENT)
        observation_remark(accounting->observation,
                           "threads that are not shards used %.0f%% of a CPU; 'shardstat -p %d --threads' shows them",
                           percent, accounting->target->pid);
}

/* Threads that lived too briefly for us still count in their process's total. */
static void add_missed_threads(struct accounting *accounting)
{
    struct observation *observation = accounting->observation;
    const double missed_ns = missed_time_ns(accounting);
    const double percent = percent_of(missed_ns, observation_window_ns(observation));
    if (!(percent >= MISSED_PERCENT))
        return;
    observation_remark(
        observation, "threads that came and went too quickly to be sampled used %.0f%% of a CPU; shardstat counts them",
        percent);
    observation_add_thread(observation,
                           &(struct observed_thread){ .pid = observation->pid,
                                                      .tid = -1,
                                                      .shard = -1,
                                                      .role = ROLE_PLAIN,
                                                      .name = "[exited threads]",
                                                      .profiled = true,
                                                      .before.valid = true,
                                                      .after = { .valid = true, .run_ns = (uint64_t)missed_ns } });
}

void accounting_close_window(struct accounting *accounting)
{
    const sk_target *target = accounting->target;
    struct observation *observation = accounting->observation;
    if (accounting->counts_exited)
        (target->runtime ? remark_on_other_threads : add_missed_threads)(accounting);
    if (observation->quota.throttled_ns)
        observation->quota.others_wait_ns =
            (uint64_t)or_zero(rise(accounting->others_wait_ns, cgroup_others_wait_ns(target->host, target->pid)));
    scoped_array cpu_times_array times = { 0 };
    scoped(interrupts_free) struct interrupt_table interrupts = { 0 };
    const double seconds = seconds_of(now_ns() - accounting->host_read_ns);
    cpu_times_read(target->host, &times);
    if (!accounting->without_interrupts)
        interrupts_read(target->host, &interrupts);
    cpu_usage_between(&accounting->cpu_times, &times, seconds, &observation->cpu_usage);
    interrupts_between(&accounting->interrupts, &interrupts, seconds, &observation->interrupts);
    scoped_free char *status = host_read(target->host, NULL, "proc/%d/status", target->pid);
    if (status && field_number(status, "VmSwap:", &observation->swapped_bytes))
        observation->swapped_bytes *= 1024;
}

bool accounting_roll_window(struct accounting *accounting)
{
    struct observation *observation = accounting->observation;
    observation->start_ns = observation->end_ns;
    observation->quota.throttled_ns = 0;
    array_each (thread, &observation->threads)
        thread->before = thread->after;
    if (!accounting_extend_window(accounting))
        return false;
    accounting_close_window(accounting);
    read_start(accounting);
    return true;
}

void accounting_free(struct accounting *accounting)
{
    array_free(&accounting->cpu_times);
    interrupts_free(&accounting->interrupts);
    array_free(&accounting->quotas);
}
