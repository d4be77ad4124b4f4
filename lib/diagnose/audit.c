#include "diagnose/audit_rules.h"

struct finding *flag(struct inspection *inspection, const struct placed_process *process,
                     const struct target_thread *thread, sk_severity severity, const char *message, const char *advice)
{
    return findings_add(inspection->findings, (struct finding){ .id = inspection->id,
                                                                .severity = severity,
                                                                .pid = process ? process->target->pid : 0,
                                                                .shard = thread ? thread->shard : -1,
                                                                .tid = thread ? thread->tid : 0,
                                                                .message = message,
                                                                .advice = advice });
}

const char *list_of(struct inspection *inspection, hwloc_const_bitmap_t cpus)
{
    scoped_text struct text list = { 0 };
    return tell(inspection, "%s", cpus_format(&list, cpus, CPUS_KERNEL));
}

const char *name_of(struct inspection *inspection, const struct placed_process *process)
{
    return tell(inspection, "%s (pid %d)", process->target->name, process->target->pid);
}

bool is_chosen(const struct inspection *inspection, const struct target_thread *thread)
{
    return !inspection->shards || cpus_has(inspection->shards, thread->shard);
}

hwloc_bitmap_t usable_cpus(const struct inspection *inspection, const struct placed_process *process)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_dup(inspection->placement->online);
    if (cpus && process->cgroup_cpus)
        hwloc_bitmap_and(cpus, cpus, process->cgroup_cpus);
    return cpus;
}

int take_free_cpu(struct inspection *inspection, hwloc_const_bitmap_t cpus)
{
    if (cpus)
        cpus_each (cpu, cpus)
            if (!cpus_has(inspection->taken, cpu) && hwloc_bitmap_set(inspection->taken, (unsigned)cpu) == 0)
                return cpu;
    return -1;
}

static int take_from(struct inspection *inspection, hwloc_const_bitmap_t cpus, hwloc_const_bitmap_t usable,
                     hwloc_const_bitmap_t wanted)
{
    scoped_cpus hwloc_bitmap_t choices = cpus ? hwloc_bitmap_dup(cpus) : NULL;
    if (choices && usable && !hwloc_bitmap_iszero(usable))
        hwloc_bitmap_and(choices, choices, usable);
    if (choices && wanted)
        hwloc_bitmap_and(choices, choices, wanted);
    return take_free_cpu(inspection, choices);
}

int choose_home(struct inspection *inspection, const struct placed_process *process, const struct target_thread *thread)
{
    const struct shard_cpu *expected =
        process->audited ? array_find_id(&inspection->expectation->map, thread->shard) : NULL;
    int cpu = (int)map_get(&inspection->home_by_tid, (uint64_t)thread->tid);
    if (expected || cpu >= 0)
        return expected ? expected->cpu : cpu;
    scoped_cpus hwloc_bitmap_t usable = usable_cpus(inspection, process);
    hwloc_const_bitmap_t expected_cpus = process->audited ? inspection->expectation->cpus : NULL;
    hwloc_const_bitmap_t wanted = expected_cpus         ? expected_cpus
                                  : process->flags.cpus ? process->flags.cpus
                                                        : process->file.cpus;
    /* Where its helper still is: the shard was there, and its memory is near. */
    array_each (helper, &process->target->threads)
        if (cpu < 0 && helper->role == ROLE_HELPER && helper->shard == thread->shard && helper->cpus &&
            cpus_only(helper->cpus) >= 0)
            cpu = take_from(inspection, helper->cpus, usable, wanted);
    hwloc_const_bitmap_t choices[] = { wanted, expected_cpus ? NULL : thread->cpus, expected_cpus ? NULL : usable };
    for (size_t i = 0; cpu < 0 && i < COUNT_OF(choices); i++)
        cpu = take_from(inspection, choices[i], usable, NULL);
    if (cpu >= 0)
        map_put(&inspection->home_by_tid, (uint64_t)thread->tid, (size_t)cpu);
    return cpu;
}

void add_move(struct text *commands, const struct placed_process *process, const struct target_thread *thread, int cpu)
{
    text_join(commands, "; ", "taskset -cp %d %d", cpu, thread->tid);
    array_each (helper, &process->target->threads)
        if (helper->role == ROLE_HELPER && helper->shard == thread->shard && helper->cpus &&
            cpus_only(helper->cpus) >= 0 && cpus_only(helper->cpus) != cpu)
            text_join(commands, "; ", "taskset -cp %d %d", cpu, helper->tid);
}

