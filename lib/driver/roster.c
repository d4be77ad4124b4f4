#include "driver/roster.h"

#include "base/clock.h"

int roster_add_threads(const sk_target *target, const struct plan *plan, struct observation *observation,
                       sk_error *error)
{
    observation->pid = target->pid;
    observation->unix_time = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;
    observation->keeps_timeline = plan->extras.with_timeline || plan->extras.recordings.count;
    observation->boot_id = host_boot_id(target->host, &observation->strings);
    observation->whole_tree = plan->extras.release;
    observation->event = plan->extras.event ? pool_string(&observation->strings, plan->extras.event) : NULL;
    observation->counts_only = observation->event;
    observation->period = plan->event.sample_period;
    observation->ns_pid = target->ns_pid;
    observation->name = pool_string(&observation->strings, target->name);
    if (target->rules && !target->runtime && !observation->whole_tree && target->rules->shard_threads.count)
        observation_remark(
            observation, "no thread is named like %s, so there are no shards; compare %s's 'thread' with 'ps -T -p %d'",
            target->rules->shard_threads.items[0], target->rules->name, target->pid);
    array_each (thread, &target->threads) {
        if (target->runtime && thread->role == ROLE_PLAIN)
            continue;
        const bool shard = thread->role == ROLE_SHARD;
        const bool profiled = target->runtime ? shard && cpus_has(plan->profiled, thread->shard)
                                              : !plan->cpus || hwloc_bitmap_intersects(plan->cpus, thread->cpus);
        const bool surveyed = shard && plan->surveyed && cpus_has(plan->surveyed, thread->shard);
        const struct observed_thread added = { .pid = thread->pid,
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

/* All that a thread born within the window has used, it has used within the window. */
void roster_add_new_threads(const sk_target *target, struct observation *observation)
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
                                                                       .sampled = observation->stack_bytes,
                                                                       .profiled = true,
                                                                       .before.valid = true });
    }
}

/* Whether the process is a reactor. */
static bool adopt_roles(struct launched *launched, const struct host *host, struct observation *observation,
                        int32_t pid)
{
    scoped(target_free_scoped) sk_target *now = target_read(host, launched->catalog, pid, true, NULL);
    if (!now)
        return false;
    if (pid == observation->pid)
        observation->name = pool_string(&observation->strings, now->name);
    launched->rules = now->rules ? now->rules : launched->rules;
    array_each (thread, &now->threads) {
        struct observed_thread *known = observation_thread(observation, thread->tid);
        if (known && thread->role != ROLE_PLAIN) {
            known->role = thread->role;
            known->shard = thread->shard;
            known->name = pool_string(&observation->strings, thread->name);
        }
        if (known && thread->cpus)
            hwloc_bitmap_copy(known->cpus, thread->cpus);
    }
    return now->runtime;
}

void roster_look_for_shards(struct launched *launched, const struct host *host, struct observation *observation)
{
    char name[TASK_NAME_BYTES];
    /* All that is left of one that has already exited. */
    if (task_read_name(host, observation->pid, observation->pid, name))
        observation->name = pool_string(&observation->strings, name);
    if (launched->sharded_pid) {
        adopt_roles(launched, host, observation, launched->sharded_pid);
        return;
    }
    int32_t tried = 0;
    array_each (thread, &observation->threads) {
        if (!launched->sharded_pid && thread->pid != tried && adopt_roles(launched, host, observation, thread->pid))
            launched->sharded_pid = thread->pid;
        tried = thread->pid;
    }
}
