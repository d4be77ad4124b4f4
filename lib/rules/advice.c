#include "rules/advice.h"

const char *list_of(struct rule_context *context, hwloc_const_bitmap_t cpus)
{
    scoped_text struct text list = { 0 };
    return finding_printf(context, "%s", cpus_format(&list, cpus, CPUS_KERNEL));
}

const char *name_of(struct rule_context *context, const struct placed_process *process)
{
    return finding_printf(context, "%s (pid %d)", process->target->name, process->target->pid);
}

bool is_chosen(const struct rule_context *context, const struct target_thread *thread)
{
    return !context->shards || cpus_has(context->shards, thread->shard);
}

hwloc_bitmap_t usable_cpus(const struct rule_context *context, const struct placed_process *process)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_dup(context->placement->online);
    if (cpus && process->cgroup_cpus)
        hwloc_bitmap_and(cpus, cpus, process->cgroup_cpus);
    return cpus;
}

const struct quota *binding_quota(const struct placed_process *process)
{
    const struct quota *least = NULL;
    array_each (quota, &process->quotas)
        if (quota->cpus < (least ? least->cpus : (double)process->target->row_count))
            least = quota;
    return least;
}

int take_free_cpu(struct rule_context *context, hwloc_const_bitmap_t cpus)
{
    if (cpus)
        cpus_each (cpu, cpus)
            if (!cpus_has(context->taken, cpu) && hwloc_bitmap_set(context->taken, (unsigned)cpu) == 0)
                return cpu;
    return -1;
}

static int take_from(struct rule_context *context, hwloc_const_bitmap_t cpus, hwloc_const_bitmap_t usable,
                     hwloc_const_bitmap_t wanted)
{
    scoped_cpus hwloc_bitmap_t choices = cpus ? hwloc_bitmap_dup(cpus) : NULL;
    if (choices && usable && !hwloc_bitmap_iszero(usable))
        hwloc_bitmap_and(choices, choices, usable);
    if (choices && wanted)
        hwloc_bitmap_and(choices, choices, wanted);
    return take_free_cpu(context, choices);
}

int choose_home(struct rule_context *context, const struct placed_process *process, const struct target_thread *thread)
{
    const struct shard_cpu *expected =
        process->audited ? array_find_id(&context->expectation->map, thread->shard) : NULL;
    int cpu = (int)map_get(&context->home_by_tid, (uint64_t)thread->tid);
    if (expected || cpu >= 0)
        return expected ? expected->cpu : cpu;
    scoped_cpus hwloc_bitmap_t usable = usable_cpus(context, process);
    hwloc_const_bitmap_t expected_cpus = process->audited ? context->expectation->cpus : NULL;
    hwloc_const_bitmap_t wanted = expected_cpus         ? expected_cpus
                                  : process->flags.cpus ? process->flags.cpus
                                                        : process->file.cpus;
    /* Where its helper still is: the shard was there, and its memory is near. */
    array_each (helper, &process->target->threads)
        if (cpu < 0 && helper->role == ROLE_HELPER && helper->shard == thread->shard && helper->cpus &&
            cpus_only(helper->cpus) >= 0)
            cpu = take_from(context, helper->cpus, usable, wanted);
    hwloc_const_bitmap_t choices[] = { wanted, expected_cpus ? NULL : thread->cpus, expected_cpus ? NULL : usable };
    for (size_t i = 0; cpu < 0 && i < COUNT_OF(choices); i++)
        cpu = take_from(context, choices[i], usable, NULL);
    if (cpu >= 0)
        map_put(&context->home_by_tid, (uint64_t)thread->tid, (size_t)cpu);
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

bool find_pins(struct rule_context *context)
{
    array_each (process, &context->placement->processes)
        row_each (thread, process->target) {
            const struct pin pin = { .cpu = cpus_only(thread->cpus), .process = process, .thread = thread };
            if (thread->role == ROLE_SHARD && pin.cpu >= 0 &&
                (!array_add(&context->pins, pin) || hwloc_bitmap_set(context->occupied, (unsigned)pin.cpu) < 0))
                return false;
        }
    array_sort(&context->pins, compare_pins);
    return hwloc_bitmap_copy(context->taken, context->occupied) == 0;
}
