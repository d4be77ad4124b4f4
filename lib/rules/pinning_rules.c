/* Rules for which CPUs the shards are pinned to. */
#include "rules/advice.h"

#include <math.h>

static const char no_spare_cpu[] = "restart it with fewer shards, or with more CPUs: there is none to spare";

static const char *check_unpinned(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    const sk_target *target = process->target;
    size_t count = 0;
    row_each (thread, target)
        count += cpus_only(thread->cpus) < 0 && is_chosen(context, thread);
    const char *option = process->flags.unpinned_by;
    if (count && (option || (target->runtime->pinning_optional && count == target->row_count))) {
        struct finding *finding = finding_add_placed(
            context, process, NULL, SK_NOTE,
            finding_printf(context, "the shards of %s are not pinned, as %s.", name_of(context, process),
                           option ? finding_printf(context, "its %s asks", option) : "is usual for it"),
            option ? finding_printf(context, "on a machine of its own, restart it without %s", option)
                   : "on a machine of its own, give each shard a CPU in its settings");
        finding_add_number(finding, "shards", (double)count);
        return NULL;
    }
    const bool all = count > 1 && count == target->row_count;
    scoped_text struct text commands = { 0 };
    bool room = true;
    row_each (thread, target) {
        if (cpus_only(thread->cpus) >= 0 || !is_chosen(context, thread))
            continue;
        const int cpu = choose_home(context, process, thread);
        room = cpu >= 0 && (room || !all);
        text_cut(&commands, all ? commands.length : 0);
        add_move(&commands, process, thread, cpu);
        if (all && thread != &target->threads.items[count - 1])
            continue;
        const char *subject =
            all ? finding_printf(context, "none of the %zu shards of %s is pinned: they", count,
                                 name_of(context, process))
                : finding_printf(context, "shard %d of %s is not pinned: it", thread->shard, name_of(context, process));
        struct finding *finding =
            finding_add_placed(context, process, all ? NULL : thread, SK_WARNING,
                               finding_printf(context, "%s may run on CPUs %s.", subject, thread->cpu_list),
                               room ? finding_printf(context, "%s", text_string(&commands)) : no_spare_cpu);
        finding_add_text(finding, "cpus", thread->cpu_list);
        finding_add_number(finding, "shards", all ? (double)count : 1);
    }
    return NULL;
}

const struct rule unpinned_rule = {
    .id = "unpinned",
    .scope = SCOPE_PROCESS,
    .check = check_unpinned,
    .needs = NEED_SHARDS,
};

/* Whether `process` is the one to report a pair: the one that moves if it is audited, else the one that stays. */
static bool reports_pair(const struct rule_context *context, const struct placed_process *process,
                         const struct pin *staying, const struct pin *moving)
{
    const bool chosen = (staying->process == process && is_chosen(context, staying->thread)) ||
                        (moving->process == process && is_chosen(context, moving->thread));
    return chosen && (moving->process->audited ? moving->process : staying->process) == process;
}

