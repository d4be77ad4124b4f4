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
} rules[] = {
    { "unexpected-affinity", check_expectation, false },
    { "unpinned", check_unpinned, false },
    { "shared-cpu", check_sharing, true },
    { "cpuset-mismatch", check_configuration, false },
    { "quota", check_quota, false },
    { "intruder", check_intruders, false },
    { "smt-sibling", check_smt_siblings, false },
    { "irq-on-shard", check_shard_interrupts, false },
    { "remote-memory", check_remote_memory, false },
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

static bool record_outcome(struct audit *audit, const char *id, size_t findings_before, const char *reason)
{
    if (reason)
        return array_add(&audit->skipped, (struct skipped_check){ .id = id, .reason = reason });
    return audit->findings.list.count > findings_before || array_add(&audit->passed, id);
}

static bool run_rules(struct inspection *inspection, struct audit *audit)
{
    const bool expects = inspection->expectation->cpus || inspection->expectation->map.count;
    for (size_t i = !expects; i < COUNT_OF(rules); i++) {
        const size_t before = audit->findings.list.count;
        const char *reason = NULL;
        bool applied = false;
        inspection->id = rules[i].id;
        hwloc_bitmap_copy(inspection->taken, inspection->occupied);
        array_each (process, &inspection->placement->processes) {
            if (!process->audited || !(process->target->runtime || rules[i].any_process))
                continue;
            const char *own_reason = rules[i].check(inspection, process);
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
    return whole ? findings_finish(&audit->findings, error) : fail_memory(error);
}

void audit_free(struct audit *audit)
{
    findings_free(&audit->findings);
    array_free(&audit->passed);
    array_free(&audit->skipped);
}
