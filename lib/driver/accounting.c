#include "driver/accounting.h"

#include "base/clock.h"

int accounting_add_threads(const sk_target *target, const struct plan *plan, struct observation *observation,
                           sk_error *error)
{
    observation->pid = target->pid;
    observation->ns_pid = target->ns_pid;
    observation->name = pool_string(&observation->strings, target->name);
    array_each (thread, &target->threads) {
        if (target->runtime && thread->role == ROLE_PLAIN)
            continue;
        const bool shard = thread->role == ROLE_SHARD;
        const bool profiled = target->runtime ? shard && cpus_has(plan->profiled, thread->shard)
                                              : !plan->cpus || hwloc_bitmap_intersects(plan->cpus, thread->cpus);
        const bool surveyed = shard && plan->surveyed && cpus_has(plan->surveyed, thread->shard);
        const struct observed_thread added = { .pid = target->pid,
                                               .tid = thread->tid,
                                               .shard = thread->shard,
                                               .role = thread->role,
                                               .name = thread->name,
                                               .cpus = thread->cpus,
                                               .profiled = profiled,
                                               .sampled = plan->take_samples && (profiled || surveyed) };
        if (!observation_add_thread(observation, &added))
            return fail_memory(error);
    }
    return 0;
}

/* Leaves `counters` as they were when the thread is gone. */
static void read_counters(const struct host *host, const struct observed_thread *thread,
                          struct thread_counters *counters)
{
    struct task_schedstat schedstat;
    struct task_stat stat;
    if (!task_read_schedstat(host, thread->pid, thread->tid, &schedstat) ||
        !task_read_stat(host, thread->pid, thread->tid, &stat))
        return;
    *counters = (struct thread_counters){ .valid = true,
                                          .run_ns = schedstat.run_ns,
                                          .wait_ns = schedstat.wait_ns,
                                          .user_ticks = stat.user_ticks,
                                          .system_ticks = stat.system_ticks };
}

void accounting_open_window(const sk_target *target, struct observation *observation)
{
    observation->start_ns = observation->end_ns = now_ns();
    array_each (thread, &observation->threads) {
        read_counters(target->host, thread, &thread->before);
        thread->after = thread->before;
    }
}

/* All that a thread born within the window has used, it has used within the window. */
static void add_new_threads(const sk_target *target, struct observation *observation)
{
    scoped_array id_array tids = { 0 };
    host_list(target->host, &tids, "proc/%d/task", target->pid);
    array_each (tid, &tids) {
        char name[TASK_NAME_BYTES];
        if (observation_thread(observation, *tid) || !task_read_name(target->host, target->pid, *tid, name))
            continue;
        scoped_cpus hwloc_bitmap_t cpus = task_read_affinity(target->host, target->pid, *tid);
        observation_add_thread(observation, &(struct observed_thread){ .pid = target->pid,
                                                                       .tid = *tid,
                                                                       .shard = -1,
                                                                       .role = ROLE_PLAIN,
                                                                       .name = name,
                                                                       .cpus = cpus,
                                                                       .sampled = observation->frequency_hz,
                                                                       .profiled = true,
                                                                       .before.valid = true });
    }
}

bool accounting_extend_window(const sk_target *target, struct observation *observation)
{
    if (!target_is_running(target))
        return false;
    if (!target->runtime)
        add_new_threads(target, observation);
    observation->end_ns = now_ns();
    array_each (thread, &observation->threads)
        read_counters(target->host, thread, &thread->after);
    return true;
}