static const char *check_sharing(struct inspection *inspection, const struct placed_process *process)
{
    return process->target->runtime ? check_shared_cpu(inspection, process) : check_crowding(inspection, process);
}

static const struct {
    const char *id;
    process_rule *check;
    bool any_process;
    bool needs_pins;
} rules[] = {
    { "unexpected-affinity", check_expectation, false, false },
    { "unpinned", check_unpinned, false, false },
    { "shared-cpu", check_sharing, true, true },
    { "cpuset-mismatch", check_configuration, false, false },
    { "quota", check_quota, false, false },
    { "intruder", check_intruders, false, true },
    { "smt-sibling", check_smt_siblings, false, true },
    { "irq-on-shard", check_shard_interrupts, false, true },
    { "remote-memory", check_remote_memory, false, false },
};

static int compare_pins(const void *left, const void *right)
{
    const struct pin *a = left;
    const struct pin *b = right;
    if (a->cpu != b->cpu)
        return COMPARE(a->cpu, b->cpu);
    /* The older process first: it is the newer one that should move. */
    if (a->process != b->process)
        return a->process->target->start_ticks != b->process->target->start_ticks
                   ? COMPARE(a->process->target->start_ticks, b->process->target->start_ticks)
                   : COMPARE(a->process->target->pid, b->process->target->pid);
    return COMPARE(a->thread->shard, b->thread->shard);
}

static bool find_pins(struct inspection *inspection)
{
    array_each (process, &inspection->placement->processes)
        row_each (thread, process->target) {
            const struct pin pin = { .cpu = cpus_only(thread->cpus), .process = process, .thread = thread };
            if (thread->role == ROLE_SHARD && pin.cpu >= 0 &&
                (!array_add(&inspection->pins, pin) || hwloc_bitmap_set(inspection->occupied, (unsigned)pin.cpu) < 0))
                return false;
        }
    array_sort(&inspection->pins, compare_pins);
    return true;
}

static bool has_pins(const struct inspection *inspection, const struct placed_process *process)
{
    array_each (pin, &inspection->pins)
        if (pin->process == process)
            return true;
    return false;
}

static bool record_outcome(struct audit *audit, const char *id, size_t findings_before, const char *reason)
{
    if (reason)
        return array_add(&audit->skipped, (struct skipped_check){ .id = id, .reason = reason });
    return audit->findings.list.count > findings_before || array_add(&audit->passed, id);
}

static bool run_rules(struct inspection *inspection, struct audit *audit)
{
    hwloc_bitmap_copy(inspection->taken, inspection->occupied);
    const bool expects = inspection->expectation->cpus || inspection->expectation->map.count;
    for (size_t i = !expects; i < COUNT_OF(rules); i++) {
        const size_t before = audit->findings.list.count;
        const char *reason = NULL;
        bool applied = false;
        inspection->id = rules[i].id;
        array_each (process, &inspection->placement->processes) {
            if (!process->audited || !(process->target->runtime || rules[i].any_process))
                continue;
            const bool blind = rules[i].needs_pins && process->target->runtime && !has_pins(inspection, process);
            const char *own_reason = blind ? "no shard is pinned" : rules[i].check(inspection, process);
            reason = own_reason ? own_reason : reason;
            applied = true;
        }
        if (!record_outcome(audit, rules[i].id, before, applied ? reason : "there are no shards"))
            return false;
    }
    const size_t before = audit->findings.list.count;
    inspection->id = "host-setting";
    return record_outcome(audit, inspection->id, before, check_host_settings(inspection));
}

int audit_placement(const struct placement *placement, const struct expectation *expectation,
                    hwloc_const_bitmap_t shards, struct audit *audit, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t occupied = hwloc_bitmap_alloc();
    scoped_cpus hwloc_bitmap_t taken = hwloc_bitmap_alloc();
    struct inspection inspection = { .placement = placement,
                                     .expectation = expectation,
                                     .shards = shards,
                                     .findings = &audit->findings,
                                     .occupied = occupied,
                                     .taken = taken };
    const bool whole = occupied && taken && find_pins(&inspection) && run_rules(&inspection, audit);
    array_free(&inspection.pins);
    map_free(&inspection.home_by_tid);
    return whole ? findings_finish(&audit->findings, error) : fail_memory(error);
}

void audit_free(struct audit *audit)
{
    findings_free(&audit->findings);
    array_free(&audit->passed);
    array_free(&audit->skipped);
}
