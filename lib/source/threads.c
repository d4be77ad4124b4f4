/* Which threads the trace has, and their roles. It follows a target that gains shards, and notices one that is gone. */
#include "source/source.h"

#include "base/clock.h"

/* A program names and pins its threads some time after it starts them. */
#define SETTLING_NS (1500 * NS_PER_MS)

struct threads {
    sk_target *reactor; /* the latest reading that had shards, or NULL */
    size_t first_count; /* of the threads that were there when we attached */
    struct task_stat stat;
    uint64_t settled_ns;
};

static bool add_thread(struct run *run, const struct target_thread *thread, bool profiled, bool sampled)
{
    return trace_add_thread(run->trace, &(struct trace_thread){ .pid = thread->pid,
                                                                .tid = thread->tid,
                                                                .shard = thread->shard,
                                                                .role = thread->role,
                                                                .name = thread->name,
                                                                .cpus = thread->cpus,
                                                                .profiled = profiled,
                                                                .sampled = sampled });
}

static bool is_on_chosen_cpus(const struct plan *plan, const struct target_thread *thread)
{
    return !plan->cpus || (thread->cpus && hwloc_bitmap_intersects(plan->cpus, thread->cpus));
}

static int open_threads(void *state, struct run *run)
{
    struct threads *threads = state;
    const sk_target *target = run->target;
    const struct plan *plan = run->plan;
    if (target->rules && !target->runtime && !run->trace->whole_tree && target->rules->shard_threads.count)
        trace_remark(run->trace,
                     "no thread is named like %s, so there are no shards; compare %s's 'thread' with 'ps -T -p %d'",
                     target->rules->shard_threads.items[0], target->rules->name, target->pid);
    array_each (thread, &target->threads) {
        if (target->runtime && thread->role == ROLE_PLAIN)
            continue;
        const bool shard = thread->role == ROLE_SHARD;
        const bool profiled =
            target->runtime ? shard && cpus_has(plan->profiled, thread->shard) : is_on_chosen_cpus(plan, thread);
        if (!add_thread(run, thread, profiled, false))
            return fail_memory(run->error);
    }
    threads->first_count = run->trace->threads.count;
    process_read_stat(target->host, target->pid, &threads->stat);
    if (clock_read_ns(CLOCK_BOOTTIME) < target->start_ticks * NS_PER_TICK + SETTLING_NS)
        threads->settled_ns = now_ns() + SETTLING_NS;
    run_log(run, "%s (pid %d) has %zu threads and %zu shards; its runtime description is %s", target->name, target->pid,
            target->threads.count, target->runtime ? target->row_count : 0,
            target->rules ? target->rules->name : "none");
    return 0;
}

static void add_plain_threads(struct run *run)
{
    const sk_target *target = run->target;
    scoped_array id_array tids = { 0 };
    host_list(target->host, &tids, "proc/%d/task", target->pid);
    array_each (tid, &tids) {
        char name[TASK_NAME_BYTES];
        if (trace_find_thread(run->trace, *tid) || !task_read_name(target->host, target->pid, *tid, name))
            continue;
        scoped_cpus hwloc_bitmap_t cpus = task_read_affinity(target->host, target->pid, *tid);
        const struct target_thread thread = {
            .pid = target->pid, .tid = *tid, .shard = -1, .role = ROLE_PLAIN, .name = name, .cpus = cpus
        };
        add_thread(run, &thread, true, run->trace->stack_bytes);
    }
}

static bool has_shard(const struct trace *trace, int32_t shard)
{
    return array_find(thread, &trace->threads, thread->role == ROLE_SHARD && thread->shard == shard);
}

static void adopt_role(const struct threads *threads, struct run *run, const struct target_thread *thread)
{
    struct trace *trace = run->trace;
    struct trace_thread *known = trace_find_thread(trace, thread->tid);
    const bool shard = thread->role == ROLE_SHARD;
    if (!known) {
        const bool profiled = shard && !run->plan->options.shards && is_on_chosen_cpus(run->plan, thread);
        /* One that replaces another belongs to the next window. */
        if (thread->role != ROLE_PLAIN && !(shard && has_shard(trace, thread->shard)))
            add_thread(run, thread, profiled, profiled && trace->stack_bytes);
        return;
    }
    if (run->target->runtime && !trace->whole_tree && known < trace->threads.items + threads->first_count)
        return;
    if (thread->role != ROLE_PLAIN) {
        known->role = thread->role;
        known->shard = thread->shard;
        known->name = pool_string(&trace->strings, thread->name);
    }
    if (thread->cpus)
        hwloc_bitmap_copy(known->cpus, thread->cpus);
    known->revision++;
}

static void read_again(struct threads *threads, struct run *run, int32_t pid)
{
    scoped(target_free_scoped) sk_target *now = target_read(run->target->host, run->target->catalog, pid, true, NULL);
    if (!now)
        return;
    if (pid == run->trace->pid)
        run->trace->name = pool_string(&run->trace->strings, now->name);
    run->rules = now->rules ? now->rules : run->rules;
    array_each (thread, &now->threads)
        adopt_role(threads, run, thread);
    if (now->runtime) {
        target_free(threads->reactor);
        run->reactor = threads->reactor = take(now);
    }
}

/* The reactor may be a child of the script that we launched. */
static void follow_launched(struct threads *threads, struct run *run)
{
    struct trace *trace = run->trace;
    char name[TASK_NAME_BYTES];
    /* All that is left of one that has already exited. */
    if (task_read_name(run->target->host, trace->pid, trace->pid, name))
        trace->name = pool_string(&trace->strings, name);
    if (threads->reactor)
        read_again(threads, run, threads->reactor->pid);
    for (size_t i = 0; i < trace->threads.count && !threads->reactor; i++)
        if (!i || trace->threads.items[i].pid != trace->threads.items[i - 1].pid)
            read_again(threads, run, trace->threads.items[i].pid);
}

static void follow_attached(struct threads *threads, struct run *run)
{
    struct task_stat stat;
    if (!process_read_stat(run->target->host, run->target->pid, &stat))
        return;
    if (stat.threads != threads->stat.threads || stat.stack_start != threads->stat.stack_start)
        threads->settled_ns = run->moment_ns + SETTLING_NS;
    threads->stat = stat;
    if (run->moment_ns < threads->settled_ns)
        read_again(threads, run, run->target->pid);
}

static int poll_threads(void *state, struct run *run, enum moment moment)
{
    const bool launched = run->trace->whole_tree;
    if (!is_reading(moment) && !(moment == MOMENT_TICK && run->paused))
        return 0;
    /* One that we launched stays readable until we reap it. */
    run->gone |= !launched && !target_is_running(run->target);
    if (run->gone || moment == MOMENT_TICK)
        return 0;
    if (launched || !run->reactor)
        add_plain_threads(run);
    (launched ? follow_launched : follow_attached)(state, run);
    return 0;
}

static void close_threads(void *state)
{
    const struct threads *threads = state;
    target_free(threads->reactor);
}

const struct source threads_source = { .name = "threads",
                                       .state_bytes = sizeof(struct threads),
                                       .open = open_threads,
                                       .poll = poll_threads,
                                       .close = close_threads };
