/* The threads of a process or of a tree of them, as they come and go, and what those processes used in all. */
#include "source/source.h"

#include "host/process_totals.h"
#include "host/tree.h"

struct process_tree {
    id_array pids;
    process_total_array totals;
    uint64_t read_ns;
};

/* Drops the processes that are gone, or whose id has a new owner, and finds new workers and descendants. */
static bool find_processes(struct process_tree *tree, const struct run *run)
{
    const struct process_tree_settings *settings = &run->plan->settings.process_tree;
    const struct host *host = run->target->host;
    size_t kept = 0;
    array_each (pid, &tree->pids) {
        const struct process_total *known = array_find_id(&tree->totals, *pid);
        struct task_stat stat;
        if (process_read_stat(host, *pid, &stat) && (!known || known->start_ticks == stat.start_ticks))
            tree->pids.items[kept++] = *pid;
    }
    tree->pids.count = kept;
    array_each (thread, &run->target->threads)
        if (kept && thread->pid != run->target->pid && !ids_add_once(&tree->pids, thread->pid))
            return false;
    if (settings->children &&
        ((settings->launched && !array_add(&tree->pids, getpid())) || !process_add_descendants(host, &tree->pids)))
        return false;
    const int32_t *own = array_find_id(&tree->pids, getpid());
    if (own)
        array_remove(&tree->pids, (size_t)(own - tree->pids.items), 1);
    return true;
}

static struct trace_thread *find_or_add(struct trace *trace, int32_t pid, int32_t tid)
{
    struct trace_thread *known = trace_find_thread(trace, tid);
    const struct trace_thread fresh = {
        .pid = pid, .tid = tid, .shard = -1, .role = ROLE_PLAIN, .name = "", .is_new = true
    };
    return known ? known : trace_add_thread(trace, &fresh);
}

static bool is_chosen(const struct plan *plan, const struct target_thread *thread)
{
    const struct process_tree_settings *settings = &plan->settings.process_tree;
    if (settings->tid)
        return thread->tid == settings->tid;
    return (thread->role == ROLE_SHARD || settings->all_threads) &&
           (!plan->options.shards || cpus_has(plan->profiled, thread->shard));
}

/* The target may have been read again, and then gives other roles. */
static void add_target_threads(struct run *run)
{
    const struct plan *plan = run->plan;
    array_each (thread, &run->trace->threads)
        thread->role = ROLE_PLAIN;
    array_each (thread, &run->target->threads) {
        const bool listed = plan->settings.process_tree.only_chosen && is_chosen(plan, thread);
        struct trace_thread *own = listed || (plan->settings.process_tree.with_shards && thread->role != ROLE_PLAIN)
                                       ? find_or_add(run->trace, thread->pid, thread->tid)
                                       : trace_find_thread(run->trace, thread->tid);
        if (!own)
            continue;
        own->listed |= listed;
        own->role = thread->role;
        own->shard = thread->shard;
        own->profiled = thread->role == ROLE_SHARD && cpus_has(plan->profiled, thread->shard);
        if (thread->cpus)
            hwloc_bitmap_copy(own->cpus, thread->cpus);
    }
}

static bool find_threads(struct process_tree *tree, struct run *run)
{
    scoped_array id_array tids = { 0 };
    if (!find_processes(tree, run))
        return false;
    array_each (pid, &tree->pids) {
        if (run->plan->settings.process_tree.only_chosen ||
            host_list(run->target->host, &tids, "proc/%d/task", *pid) < 0)
            continue;
        array_each (tid, &tids) {
            struct trace_thread *thread = find_or_add(run->trace, *pid, *tid);
            if (!thread)
                return false;
            thread->listed = true;
        }
    }
    add_target_threads(run);
    array_each (thread, &run->trace->threads)
        thread->listed &= array_find_id(&tree->pids, thread->pid) != NULL;
    return true;
}

static bool read_totals(struct process_tree *tree, struct run *run, bool starts)
{
    const struct process_tree_settings *settings = &run->plan->settings.process_tree;
    const struct metric *const metrics[TOTAL_COUNT] = { PROCESS_USER, PROCESS_SYSTEM, PROCESS_MINOR_FAULTS,
                                                        PROCESS_MAJOR_FAULTS };
    scoped_array process_total_array before = tree->totals;
    struct task_stat stat;
    double pages = 0;
    double processes = 0;
    tree->totals = (process_total_array){ 0 };
    array_each (pid, &tree->pids) {
        if (!process_read_stat(run->target->host, *pid, &stat))
            continue;
        if (!array_add(&tree->totals, total_of(*pid, &stat, TOTAL_OWN | (settings->children ? TOTAL_REAPED : 0))))
            return false;
        pages += (double)stat.resident_pages;
        processes += settings->launched || stat.state != 'Z' || stat.threads > 1;
    }
    if (settings->launched && process_read_stat(run->target->host, getpid(), &stat) &&
        !array_add(&tree->totals, total_of(getpid(), &stat, TOTAL_REAPED)))
        return false;
    array_sort(&tree->totals, compare_ids);
    double rises[TOTAL_COUNT];
    totals_between(&before, &tree->totals, rises);
    for (size_t i = 0; i < TOTAL_COUNT && !starts; i++)
        trace_add_rise(run->trace, metrics[i], 0, NULL, tree->read_ns, run->moment_ns, rises[i]);
    trace_add_point(run->trace, PROCESS_RESIDENT, 0, NULL, run->moment_ns, pages * (double)sysconf(_SC_PAGESIZE));
    trace_add_point(run->trace, PROCESS_COUNT, 0, NULL, run->moment_ns, processes);
    tree->read_ns = run->moment_ns;
    return true;
}

static int open_tree(void *state, struct run *run)
{
    struct process_tree *tree = state;
    if (!array_add(&tree->pids, run->target->pid) || !find_threads(tree, run))
        return fail_memory(run->error);
    run_log(run, "following %zu thread%s", run->trace->threads.count, plural(run->trace->threads.count));
    return 0;
}

static int poll_tree(void *state, struct run *run, enum moment moment)
{
    array_each (thread, &run->trace->threads)
        thread->is_new = false;
    const bool finds = is_reading(moment) || (moment == MOMENT_TICK && run->plan->settings.process_tree.finds_early);
    return (finds && !find_threads(state, run)) ||
                   (is_reading(moment) && !read_totals(state, run, moment == MOMENT_START))
               ? fail_memory(run->error)
               : 0;
}

static void close_tree(void *state)
{
    struct process_tree *tree = state;
    array_free(&tree->pids);
    array_free(&tree->totals);
}

const struct source process_tree_source = { .name = "process tree",
                                            .state_bytes = sizeof(struct process_tree),
                                            .open = open_tree,
                                            .poll = poll_tree,
                                            .close = close_tree };
