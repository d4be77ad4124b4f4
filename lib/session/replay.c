/* Reporting on a file. */
#include "session/report.h"

#include "base/clock.h"
#include "base/gunzip.h"
#include "base/number.h"
#include "recording/folded.h"
#include "recording/perf_data.h"
#include "recording/reader.h"
#include "recording/roles.h"
#include "symbol/resymbolize.h"
#include "trace/compact.h"

#include <sys/mman.h>
#include <sys/stat.h>

/* As many as a live run keeps for its peak load. */
#define TIMELINE_ITEMS 131072

static hwloc_bitmap_t parse_shards(const struct trace *trace, const char *path, const char *list, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t wanted = cpus_parse_list(list, error);
    scoped_cpus hwloc_bitmap_t present = wanted ? allocated(hwloc_bitmap_alloc(), error) : NULL;
    if (!present)
        return NULL;
    array_each (thread, &trace->threads)
        if (thread->role == ROLE_SHARD && (thread->sampled || thread->profiled))
            hwloc_bitmap_set(present, (unsigned)thread->shard);
    if (!hwloc_bitmap_iszero(wanted) && hwloc_bitmap_isincluded(wanted, present))
        return take(wanted);
    scoped_text struct text choices = { 0 };
    error_set(error, SK_NOT_FOUND, "%s does not have shards '%s'; %s%s", path, list,
              hwloc_bitmap_iszero(present) ? "name its runtime with --runtime" : "choose from ",
              cpus_format(&choices, present, CPUS_KERNEL));
    return NULL;
}

static bool is_perf_data(FILE *file)
{
    char magic[8];
    return pread(fileno(file), magic, sizeof magic, 0) == sizeof magic &&
           (memcmp(magic, "PERF", 4) == 0 || memcmp(magic, "2ELIFREP", 8) == 0) &&
           (memcmp(magic + 4, "ILE2", 4) == 0 || memcmp(magic + 4, "FILE", 4) == 0 || *magic == '2');
}

static int read_perf_data(FILE *file, const char *name, const struct replay_options *replay,
                          const struct time_range *range, struct trace *trace, sk_error *error)
{
    struct stat status;
    void *bytes = fstat(fileno(file), &status) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (bytes == MAP_FAILED)
        return fail_errno(error, "cannot read %s", name);
    const struct perf_data_options options = { .range = *range,
                                               .pid = replay->pid,
                                               .debug = replay->debug,
                                               .with_lines = replay->with_lines,
                                               .budget = replay->budget };
    const int result = perf_data_read(bytes, (size_t)status.st_size, name, &options, trace, error);
    munmap(bytes, (size_t)status.st_size);
    return result == 0 && !trace_has_samples(trace)
               ? fail(error, SK_NOT_FOUND, "%s has no samples of that process or time; drop -p, --from or --to", name)
               : result;
}

/* Leaves the recorded rules NULL unless it is a recording, which it says by returning 1. */
static int read_any(FILE *file, const char *name, const struct replay_options *replay, struct trace *trace,
                    struct recorded *recorded, sk_error *error)
{
    const struct time_range range = { .from_ns = ns_of(replay->from_seconds), .to_ns = ns_of(replay->to_seconds) };
    if (range.to_ns && range.to_ns <= range.from_ns)
        return fail(error, SK_BAD_INPUT, "the range ends before it starts; give --to later than --from");
    if (is_perf_data(file))
        return read_perf_data(file, name, replay, &range, trace, error);
    if (replay->pid)
        return fail(error, SK_BAD_INPUT, "-p chooses a process within a perf.data, and %s is none; drop it", name);
    if (ungetc(getc(file), file) == GZIP_FIRST_BYTE) {
        trace->retention.range = range;
        return recording_read(file, name, trace, recorded, error) < 0 ? -1 : 1;
    }
    if (range.from_ns || range.to_ns)
        return fail(error, SK_BAD_INPUT, "folded stacks have no times; drop --from and --to");
    return folded_read(file, name, trace, error);
}

/* A run that borrows the shards' CPUs names nothing before its end. */
static int name_pending(struct trace *trace, struct budget *budget, sk_error *error)
{
    scoped(host_close_scoped) struct host *host = host_open(NULL, NULL, NULL);
    const bool same_boot =
        host && trace->origin.boot_id && trace->origin.boot_id == host_boot_id(host, &trace->strings);
    const int64_t left = symbolize_pending(&trace->stacks, same_boot ? host : NULL, budget, error);
    if (left > 0)
        trace_remark(trace, "the run was cut off before it named its addresses, and not all of its files "
                            "are here; read it on its own node, or give --debug-file or --debug-dir");
    return left < 0 ? -1 : 0;
}

sk_report *report_read(const char *path, const struct replay_options *replay, const sk_profile_options *options,
                       sk_error *error)
{
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(replay->runtime, error);
    scoped(trace_free_scoped) struct trace *trace = catalog ? trace_new(error) : NULL;
    if (!trace)
        return NULL;
    scoped_file FILE *file = equal(path, "-") ? NULL : fopen(path, "re");
    if (!file && !equal(path, "-")) {
        error_set_errno(error, errno, "cannot open %s", path);
        return NULL;
    }
    struct recorded recorded = { 0 };
    trace->retention.most_items = least_of(timeline_items(budget_room_for_input(replay->budget)),
                                           replay->with_timeline ? SIZE_MAX : TIMELINE_ITEMS);
    trace->stacks.room_bytes = replay->budget ? budget_room_for_input(replay->budget) + 1 : 0;
    const int kind = read_any(file ? file : stdin, file ? path : "standard input", replay, trace, &recorded, error);
    scoped(runtime_free_scoped) struct runtime *own_rules = recorded.runtime;
    struct debug_search search = replay->debug;
    search.target_root_fd = -1;
    search.follows_split_dwarf = true;
    const bool renames = kind == 1 && (search.file || search.directory || search.use_debuginfod);
    if (kind < 0 || (renames ? resymbolize(&trace->stacks, &search, replay->budget, error)
                             : debug_file_check(&search, &trace->stacks, error)) < 0)
        return NULL;
    if (kind == 1 && trace->incomplete && name_pending(trace, replay->budget, error) < 0)
        return NULL;
    if (own_rules && catalog_update(catalog, own_rules, error) < 0)
        return NULL;
    scoped_text struct text sacrifices = { 0 };
    if (budget_take_remark(replay->budget, &sacrifices))
        trace_remark(trace, "%s", text_string(&sacrifices));
    const struct runtime *runtime = kind == 0 || (catalog->chosen && !trace_has_shards(trace))
                                        ? roles_from_names(trace, catalog)
                                    : catalog->chosen ? catalog->chosen
                                                      : own_rules;
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if (options->shards && !(shards = parse_shards(trace, path, options->shards, error)))
        return NULL;
    const struct report_options merged = {
        .runtime = runtime,
        .range = trace->retention.range,
        .shards = shards,
        .threshold = options->threshold != 0 ? options->threshold : recorded.threshold,
        .flags = options->flags | (shards ? recorded.flags & SK_PROFILE_POLLING : recorded.flags),
    };
    return report_adopt(take(trace), &merged, error);
}
