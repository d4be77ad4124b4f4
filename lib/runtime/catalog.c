#include "runtime/catalog.h"

#include "base/text.h"

#include <dirent.h>

static const struct {
    const char *file_name;
    const char *text;
} built_in[] = {
#include "runtimes.inc"
};

/* The last of that name among the first `count`, or NULL. */
static struct runtime *find_by_name(const struct catalog *catalog, size_t count, const char *name)
{
    while (count--)
        if (equal(catalog->runtimes.items[count]->name, name))
            return catalog->runtimes.items[count];
    return NULL;
}

static bool is_replaced(const struct catalog *catalog, const struct runtime *runtime)
{
    return find_by_name(catalog, catalog->runtimes.count, runtime->name) != runtime;
}

static const char *list_names(const struct catalog *catalog, struct text *names)
{
    array_each (runtime, &catalog->runtimes)
        if (!is_replaced(catalog, *runtime))
            text_join(names, ", ", "%s", (*runtime)->name);
    return text_string(names);
}

/* Closes `file`, which is NULL if it could not be opened. */
static int add(struct catalog *catalog, FILE *file, const char *file_name, sk_error *error)
{
    if (!file)
        return fail_errno(error, "cannot read the runtime description %s", file_name);
    scoped(runtime_free_scoped) struct runtime *runtime = runtime_parse(file, file_name, error);
    fclose(file);
    if (!runtime)
        return -1;
    if (!array_reserve(&catalog->runtimes, 1))
        return fail_memory(error);
    catalog->runtimes.items[catalog->runtimes.count++] = take(runtime);
    return 0;
}

static int is_description(const struct dirent *entry)
{
    return *entry->d_name != '.' && ends_with(entry->d_name, ".ini");
}

