/* shardcheck: are the shards placed well, and placed as they were meant to be? */
#include "api/audit.h"
#include "base/clock.h"
#include "base/output_file.h"
#include "common/command.h"
#include "common/findings.h"
#include "output/summary.h"
#include "recording/snapshot.h"
#include "shardcheck/show.h"

struct request {
    struct selection selection;
    struct placement_options placement;
    const char *expect, *expect_mask, *snapshot;
    bool show, children, all;
    int fail_level;
};

static void print_subjects(const struct placement *placement)
{
    size_t plain = 0;
    array_each (process, &placement->processes) {
        const sk_target *target = process->target;
        scoped_cpus hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
        scoped_text struct text list = { 0 };
        if (!process->audited || !cpus || (!target->runtime && plain++))
            continue;
        row_each (thread, target)
            hwloc_bitmap_or(cpus, cpus, thread->cpus);
        print_line("%s (pid %d): %zu %s%s on CPU%s %s", target->name, target->pid, target->row_count,
                   target->runtime ? "shard" : "thread", plural(target->row_count),
                   plural((uint64_t)hwloc_bitmap_weight(cpus)), cpus_format(&list, cpus, CPUS_KERNEL));
    }
    if (plain > 1)
        print_line("and %zu more process%s", plain - 1, plain == 2 ? "" : "es");
}

static void print_audit(const struct placement *placement, const struct findings *findings, bool all)
{
    print_subjects(placement);
    putchar('\n');
    print_findings(findings, all);
    if (findings->list.count)
        putchar('\n');
    scoped_text struct text ids = { 0 };
    array_each (id, &findings->passed)
        text_join(&ids, ", ", "%s", *id);
    print_line("Passed: %s", ids.length ? text_string(&ids) : "nothing");
    text_cut(&ids, 0);
    describe_skipped(findings, "\n", &ids);
    for (char *rest = ids.length ? ids.data : NULL; rest;)
        print_line("Not checked: %s", strsep(&rest, "\n"));
}

static void remark_on_sources(const struct placement *placement)
{
    const struct activity *activity = &placement->activity;
    array_each (process, &placement->processes) {
        const sk_target *target = process->target;
        if (!process->audited || !target->runtime)
            continue;
        remark("pid %d: runtime: %s, with %zu shard%s", target->pid, target->runtime->name, target->row_count,
               plural(target->row_count));
        remark("pid %d: configured CPUs: %s", target->pid,
               process->flags.cpus       ? process->flags.source
               : process->file.cpus      ? process->file.source
               : process->file.is_unread ? "its settings file cannot be opened"
                                         : "none in its flags or settings file");
        remark("pid %d: cgroup: cpuset %s, CPU quotas %s", target->pid, process->cgroup_cpus ? "read" : "not found",
               process->quotas_known ? "read" : "not found");
        remark("pid %d: NUMA memory: %s", target->pid,
               process->heaps_fault   ? process->heaps_fault
               : process->heaps.count ? "read"
                                      : "not read");
    }
    remark("topology: %s", placement->topology ? "read by hwloc" : "not found; give --topology FILE.xml");
    remark("tasks: %zu active in %.2f s", activity->tasks.count, activity->seconds);
    remark("interrupts: /proc/interrupts %s", activity->has_interrupts ? "read" : "cannot be read");
    remark("cost: %.0f ms of CPU time in all", seconds_of(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)) * 1000);
}

static int run_audit(const struct request *request, sk_targets *targets, const struct expectation *expectation,
                     hwloc_const_bitmap_t shards)
{
    sk_error error;
    scoped(sk_audit_free_scoped) sk_audit *audit =
        audit_targets(targets, &request->placement, expectation, shards, request->children, &error);
    scoped_free char *json = audit && request->selection.json ? sk_audit_json(audit, &error) : NULL;
    if (!audit || (request->selection.json && !json))
        return trouble("%s", error.message);
    if (request->selection.verbose)
        remark_on_sources(&audit->placement);
    if (json)
        puts(json);
    else
        print_audit(&audit->placement, &audit->findings, request->all);
    if (request->snapshot && snapshot_save(targets->host, request->snapshot, &error) < 0)
        return trouble("%s", error.message);
    return findings_status(&audit->findings, request->fail_level);
}

