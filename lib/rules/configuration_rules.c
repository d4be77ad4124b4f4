/* Rules that hold what was configured against what is so. */
#include "rules/advice.h"

static void check_source(struct rule_context *context, const struct placed_process *process,
                         const struct configured *configured, hwloc_const_bitmap_t actual)
{
    const bool from_file = configured == &process->file;
    const char *name = name_of(context, process);
    const char *restart =
        from_file ? finding_printf(context, "restart it to apply %s, or correct that file", configured->source)
                  : "restart it";
    if (configured->fault.status != SK_OK)
        finding_add_placed(
            context, process, NULL, SK_WARNING,
            finding_printf(context, "%s cannot be read: %s.", configured->source, configured->fault.message),
            finding_printf(context, "correct %s", configured->source));
    if (configured->count && (size_t)configured->count != process->target->row_count) {
        struct finding *finding = finding_add_placed(
            context, process, NULL, SK_WARNING,
            finding_printf(context, "%s has %zu shard%s, but %s asks for %d.", name, process->target->row_count,
                           plural(process->target->row_count), configured->source, configured->count),
            restart);
        finding_add_number(finding, "configured_shards", configured->count);
        finding_add_number(finding, "shards", (double)process->target->row_count);
    }
    /* A process that was told not to pin does not confine itself either. */
    if (!configured->cpus || process->flags.unpinned_by)
        return;
    const bool outside_cgroup =
        process->cgroup_cpus && !hwloc_bitmap_isincluded(configured->cpus, process->cgroup_cpus);
    /* A file without a count means a shard on every CPU that it lists. */
    const bool unused =
        from_file && !configured->count && !process->flags.count && !hwloc_bitmap_isequal(actual, configured->cpus);
    if (hwloc_bitmap_isincluded(actual, configured->cpus) && !outside_cgroup && !unused)
        return;
    scoped_text struct text commands = { 0 };
    bool room = !from_file && !outside_cgroup;
    row_each (thread, process->target)
        if (room && !hwloc_bitmap_isincluded(thread->cpus, configured->cpus)) {
            const int cpu = choose_home(context, process, thread);
            room = cpus_has(configured->cpus, cpu);
            add_move(&commands, process, thread, cpu);
        }
    const char *wanted = list_of(context, configured->cpus);
    struct finding *finding = finding_add_placed(
        context, process, NULL, SK_WARNING,
        finding_printf(context, "%s runs on CPUs %s, but %s says %s%s.", name, list_of(context, actual),
                       configured->source, wanted,
                       outside_cgroup ? finding_printf(context, ", and its cgroup allows only %s",
                                                       list_of(context, process->cgroup_cpus))
                                      : ""),
        outside_cgroup
            ? finding_printf(context,
                             "give its cgroup those CPUs (AllowedCPUs=%s, or --cpuset-cpus %s), and restart it", wanted,
                             wanted)
        : room ? finding_printf(context, "%s", text_string(&commands))
               : restart);
    finding_add_text(finding, "source", configured->source);
    finding_add_text(finding, "configured", wanted);
    finding_add_text(finding, "cpus", list_of(context, actual));
}

static void check_reserved(struct rule_context *context, const struct placed_process *process, const char *parameter,
                           hwloc_const_bitmap_t reserved, hwloc_const_bitmap_t actual)
{
    /* CPUs that are reserved and have other shards, or none of ours, may be meant for something else. */
    const bool partly = hwloc_bitmap_intersects(actual, reserved);
    /* The kernel keeps at least one CPU for itself, so shards on all of them cannot all be quiet. */
    if (hwloc_bitmap_isequal(actual, context->placement->online))
        return;
    if (hwloc_bitmap_isincluded(actual, reserved) || (!partly && hwloc_bitmap_isincluded(reserved, context->occupied)))
        return;
    struct finding *finding = finding_add_placed(
        context, process, NULL, partly ? SK_WARNING : SK_NOTE,
        finding_printf(context, "%s runs on CPUs %s, %s those that the kernel keeps quiet with %s=%s.",
                       name_of(context, process), list_of(context, actual),
                       partly ? "only some of which are among" : "and not on", parameter, list_of(context, reserved)),
        finding_printf(context, "restart it on CPUs %s, or boot with %s=%s", list_of(context, reserved), parameter,
                       list_of(context, actual)));
    finding_add_text(finding, "source", parameter);
    finding_add_text(finding, "configured", list_of(context, reserved));
    finding_add_text(finding, "cpus", list_of(context, actual));
}