static int add_site(struct catalog *catalog, sk_error *error)
{
    struct dirent **entries = NULL;
    const int count = scandir(SITE_RUNTIMES, &entries, is_description, alphasort);
    int result = count < 0 && errno != ENOENT ? fail_errno(error, "cannot read the descriptions in " SITE_RUNTIMES) : 0;
    for (int i = 0; i < count; i++) {
        char path[sizeof SITE_RUNTIMES + sizeof entries[i]->d_name];
        snprintf(path, sizeof path, SITE_RUNTIMES "/%s", entries[i]->d_name);
        result = result < 0 ? -1 : add(catalog, fopen(path, "re"), path, error);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static int choose(struct catalog *catalog, const char *choice, sk_error *error)
{
    scoped_text struct text names = { 0 };
    catalog->chosen = find_by_name(catalog, catalog->runtimes.count, choice);
    if (catalog->chosen)
        return 0;
    if (access(choice, F_OK) < 0 && errno == ENOENT)
        return fail(error, SK_NOT_FOUND, "'%s' is neither a runtime nor a file; use one of %s, or a description's path",
                    choice, list_names(catalog, &names));
    if (add(catalog, fopen(choice, "re"), choice, error) < 0)
        return -1;
    catalog->chosen = *array_last(&catalog->runtimes);
    return 0;
}

/* One that extends its own name takes the place of the earlier one, also for those that extend that. */
static const struct runtime *parent_of(const struct catalog *catalog, size_t index)
{
    const struct runtime *runtime = catalog->runtimes.items[index];
    return find_by_name(catalog, equal(runtime->extends, runtime->name) ? index : catalog->runtimes.count,
                        runtime->extends);
}

/* The files come in no order, so one whose parent has yet to inherit waits for the next round. */
static int inherit_all(struct catalog *catalog, sk_error *error)
{
    scoped_text struct text names = { 0 };
    const struct runtime *waiting = NULL;
    for (bool progress = true; progress;) {
        progress = false;
        waiting = NULL;
        for (size_t i = 0; i < catalog->runtimes.count; i++) {
            struct runtime *runtime = catalog->runtimes.items[i];
            if (!runtime->extends)
                continue;
            const struct runtime *parent = parent_of(catalog, i);
            if (!parent)
                return fail(error, SK_BAD_INPUT, "%s: 'extends' names '%s', which is unknown; use one of %s",
                            runtime->extends_origin, runtime->extends, list_names(catalog, &names));
            if (parent->extends) {
                waiting = runtime;
                continue;
            }
            if (runtime_inherit(runtime, parent, error) < 0)
                return -1;
            runtime->extends = NULL;
            progress = true;
        }
    }
    return waiting ? fail(error, SK_BAD_INPUT, "%s: 'extends' leads round in a circle; extend another description",
                          waiting->extends_origin)
                   : 0;
}

static void drop_replaced(struct catalog *catalog)
{
    for (size_t i = catalog->runtimes.count; i-- > 0;) {
        if (!is_replaced(catalog, catalog->runtimes.items[i]))
            continue;
        runtime_free(catalog->runtimes.items[i]);
        array_remove(&catalog->runtimes, i, 1);
    }
}

struct catalog *catalog_load(const char *choice, sk_error *error)
{
    scoped(catalog_free_scoped) struct catalog *catalog = allocated(calloc(1, sizeof *catalog), error);
    if (!catalog)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (add(catalog, fmemopen((void *)built_in[i].text, strlen(built_in[i].text), "r"), built_in[i].file_name,
                error) < 0)
            return NULL;
    if (add_site(catalog, error) < 0)
        return NULL;
    if (choice && equal(choice, NO_RUNTIME) && !find_by_name(catalog, catalog->runtimes.count, choice))
        return allocated(calloc(1, sizeof *catalog), error);
    if ((choice && choose(catalog, choice, error) < 0) || inherit_all(catalog, error) < 0)
        return NULL;
    drop_replaced(catalog);
    return take(catalog);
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

/* How well a description fits: the sum of these. */
enum fit {
    FIT_THREAD = 1,   /* a thread's name that other runtimes may have too */
    FIT_NUMBERED = 2, /* one with a shard's number in it */
    FIT_PROCESS = 4,
};

static unsigned fit_of_threads(const struct runtime *runtime, const string_array *thread_names, bool named)
{
    const bool has_patterns = runtime->shard_threads.count || runtime->marker_threads.count ||
                              runtime->unnumbered_threads.count || runtime->pool_threads.count;
    unsigned fit = named && !has_patterns ? FIT_THREAD : 0;
    int32_t shard;
    array_each (name, thread_names) {
        if (thread_matches(&runtime->shard_threads, *name, &shard) ||
            (thread_matches(&runtime->marker_threads, *name, &shard) && shard >= 0))
            return FIT_NUMBERED;
        /* A pattern for nameless threads may well be "*". */
        if (thread_matches(&runtime->marker_threads, *name, &shard) ||
            ((named || !runtime->processes.count) &&
             (matches_any(&runtime->unnumbered_threads, *name) || matches_any(&runtime->pool_threads, *name))))
            fit = FIT_THREAD;
    }
    return fit;
}

static bool names_process(const struct runtime *runtime, const string_array *process_names)
{
    return array_find(name, process_names, matches_any(&runtime->processes, *name));
}

const struct runtime *catalog_detect(const struct catalog *catalog, const string_array *process_names,
                                     const string_array *thread_names)
{
    const struct runtime *chosen = catalog->chosen;
    if (chosen) {
        const bool named = names_process(chosen, process_names);
        return (named && !chosen->marker_threads.count) || fit_of_threads(chosen, thread_names, named) ? chosen : NULL;
    }
    const struct runtime *best = NULL;
    unsigned best_fit = FIT_THREAD;
    array_each (runtime, &catalog->runtimes) {
        const bool named = names_process(*runtime, process_names);
        const unsigned fit = named || !(*runtime)->processes.count ? fit_of_threads(*runtime, thread_names, named) : 0;
        if (fit && fit + (named ? FIT_PROCESS : 0) >= best_fit) {
            best = *runtime;
            best_fit = fit + (named ? FIT_PROCESS : 0);
        }
    }
    return best;
}

static const struct runtime *built_in_origin(const struct catalog *catalog, const char *origin)
{
    for (size_t i = 0; origin && i < COUNT_OF(built_in); i++) {
        const char *line = after_prefix(origin, built_in[i].file_name);
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(built_in[i].file_name, "."), built_in[i].file_name);
        if (line && *line == ':')
            return find_by_name(catalog, catalog->runtimes.count, name);
    }
    return NULL;
}

int catalog_update(const struct catalog *catalog, struct runtime *recorded, sk_error *error)
{
    const struct runtime *current = NULL;
    size_t kept = 0;
    array_each (section, &recorded->sections) {
        const struct runtime *origin = built_in_origin(catalog, section->origin);
        current = current ? current : origin;
        if (origin)
            array_free(&section->entries);
        else
            recorded->sections.items[kept++] = *section;
    }
    recorded->sections.count = kept;
    kept = 0;
    array_each (rule, &recorded->frames) {
        const struct runtime *origin = built_in_origin(catalog, rule->origin);
        current = current ? current : origin;
        if (!origin)
            recorded->frames.items[kept++] = *rule;
    }
    recorded->frames.count = kept;
    /* One without rules of its own shows only those that it extends. */
    const struct runtime *namesake = find_by_name(catalog, catalog->runtimes.count, recorded->name);
    return current ? runtime_inherit(recorded, namesake ? namesake : current, error) : 0;
}
