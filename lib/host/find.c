#include "host/find.h"

#define NAMED_IN_A_LINE 8

static bool goes_by(const struct host *host, int32_t pid, const char *name)
{
    scoped(pool_free) struct pool strings = { 0 };
    scoped_array string_array names = { 0 };
    process_read_names(host, pid, &strings, &names);
    return array_find(own, &names, equal(*own, base_name(name)) || equal(*own, name));
}

static bool is_known(const sk_targets *targets, int32_t pid)
{
    array_each (target, &targets->found)
        if ((*target)->pid == pid)
            return true;
    return targets->host->live && pid == getpid();
}

static bool is_tool(const sk_target *target)
{
    const size_t first = strlen(text_string(&target->arguments)) + 1;
    return array_find(runtime, &target->catalog->runtimes,
                      first < target->arguments.length && matches_any(&(*runtime)->processes, target->name) &&
                          matches_any(&(*runtime)->tools, target->arguments.data + first));
}

static int add_target(sk_targets *targets, int32_t pid, enum wanted wanted, sk_error *error)
{
    if (!array_reserve(&targets->found, 1))
        return fail_memory(error);
    sk_target *target = target_read(targets->host, targets->catalog, pid, wanted == WANT_ANY, error);
    if (!target)
        return -1;
    if (is_known(targets, target->pid) || (wanted == WANT_REACTORS && !target->runtime))
        target_free(target);
    else
        targets->found.items[targets->found.count++] = target;
    return 0;
}

int targets_add(sk_targets *targets, const id_array *pids, enum wanted wanted, sk_error *error)
{
    array_each (pid, pids) {
        sk_error cause;
        if (!is_known(targets, *pid) && add_target(targets, *pid, wanted, &cause) < 0 && cause.status != SK_NOT_FOUND &&
            cause.status != SK_DENIED)
            return fail(error, cause.status, "%s", cause.message);
    }
    return 0;
}

static int search(sk_targets *targets, const char *name, sk_error *error)
{
    const struct host *host = targets->host;
    scoped_array id_array pids = { 0 };
    if (host_list(host, &pids, "proc") < 0)
        return fail_errno(error, "cannot list the processes in %s/proc", host->root);
    array_keep(pid, &pids, !is_known(targets, *pid) && (!name || goes_by(host, *pid, name)));
    /* A program's own tools may share its name, so others count only when no reactor has it. */
    for (enum wanted wanted = WANT_REACTORS; !targets->found.count && wanted <= (name ? WANT_ANY : WANT_DESCRIBED);
         wanted++) {
        if (targets_add(targets, &pids, wanted, error) < 0)
            return -1;
        for (size_t i = targets->found.count; i-- > 0;)
            if (is_tool(targets->found.items[i])) {
                target_free(targets->found.items[i]);
                array_remove(&targets->found, i, 1);
            }
    }
    if (targets->found.count)
        return 0;
    if (name)
        return fail(error, SK_NOT_FOUND,
                    "no process is named '%s'; 'shardmap --all' lists the reactors that are running", name);
    return fail(error, SK_NOT_FOUND,
                "no reactor is running here; name a process with -p PID, or describe it with --runtime FILE");
}

static int newest_first(const void *left, const void *right)
{
    const sk_target *a = *(sk_target *const *)left;
    const sk_target *b = *(sk_target *const *)right;
    return a->start_ticks != b->start_ticks ? COMPARE(b->start_ticks, a->start_ticks) : COMPARE(b->pid, a->pid);
}

static int find(sk_targets *targets, const sk_find_options *options, struct transcript *transcript, sk_error *error)
{
    if (options->name && options->pid)
        return fail(error, SK_BAD_INPUT, "both a name and a PID were given; use -n or -p, not both");
    if (options->pid < 0 || options->pid > INT32_MAX || (options->name && !*options->name))
        return fail(error, SK_BAD_INPUT, "that is no process; give a name with -n or a PID with -p");
    targets->host = host_open(options->sysroot, transcript, error);
    targets->catalog = targets->host ? catalog_load(options->runtime, error) : NULL;
    if (!targets->catalog)
        return -1;
    if (!options->pid)
        return search(targets, options->name, error);
    if (add_target(targets, (int32_t)options->pid, WANT_ANY, error) < 0)
        return -1;
    return targets->found.count ? 0 : fail(error, SK_BAD_INPUT, "that PID is our own; give another process's");
}

sk_targets *targets_find(const sk_find_options *options, struct transcript *transcript, sk_error *error)
{
    scoped(sk_targets_free_scoped) sk_targets *targets = allocated(calloc(1, sizeof *targets), error);
    if (!targets || find(targets, options, transcript, error) < 0)
        return NULL;
    array_sort(&targets->found, newest_first);
    return take(targets);
}

void sk_targets_free(sk_targets *targets)
{
    if (!targets)
        return;
    array_each (target, &targets->found)
        target_free(*target);
    array_free(&targets->found);
    catalog_free(targets->catalog);
    host_close(targets->host);
    free(targets);
}

const char *targets_describe(const sk_targets *targets, size_t first, struct text *text)
{
    size_t next = first;
    for (; next < targets->found.count && next < first + NAMED_IN_A_LINE; next++)
        text_join(text, ", ", "%s (pid %d)", targets->found.items[next]->name, targets->found.items[next]->pid);
    if (next < targets->found.count)
        text_add(text, " and %zu more", targets->found.count - next);
    return text_string(text);
}