static void check_pair(struct rule_context *context, const struct placed_process *process,
                       const struct placed_process *other)
{
    scoped_cpus hwloc_bitmap_t shared = hwloc_bitmap_alloc();
    scoped_text struct text commands = { 0 };
    const struct pin *first = NULL;
    const struct pin *own = NULL;
    size_t count = 0;
    bool room = true;
    array_each (pin, &context->pins) {
        first = first && first->cpu == pin->cpu ? first : pin;
        if (!shared || pin == first || !reports_pair(context, process, first, pin) ||
            (pin->process == process ? first : pin)->process != other)
            continue;
        const int cpu = choose_home(context, pin->process, pin->thread);
        room = room && cpu >= 0;
        own = pin->process == process ? pin : first;
        count++;
        hwloc_bitmap_set(shared, (unsigned)pin->cpu);
        add_move(&commands, pin->process, pin->thread, cpu);
    }
    if (!own)
        return;
    const char *cpus = list_of(context, shared);
    const char *who = other == process
                          ? finding_printf(context, "shards of %s", name_of(context, process))
                          : finding_printf(context, "%s and %s", name_of(context, process), name_of(context, other));
    const char *option =
        process->target->runtime->cpu_flags.count ? process->target->runtime->cpu_flags.items[0] : "its settings";
    struct finding *finding = finding_add_placed(
        context, process, count == 1 ? own->thread : NULL, SK_WARNING,
        finding_printf(context, "%s are pinned to the same CPU%s %s.", who,
                       plural((uint64_t)hwloc_bitmap_weight(shared)), cpus),
        room ? finding_printf(context, "%s  # and keep them apart with %s", text_string(&commands), option)
        : other == process
            ? no_spare_cpu
            : finding_printf(context,
                             "restart them with fewer shards, and with CPUs of their own in %s: there is none to spare",
                             option));
    finding_add_text(finding, "cpus", cpus);
    finding_add_number(finding, "other_pid", other->target->pid);
    finding_add_number(finding, "shards", (double)count);
}

static const char *check_shared_cpu(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    if (!process->target->runtime)
        return check_crowding(context);
    array_each (other, &context->placement->processes)
        if (other->target->runtime)
            check_pair(context, process, other);
    return NULL;
}

const struct rule shared_cpu_rule = {
    .id = "shared-cpu",
    .scope = SCOPE_PROCESS,
    .check = check_shared_cpu,
    .needs = NEED_PINS,
};

static void flag_unexpected(struct rule_context *context, const struct placed_process *process,
                            const struct target_thread *thread, const char *expected, int cpu)
{
    scoped_text struct text commands = { 0 };
    add_move(&commands, process, thread, cpu);
    struct finding *finding = finding_add_placed(
        context, process, thread, SK_WARNING,
        finding_printf(context, "shard %d of %s is on CPU%s %s, and was expected %s.", thread->shard,
                       name_of(context, process), cpus_only(thread->cpus) < 0 ? "s" : "", thread->cpu_list, expected),
        cpu >= 0 ? finding_printf(context, "%s", text_string(&commands))
                 : "restart it with fewer shards, or expect more CPUs");
    finding_add_text(finding, "cpus", thread->cpu_list);
    finding_add_number(finding, "expected_cpu", cpu >= 0 ? cpu : (double)NAN);
}

static void check_expected_map(struct rule_context *context, const struct placed_process *process)
{
    scoped_cpus hwloc_bitmap_t present = hwloc_bitmap_alloc();
    row_each (thread, process->target) {
        const struct shard_cpu *expected = array_find_id(&context->expectation->map, thread->shard);
        if (present)
            hwloc_bitmap_set(present, (unsigned)thread->shard);
        if (is_chosen(context, thread) && (!expected || expected->cpu != cpus_only(thread->cpus)))
            flag_unexpected(context, process, thread,
                            expected ? finding_printf(context, "on CPU %d", expected->cpu) : "not to exist",
                            expected ? expected->cpu : -1);
    }
    array_each (expected, &context->expectation->map)
        if (present && !cpus_has(present, expected->shard))
            finding_add_placed(context, process, &(struct target_thread){ .shard = expected->shard }, SK_WARNING,
                               finding_printf(context, "%s has no shard %d, which was expected on CPU %d.",
                                              name_of(context, process), expected->shard, expected->cpu),
                               "restart it with more shards, or expect fewer");
}

static const char *check_expectation(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    if (!context->expectation->cpus && !context->expectation->map.count)
        return NOT_APPLICABLE;
    hwloc_const_bitmap_t expected = context->expectation->cpus;
    scoped_cpus hwloc_bitmap_t used = hwloc_bitmap_alloc();
    if (!expected || !used) {
        check_expected_map(context, process);
        return NULL;
    }
    row_each (thread, process->target) {
        const int cpu = cpus_only(thread->cpus);
        if (cpus_has(expected, cpu) && !cpus_has(used, cpu))
            hwloc_bitmap_set(used, (unsigned)cpu);
        else if (is_chosen(context, thread))
            flag_unexpected(context, process, thread,
                            finding_printf(context, "on one of its own within %s", list_of(context, expected)),
                            choose_home(context, process, thread));
    }
    return NULL;
}

