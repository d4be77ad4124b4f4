/* Reporting on a file. */
#include "driver/report.h"

#include "import/folded.h"

static int choose_shards(struct observation *observation, const char *path, const char *list, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t wanted = cpus_parse_list(list, error);
    scoped_cpus hwloc_bitmap_t present = wanted ? allocated(hwloc_bitmap_alloc(), error) : NULL;
    if (!present)
        return -1;
    array_each (thread, &observation->threads) {
        if (thread->role == ROLE_SHARD)
            hwloc_bitmap_set(present, (unsigned)thread->shard);
        thread->sampled = thread->profiled = thread->profiled && cpus_has(wanted, thread->shard);
    }
    scoped_text struct text choices = { 0 };
    if (hwloc_bitmap_iszero(wanted) || !hwloc_bitmap_isincluded(wanted, present))
        return fail(error, SK_NOT_FOUND, "%s does not have shards '%s'; %s%s", path, list,
                    hwloc_bitmap_iszero(present) ? "name its runtime with --runtime" : "choose from ",
                    cpus_format(&choices, present, CPUS_KERNEL));
    return 0;
}

sk_report *report_read(const char *path, const char *runtime_choice, const sk_profile_options *options, sk_error *error)
{
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(runtime_choice, error);
    scoped(observation_free_scoped) struct observation *observation = catalog ? observation_new(error) : NULL;
    if (!observation)
        return NULL;
    scoped_file FILE *file = equal(path, "-") ? NULL : fopen(path, "re");
    if (!file && !equal(path, "-")) {
        error_set_errno(error, errno, "cannot open %s", path);
        return NULL;
    }
    if (folded_read(file ? file : stdin, file ? path : "standard input", observation, error) < 0)
        return NULL;
    const struct runtime *runtime = folded_find_shards(observation, catalog);
    if (options->shards && choose_shards(observation, path, options->shards, error) < 0)
        return NULL;
    return report_build(take(observation), runtime, options, error);
}
