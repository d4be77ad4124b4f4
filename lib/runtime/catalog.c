#include "runtime/catalog.h"

#include "base/text.h"

#include <sys/stat.h>

static const struct {
    const char *file_name;
    const char *text;
} built_in[] = {
#include "runtimes.inc"
};

static const struct runtime *find_by_name(const struct catalog *catalog, const char *name)
{
    array_each (runtime, &catalog->runtimes)
        if (equal((*runtime)->name, name))
            return *runtime;
    return NULL;
}

static const char *list_names(const struct catalog *catalog, struct text *names)
{
    array_each (runtime, &catalog->runtimes)
        text_join(names, ", ", "%s", (*runtime)->name);
    return text_string(names);
}

/* Fails with SK_NOT_FOUND when it extends one that is not there. */
static int add(struct catalog *catalog, FILE *file, const char *file_name, sk_error *error)
{
    scoped(runtime_free_scoped) struct runtime *runtime = runtime_parse(file, file_name, error);
    if (!runtime)
        return -1;
    if (runtime->extends) {
        const struct runtime *parent = find_by_name(catalog, runtime->extends);
        scoped_text struct text names = { 0 };
        if (!parent)
            return fail(error, SK_NOT_FOUND, "%s: 'extends' names '%s', which is unknown; use one of %s", file_name,
                        runtime->extends, list_names(catalog, &names));
        if (runtime_inherit(runtime, parent, error) < 0)
            return -1;
    }
    if (!array_reserve(&catalog->runtimes, 1))
        return fail_memory(error);
    catalog->runtimes.items[catalog->runtimes.count++] = take(runtime);
    return 0;
}

static int add_built_in(struct catalog *catalog, sk_error *error)
{
    bool added[COUNT_OF(built_in)] = { false };
    /* The files come in no order, so one whose parent is still to come waits for the next round. */
    for (size_t round = 0; round < COUNT_OF(built_in); round++)
        for (size_t i = 0; i < COUNT_OF(built_in); i++) {
            if (added[i])
                continue;
            scoped_file FILE *file = fmemopen((void *)built_in[i].text, strlen(built_in[i].text), "r");
            added[i] = allocated(file, error) && add(catalog, file, built_in[i].file_name, error) == 0;
        }
    return catalog->runtimes.count == COUNT_OF(built_in) ? 0 : -1;
}

static int choose(struct catalog *catalog, const char *choice, sk_error *error)
{
    catalog->chosen = find_by_name(catalog, choice);
    if (catalog->chosen)
        return 0;
    scoped_file FILE *file = fopen(choice, "re");
    scoped_text struct text names = { 0 };
    if (!file && errno == ENOENT)
        return fail(error, SK_NOT_FOUND, "'%s' is neither a runtime nor a file; use one of %s, or a description's path",
                    choice, list_names(catalog, &names));
    if (!file)
        return fail_errno(error, "cannot read the runtime description %s", choice);
    if (add(catalog, file, choice, error) < 0)
        return -1;
    catalog->chosen = *array_last(&catalog->runtimes);
    return 0;
}

struct catalog *catalog_load(const char *choice, sk_error *error)
{
    scoped(catalog_free_scoped) struct catalog *catalog = allocated(calloc(1, sizeof *catalog), error);
    sk_error cause;
    if (!catalog)
        return NULL;
    if (add_built_in(catalog, &cause) < 0) {
        error_set(error, cause.status, "%s", cause.message);
        return NULL;
    }
    return choice && choose(catalog, choice, error) < 0 ? NULL : take(catalog);
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    array_each (runtime, &catalog->runtimes)
        runtime_free(*runtime);
    array_free(&catalog->runtimes);
    free(catalog);
}

static bool has_threads_of(const struct runtime *runtime, const string_array *thread_names)
{
    int32_t shard;
    array_each (name, thread_names)
        if (thread_matches(&runtime->shard_threads, *name, &shard) ||
            thread_matches(&runtime->marker_threads, *name, &shard))
            return true;
    return false;
}

static bool names_process(const struct runtime *runtime, const string_array *process_names)
{
    array_each (name, process_names)
        if (matches_any(&runtime->processes, *name))
            return true;
    return false;
}

const struct runtime *catalog_detect(const struct catalog *catalog, const string_array *process_names,
                                     const string_array *thread_names)
{
    const struct runtime *chosen = catalog->chosen;
    if (chosen) {
        const bool known_by_name_alone = !chosen->marker_threads.count && names_process(chosen, process_names);
        return known_by_name_alone || has_threads_of(chosen, thread_names) ? chosen : NULL;
    }
    const struct runtime *general = NULL;
    array_each (runtime, &catalog->runtimes) {
        if (!has_threads_of(*runtime, thread_names))
            continue;
        if (names_process(*runtime, process_names))
            return *runtime;
        if (!general && !(*runtime)->processes.count)
            general = *runtime;
    }
    return general;
}