const struct rule expectation_rule = {
    .id = "unexpected-affinity",
    .scope = SCOPE_PROCESS,
    .check = check_expectation,
    .needs = NEED_SHARDS,
    .on_request = true,
};

static bool core_is_free(const struct rule_context *context, const struct hwloc_obj *core, hwloc_const_bitmap_t usable)
{
    return hwloc_bitmap_intersects(core->cpuset, usable) && !hwloc_bitmap_intersects(core->cpuset, context->taken);
}

/* On the shard's own node if possible, since its memory stays there. */
static int take_free_core(struct rule_context *context, hwloc_const_bitmap_t usable, const struct hwloc_obj *near)
{
    for (int anywhere = 0; anywhere <= 1; anywhere++)
        for (hwloc_obj_t core = NULL;
             (core = hwloc_get_next_obj_by_type(context->placement->topology, HWLOC_OBJ_CORE, core));) {
            if (!core_is_free(context, core, usable) ||
                !(anywhere || hwloc_bitmap_intersects(core->nodeset, near->nodeset)))
                continue;
            scoped_cpus hwloc_bitmap_t threads = hwloc_bitmap_dup(usable);
            if (threads)
                hwloc_bitmap_and(threads, threads, core->cpuset);
            return take_free_cpu(context, threads);
        }
    return -1;
}

static void flag_siblings(struct rule_context *context, const struct placed_process *process,
                          const struct hwloc_obj *core, hwloc_const_bitmap_t usable)
{
    const struct pin *first = NULL;
    cpus_each (cpu, core->cpuset) {
        const struct pin *pin = array_find_id(&context->pins, cpu);
        first = first ? first : pin;
        if (!pin || pin == first || !reports_pair(context, process, first, pin))
            continue;
        const struct pin *own = pin->process == process ? pin : first;
        const struct pin *other = own == pin ? first : pin;
        scoped_text struct text commands = { 0 };
        add_move(&commands, process, own->thread, take_free_core(context, usable, core));
        struct finding *finding = finding_add_placed(
            context, process, own->thread, SK_WARNING,
            finding_printf(
                context,
                "shard %d of %s on CPU %d shares its core with shard %d%s on CPU %d, while whole cores are free.",
                own->thread->shard, name_of(context, process), own->cpu, other->thread->shard,
                other->process == process ? "" : finding_printf(context, " of %s", name_of(context, other->process)),
                other->cpu),
            finding_printf(context, "%s%s", text_string(&commands),
                           process->flags.cpus ? "  # and change its configured CPUs to match" : ""));
        finding_add_number(finding, "cpu", own->cpu);
        finding_add_number(finding, "sibling_cpu", other->cpu);
    }
}

static const char *check_smt_siblings(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    hwloc_topology_t topology = context->placement->topology;
    scoped_cpus hwloc_bitmap_t usable = usable_cpus(context, process);
    if (!topology || !usable)
        return "the topology is unknown; pass --topology";
    int doubled = 0;
    int free_cores = 0;
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core));) {
        int shards = 0;
        cpus_each (cpu, core->cpuset)
            shards += cpus_has(context->occupied, cpu);
        doubled += shards > 1 ? shards - 1 : 0;
        free_cores += core_is_free(context, core, usable);
    }
    /* With more shards than cores, sharing is the plan, and the few cores left over are kept for interrupts. */
    for (hwloc_obj_t core = NULL;
         doubled && doubled <= free_cores && (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core));)
        flag_siblings(context, process, core, usable);
    return NULL;
}

const struct rule smt_siblings_rule = {
    .id = "smt-sibling",
    .scope = SCOPE_PROCESS,
    .check = check_smt_siblings,
    .needs = NEED_SHARDS | NEED_PINS,
};
