#include "host/target.h"

#include "host/shards.h"
#include "host/tree.h"

#include <limits.h>

bool process_read_names(const struct host *host, int32_t pid, struct pool *strings, string_array *names)
{
    char text[PATH_MAX];
    struct task_stat stat;
    if (!task_read_name(host, pid, pid, text))
        snprintf(text, sizeof text, "%s", process_read_stat(host, pid, &stat) ? stat.name : "");
    bool whole = array_add(names, pool_string(strings, text));
    if (host_read_link(host, text, sizeof text, "proc/%d/exe", pid)) {
        const char *name = base_name(text);
        const size_t length = strlen(name) - (ends_with(name, " (deleted)") ? strlen(" (deleted)") : 0);
        whole = whole && array_add(names, pool_substring(strings, name, length));
    }
    if (host_read_into(host, text, sizeof text, "proc/%d/cmdline", pid) > 0)
        whole = whole && array_add(names, pool_string(strings, base_name(text)));
    return whole;
}

static int gone(int32_t pid, sk_error *error)
{
    return fail(error, SK_NOT_FOUND, "there is no process %d; 'shardmap --all' lists the reactors that are running",
                pid);
}

static int read_threads(sk_target *target, string_array *names, sk_error *error)
{
    scoped_array id_array tids = { 0 };
    if (host_list(target->host, &tids, "proc/%d/task", target->pid) < 0)
        return errno == ENOENT || errno == ESRCH ? gone(target->pid, error)
                                                 : fail_errno(error, "cannot list the threads of pid %d", target->pid);
    array_each (tid, &tids) {
        char name[TASK_NAME_BYTES];
        if (!task_read_name(target->host, target->pid, *tid, name))
            continue;
        const struct target_thread thread = { .pid = target->pid,
                                              .tid = *tid,
                                              .shard = -1,
                                              .role = ROLE_PLAIN,
                                              .name = pool_string(&target->strings, name) };
        if (!array_add(&target->threads, thread) || !array_add(names, thread.name))
            return fail_memory(error);
    }
    return 0;
}

static int compare_threads(const void *left, const void *right)
{
    const struct target_thread *a = left;
    const struct target_thread *b = right;
    if (a->role != b->role)
        return COMPARE(a->role, b->role);
    return a->shard != b->shard ? COMPARE(a->shard, b->shard) : COMPARE(a->tid, b->tid);
}

static void read_rows(sk_target *target)
{
    array_sort(&target->threads, compare_threads);
    scoped_text struct text list = { 0 };
    size_t kept = 0;
    array_each (thread, &target->threads) {
        if (!target->runtime || thread->role == ROLE_SHARD) {
            thread->cpus = task_read_affinity(target->host, thread->pid, thread->tid);
            if (!thread->cpus)
                continue;
            thread->cpu_list = pool_string(&target->strings, cpus_format(&list, thread->cpus, CPUS_KERNEL));
            target->row_count++;
        }
        target->threads.items[kept++] = *thread;
    }
    target->threads.count = kept;
}

static int read_target(sk_target *target, const struct catalog *catalog, int32_t id, bool asked_for, sk_error *error)
{
    const struct host *host = target->host;
    if (!process_read_ids(host, id, &target->pid, &target->ns_pid))
        target->pid = target->ns_pid = id;
    struct task_stat stat;
    if (process_read_stat(host, target->pid, &stat)) {
        if (stat.state == 'Z' && stat.threads <= 1)
            return fail(error, SK_NOT_FOUND, "process %d has exited; start it again, or pick another", target->pid);
        target->start_ticks = stat.start_ticks;
        target->stack_start = stat.stack_start;
        target->code_bytes = stat.code_bytes;
    }
    scoped_array string_array process_names = { 0 };
    scoped_array string_array thread_names = { 0 };
    if (read_threads(target, &thread_names, error) < 0)
        return -1;
    if (!process_read_names(host, target->pid, &target->strings, &process_names))
        return fail_memory(error);
    target->name = process_names.items[0];
    target->runtime =
        asked_for && catalog->chosen ? catalog->chosen : catalog_detect(catalog, &process_names, &thread_names);
    target->rules = target->runtime;
    if (!target->runtime && !asked_for)
        return fail(error, SK_NOT_FOUND, "pid %d is no reactor", target->pid);
    process_read_arguments(host, target->pid, &target->arguments);
    if (target->runtime && !shards_assign(target))
        return fail_memory(error);
    read_rows(target);
    if (target->strings.exhausted)
        return fail_memory(error);
    return target->row_count ? 0 : gone(target->pid, error);
}

static sk_target *read_one(const struct host *host, const struct catalog *catalog, int32_t id, bool asked_for,
                           sk_error *error)
{
    scoped(target_free_scoped) sk_target *target = allocated(calloc(1, sizeof *target), error);
    if (!target)
        return NULL;
    target->host = host;
    target->catalog = catalog;
    return read_target(target, catalog, id, asked_for, error) < 0 ? NULL : take(target);
}