static int check(struct request *request)
{
    sk_error error;
    scoped(expectation_free) struct expectation expectation = { 0 };
    const char *expected = request->expect ? request->expect : request->expect_mask;
    if (expected && expectation_parse(expected, request->expect_mask, &expectation, &error) < 0)
        return trouble("%s", error.message);
    if (output_check_input(request->snapshot, request->selection.runtime, &error) < 0 ||
        output_check_input(request->snapshot, request->placement.topology, &error) < 0)
        return trouble("%s", error.message);
    memory_limit_enforce();
    scoped(transcript_free) struct transcript transcript = { 0 };
    request->selection.transcript = request->snapshot ? &transcript : NULL;
    scoped(sk_targets_free_scoped) sk_targets *targets = find_targets(&request->selection);
    request->selection.transcript = NULL;
    if (!targets)
        return EXIT_TROUBLE;
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if ((request->selection.profile.shards &&
         !(shards = target_parse_shards(sk_targets_get(targets, 0), request->selection.profile.shards, &error))) ||
        (request->children && placement_add_children(targets, &error) < 0))
        return trouble("%s", error.message);
    return command_finish(request->show ? show_affinities(targets, shards, request->selection.json)
                                        : run_audit(request, targets, &expectation, shards));
}

// clang-format off
static const struct command_option command_options[] = {
    HEADING("Target"), PROCESS_OPTIONS, SHARDS_OPTION,
    { 0, "children", NULL, INTO(FLAG, children), "with all its descendants; it need not be a reactor" },
    HEADING("Checks"),
    { 0, "expect", "CPUS|MAP", INTO(TEXT, expect), "where the shards must be pinned: 0-15:2, 0xff or 0=2,1=4" },
    { 0, "expect-mask", "MASK", INTO(TEXT, expect_mask), "the same for a mask such as ff or ffff0000,00000000" },
    { 'd', "duration", "SECONDS", INTO(SECONDS, placement.seconds), "how long to watch other tasks and IRQs (default 0.5 s)" },
    { 0, "fail-on", "LEVEL", INTO(LEVEL, fail_level), "exit with 1 on a note, a warning (the default), or never" },
    HEADING("Output"), JSON_OPTION, ALL_OPTION(all),
    { 0, "show", NULL, INTO(FLAG, show), "only list every thread's affinity, as list and mask" },
    { 0, "snapshot", "FILE", INTO(TEXT, snapshot), "save what was read as a tar file, for --sysroot" },
    HEADING("Another host"), SAVED_HOST_OPTIONS(placement.topology),
    HEADING("General"), RUNTIME_OPTION, VERBOSE_OPTION, LAST_OPTIONS,
};
// clang-format on

static const struct command command = {
    .name = "shardcheck",
    .usage = "shardcheck [-n NAME | -p PID] [--expect CPUS|MAP] [OPTION]...\n"
             "       shardcheck --show [--children] -p PID",
    .summary = "Audit where shards run and what shares their CPUs. It changes nothing.",
    .examples = "  shardcheck                          # every reactor on this host\n"
                "  shardcheck -n scylla --expect 1-15  # exit with 1 unless it is pinned there\n"
                "  shardcheck --show -p 1234           # like taskset -acp\n",
    .options = command_options,
    .operand_advice = NAME_THE_PROCESS,
};

int main(int argc, char **argv)
{
    struct request request = { .fail_level = SK_WARNING, .placement.seconds = DEFAULT_AUDIT_SECONDS };
    command_parse((const struct command *[]){ &command, NULL }, &request, argc, argv);
    if (request.expect && request.expect_mask)
        return trouble("--expect and --expect-mask say the same thing; give one");
    if (request.show && (request.expect || request.expect_mask || request.snapshot))
        return trouble("--show only lists; drop it to use --expect or --snapshot");
    if (request.placement.seconds < LEAST_AUDIT_SECONDS || (request.snapshot && equal(request.snapshot, "-")))
        return trouble(request.placement.seconds < LEAST_AUDIT_SECONDS
                           ? "the kernel counts in ticks; give -d 0.1 or more"
                           : "the findings go to standard output; give --snapshot a file");
    return check(&request);
}
