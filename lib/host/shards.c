#include "host/shards.h"

#include "base/number.h"
#include "host/tree.h"

struct aged_thread {
    uint64_t start_ticks;
    struct target_thread *thread;
};

/* The main thread is the oldest, and ids rise within a tick. */
static struct aged_thread aged(const sk_target *target, struct target_thread *thread)
{
    struct task_stat stat;
    const bool known = thread->tid != target->pid && task_read_stat(target->host, thread->pid, thread->tid, &stat);
    return (struct aged_thread){ .start_ticks = known ? stat.start_ticks + 1 : 0, .thread = thread };
}

static int oldest_first(const void *left, const void *right)
{
    const struct aged_thread *a = left;
    const struct aged_thread *b = right;
    return a->start_ticks != b->start_ticks ? COMPARE(a->start_ticks, b->start_ticks)
                                            : COMPARE(a->thread->tid, b->thread->tid);
}

/* A thread inherits its creator's name, so of several with a shard's name the oldest is the shard. */
static bool claim(sk_target *target, struct map *owners, struct target_thread *thread, int32_t shard)
{
    const uint32_t index = map_get(owners, (uint64_t)shard);
    if (index != NO_INDEX) {
        const struct aged_thread intruders[] = { aged(target, &target->threads.items[index]), aged(target, thread) };
        if (oldest_first(&intruders[0], &intruders[1]) < 0)
            return true;
        intruders[0].thread->role = ROLE_PLAIN;
        intruders[0].thread->shard = -1;
    }
    thread->role = ROLE_SHARD;
    thread->shard = shard;
    return map_put(owners, (uint64_t)shard, (size_t)(thread - target->threads.items));
}

static int only_cpu(const sk_target *target, const struct target_thread *thread)
{
    scoped_cpus hwloc_bitmap_t cpus = task_read_affinity(target->host, thread->pid, thread->tid);
    return cpus ? cpus_only(cpus) : -1;
}

static int32_t lowest_free(const struct map *owners, int32_t shard)
{
    while (map_get(owners, (uint64_t)shard) != NO_INDEX)
        shard++;
    return shard;
}

/* In a number or a list such as "5@0,(6-7)@(1,2)", where CPUs follow each @: the first that has no thread, or -1. */
static int32_t first_free_in(const char *list, const struct map *owners)
{
    while (*list) {
        uint64_t shard;
        if (*list == '@')
            list += strcspn(list, list[1] == '(' ? ")" : ",");
        else if (!scan_decimal(&list, &shard))
            list++;
        else if (shard < CPUS_MAX && map_get(owners, shard) == NO_INDEX)
            return (int32_t)shard;
    }
    return -1;
}

/* Where the others' numbers are not their CPUs, the main thread's is not either, and it usually has the lowest. */
static int32_t main_shard_by_cpu(const sk_target *target, const struct map *owners,
                                 const struct target_thread *main_thread)
{
    int32_t shard;
    array_each (flag, &target->runtime->main_flags) {
        const char *value = arguments_find(&target->arguments, *flag);
        if (value && (shard = first_free_in(value, owners)) >= 0)
            return shard;
    }
    shard = only_cpu(target, main_thread);
    array_each (thread, &target->threads)
        if (thread->role == ROLE_SHARD && (thread->shard == shard || thread->shard != only_cpu(target, thread)))
            shard = -1;
    return shard >= 0 ? shard : lowest_free(owners, 0);
}

static bool assign_by_name(sk_target *target, struct map *owners)
{
    const struct runtime *runtime = target->runtime;
    struct target_thread *main_thread = NULL;
    array_each (thread, &target->threads) {
        int32_t shard;
        if (thread->tid == target->pid && runtime->main_shard != -1)
            main_thread = thread;
        else if (thread_matches(&runtime->shard_threads, thread->name, &shard) && !claim(target, owners, thread, shard))
            return false;
        else if (thread->role != ROLE_SHARD && thread_matches(&runtime->helper_threads, thread->name, &thread->shard))
            thread->role = ROLE_HELPER;
    }
    return !main_thread ||
           claim(target, owners, main_thread,
                 runtime->main_shard >= 0 ? runtime->main_shard : main_shard_by_cpu(target, owners, main_thread));
}

bool worker_title(const struct runtime *runtime, const char *title)
{
    /* A title is written over the arguments, and what is left of those may be blanked. */
    scoped_free char *copy = runtime->worker_titles.count ? strdup(title) : NULL;
    return copy && matches_any(&runtime->worker_titles, trim(copy));
}

static bool add_workers(sk_target *target)
{
    scoped_array id_array children = { 0 };
    scoped_text struct text arguments = { 0 };
    if (target->runtime->worker_titles.count && !worker_title(target->runtime, text_string(&target->arguments)))
        process_list_children(target->host, target->pid, &children);
    array_each (pid, &children) {
        char name[TASK_NAME_BYTES];
        process_read_arguments(target->host, *pid, &arguments);
        if (worker_title(target->runtime, text_string(&arguments)) && task_read_name(target->host, *pid, *pid, name) &&
            !array_add(&target->threads, (struct target_thread){ .pid = *pid,
                                                                 .tid = *pid,
                                                                 .shard = -1,
                                                                 .role = ROLE_PLAIN,
                                                                 .name = pool_string(&target->strings, name) }))
            return false;
    }
    return true;
}

static bool assign_by_age(sk_target *target, struct map *owners)
{
    const struct runtime *runtime = target->runtime;
    scoped_array ARRAY(struct aged_thread) nameless = { 0 };
    array_each (thread, &target->threads)
        if (thread->role == ROLE_PLAIN &&
            (thread->pid != target->pid || matches_any(&runtime->unnumbered_threads, thread->name)) &&
            !array_add(&nameless, aged(target, thread)))
            return false;
    array_sort(&nameless, oldest_first);
    int32_t shard = runtime->first_shard < 0 ? 0 : runtime->first_shard;
    array_each (next, &nameless)
        if ((shard = lowest_free(owners, shard)) < CPUS_MAX && !claim(target, owners, next->thread, shard))
            return false;
    return true;
}

bool shards_assign(sk_target *target)
{
    scoped(map_free) struct map owners = { 0 };
    if (!assign_by_name(target, &owners) || !add_workers(target) || !assign_by_age(target, &owners))
        return false;
    if (!owners.count)
        target->runtime = NULL;
    return true;
}