/* The process that stands for this one, or 0: a worker's master, a shard's process for the child that it forked, or the
 * newest child of a supervisor. The last two have a shard's name and one thread, just as a single shard would. */
static int32_t find_principal(const sk_target *target)
{
    struct task_stat stat;
    if ((target->rules && worker_title(target->rules, text_string(&target->arguments))) ||
        (target->runtime && target->runtime->children_work && target->threads.count == 1))
        return process_read_stat(target->host, target->pid, &stat) ? stat.parent : 0;
    scoped_array id_array children = { 0 };
    if (target->runtime && target->runtime->unnumbered_threads.count && target->threads.count == 1)
        process_list_children(target->host, target->pid, &children);
    int32_t newest = 0;
    uint64_t newest_ticks = 0;
    array_each (child, &children)
        if (process_read_stat(target->host, *child, &stat) && equal(stat.name, target->name) &&
            stat.start_ticks >= newest_ticks) {
            newest = *child;
            newest_ticks = stat.start_ticks;
        }
    return newest;
}

sk_target *target_read(const struct host *host, const struct catalog *catalog, int32_t id, bool asked_for,
                       sk_error *error)
{
    scoped(target_free_scoped) sk_target *target = read_one(host, catalog, id, asked_for, error);
    const int32_t other = target ? find_principal(target) : 0;
    scoped(target_free_scoped) sk_target *principal =
        other && asked_for ? read_one(host, catalog, other, false, NULL) : NULL;
    if (principal && principal->runtime)
        return take(principal);
    if (!target || asked_for)
        return take(target);
    /* A shard's child that ended while we read it has no parent any more, and would pass for a reactor. */
    if (!other && (target->runtime || target->rules->pool_threads.count) && (!host->live || target_is_running(target)))
        return take(target);
    return fail_null(error, SK_NOT_FOUND, "pid %d is no reactor", target->pid);
}

void target_free(sk_target *target)
{
    if (!target)
        return;
    array_each (thread, &target->threads)
        hwloc_bitmap_free(thread->cpus);
    array_free(&target->threads);
    text_free(&target->arguments);
    pool_free(&target->strings);
    free(target);
}

int target_check_reactor(const sk_target *target, sk_error *error)
{
    if (target->runtime)
        return 0;
    if (target->rules && target->rules->pool_threads.count)
        return fail(error, SK_BAD_INPUT,
                    "%s (pid %d) is not a reactor: it has pools of threads, not shards; 'shardprof -p %d' shows them",
                    target->name, target->pid, target->pid);
    return fail(error, SK_BAD_INPUT,
                "%s (pid %d) is not a reactor: no thread is named like a shard; describe it with --runtime FILE, "
                "or profile its threads with 'shardprof -p %d'",
                target->name, target->pid, target->pid);
}

static int check_shards(const sk_target *target, hwloc_const_bitmap_t shards, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t present = allocated(hwloc_bitmap_alloc(), error);
    if (!present || target_check_reactor(target, error) < 0)
        return -1;
    for (size_t i = 0; i < target->row_count; i++)
        hwloc_bitmap_set(present, (unsigned)target->threads.items[i].shard);
    scoped_text struct text list = { 0 };
    if (hwloc_bitmap_iszero(shards))
        return fail(error, SK_BAD_INPUT, "the list of shards is empty; choose from %s",
                    cpus_format(&list, present, CPUS_KERNEL));
    cpus_each (shard, shards)
        if (!cpus_has(present, shard))
            return fail(error, SK_NOT_FOUND, "%s (pid %d) has no shard %d; choose from %s", target->name, target->pid,
                        shard, cpus_format(&list, present, CPUS_KERNEL));
    return 0;
}

hwloc_bitmap_t target_parse_shards(const sk_target *target, const char *list, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t shards = cpus_parse_list(list, error);
    return shards && check_shards(target, shards, error) == 0 ? take(shards) : NULL;
}

bool target_has_same_rows(const sk_target *a, const sk_target *b)
{
    bool same = a->runtime == b->runtime && a->stack_start == b->stack_start && a->row_count == b->row_count;
    for (size_t i = 0; same && i < a->row_count; i++)
        same = a->threads.items[i].tid == b->threads.items[i].tid &&
               a->threads.items[i].shard == b->threads.items[i].shard;
    return same;
}

bool target_is_large(const sk_target *target)
{
    /* A database has about 90 MiB, and a small server 5. */
    const uint64_t large_bytes = UINT64_C(16) << 20;
    return target->code_bytes >= large_bytes;
}

bool target_is_running(const sk_target *target)
{
    struct task_stat stat;
    if (!task_read_stat(target->host, target->pid, target->pid, &stat) || stat.start_ticks != target->start_ticks)
        return false;
    if (target->runtime && stat.stack_start && target->stack_start && stat.stack_start != target->stack_start)
        return false;
    /* The main thread may end before the others do. */
    return (stat.state != 'Z' && stat.state != 'X') || stat.threads > 1;
}