static void check_irq_cpus(struct rule_context *context, const struct placed_process *process,
                           hwloc_const_bitmap_t actual)
{
    /* Where the tuner gives interrupts to all of them, the shards are meant to share. */
    if (!process->irq_cpus || hwloc_bitmap_isincluded(actual, process->irq_cpus))
        return;
    row_each (thread, process->target) {
        const int cpu = cpus_only(thread->cpus);
        if (!cpus_has(process->irq_cpus, cpu) || !is_chosen(context, thread))
            continue;
        struct finding *finding =
            finding_add_placed(context, process, thread, SK_WARNING,
                               finding_printf(context, "%s keeps CPU %d for interrupts, and shard %d of %s runs on it.",
                                              process->irq_source, cpu, thread->shard, name_of(context, process)),
                               finding_printf(context, "take CPU %s out of its configured CPUs, and restart it",
                                              list_of(context, process->irq_cpus)));
        finding_add_text(finding, "source", process->irq_source);
        finding_add_text(finding, "irq_cpus", list_of(context, process->irq_cpus));
        finding_add_number(finding, "cpu", cpu);
    }
}

/* Of two instances on a host, only one is the service's. */
static bool file_is_anothers(const struct placement *placement, const struct placed_process *process)
{
    return array_find(other, &placement->processes,
                      other != process && other->flags.cpus && process->file.cpus &&
                          hwloc_bitmap_isequal(other->flags.cpus, process->file.cpus));
}

static const char *check_configuration(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    const struct placement *placement = context->placement;
    scoped_cpus hwloc_bitmap_t actual = hwloc_bitmap_alloc();
    if (!actual)
        return "out of memory";
    row_each (thread, process->target)
        hwloc_bitmap_or(actual, actual, thread->cpus);
    const size_t before = context->findings->list.count;
    check_source(context, process, &process->flags, actual);
    /* When the service passed the file's flags on, one finding says it all. */
    const bool told = before != context->findings->list.count && process->file.cpus && process->flags.cpus &&
                      hwloc_bitmap_isequal(process->file.cpus, process->flags.cpus);
    if (!told && !file_is_anothers(placement, process))
        check_source(context, process, &process->file, actual);
    if (process->cgroup_cpus && before == context->findings->list.count &&
        (size_t)hwloc_bitmap_weight(process->cgroup_cpus) < process->target->row_count &&
        !hwloc_bitmap_isequal(process->cgroup_cpus, placement->online))
        finding_add_placed(context, process, NULL, SK_WARNING,
                           finding_printf(context, "%s has %zu shards, but its cgroup allows only CPUs %s.",
                                          name_of(context, process), process->target->row_count,
                                          list_of(context, process->cgroup_cpus)),
                           "give its cgroup a CPU for each shard (AllowedCPUs=, or --cpuset-cpus), and restart it");
    check_irq_cpus(context, process, actual);
    check_reserved(context, process, "isolcpus", placement->isolated, actual);
    if (!hwloc_bitmap_isequal(placement->isolated, placement->tickless))
        check_reserved(context, process, "nohz_full", placement->tickless, actual);
    return process->file.is_unread ? finding_printf(context, "%s cannot be opened; run as root", process->file.source)
           : process->unread       ? finding_printf(context, "%s", process->unread)
                                   : NULL;
}

const struct rule configuration_rule = {
    .id = "cpuset-mismatch",
    .scope = SCOPE_PROCESS,
    .check = check_configuration,
    .needs = NEED_SHARDS,
};

static const char *check_quota(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    const struct quota *least = binding_quota(process);
    const size_t shards = process->target->row_count;
    if (!least)
        return process->quotas_known ? NULL : "its cgroup is not visible from here";
    const char *cgroup = finding_printf(context, "%s", cgroup_name(&least->cgroup));
    struct finding *finding = finding_add_placed(
        context, process, NULL, SK_WARNING,
        finding_printf(
            context,
            "%s has %zu shard%s, but cgroup %s allows it %.3g CPUs, so it is stopped in each period that it is busy.",
            name_of(context, process), shards, plural(shards), cgroup, least->cpus),
        finding_printf(context, "echo %s > %s  # and raise CPUQuota=, --cpus or limits.cpu to %zu CPUs",
                       least->cgroup.unified ? "max" : "-1",
                       shell_word(&context->findings->strings,
                                  finding_printf(context, "/%s/%s", least->cgroup.directory,
                                                 least->cgroup.unified ? "cpu.max" : "cpu.cfs_quota_us")),
                       shards));
    finding_add_number(finding, "quota_cpus", least->cpus);
    finding_add_number(finding, "shards", (double)shards);
    finding_add_text(finding, "cgroup", cgroup);
    return NULL;
}

const struct rule quota_rule = {
    .id = "quota",
    .scope = SCOPE_PROCESS,
    .check = check_quota,
    .needs = NEED_SHARDS,
};
