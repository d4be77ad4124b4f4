/* Rules for what else runs where the shards do. */
#include "rules/advice.h"

#define INTRUDER_PERCENT 10.0
#define BUSY_PERCENT 50.0
#define IDLE_PERCENT 50.0

/* Short windows count waiting in steps, and our own reading of /proc is in it too. */
#define WAITING_PERCENT 20.0

/* On a host this small, the tuners mean every CPU to take interrupts. */
#define SMALL_HOST_CPUS 4

static const char one_moment[] = "the saved tree holds one moment, not a window";

static bool wants_a_cpu(const struct placement *placement, const struct target_thread *thread)
{
    const struct active_task *task = array_find_id(&placement->activity.tasks, thread->tid);
    return task && (task->runnable || task->percent >= BUSY_PERCENT);
}

/* Lists the busy threads of all audited processes that have the same CPUs as `thread`. False unless it is the first. */
static bool list_crowd(const struct placement *placement, const struct target_thread *thread, id_array *tids)
{
    tids->count = 0;
    array_each (process, &placement->processes)
        row_each (other, process->target) {
            if (!process->audited || process->target->runtime || !hwloc_bitmap_isequal(other->cpus, thread->cpus) ||
                !wants_a_cpu(placement, other))
                continue;
            if ((!tids->count && other != thread) || !array_add(tids, other->tid))
                return false;
        }
    return true;
}

const char *check_crowding(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    const struct placement *placement = context->placement;
    scoped_array id_array tids = { 0 };
    row_each (thread, process->target) {
        if (!wants_a_cpu(placement, thread) || !list_crowd(placement, thread, &tids) ||
            tids.count <= (size_t)hwloc_bitmap_weight(thread->cpus))
            continue;
        scoped_cpus hwloc_bitmap_t idle = usable_cpus(context, process);
        if (!idle)
            return "out of memory";
        cpus_each (cpu, idle) {
            const struct cpu_usage *usage = array_find_id(&placement->activity.cpus, cpu);
            if (!usage || !(usage->idle >= IDLE_PERCENT) || cpus_has(thread->cpus, cpu) ||
                cpus_has(context->occupied, cpu) || cpus_has(placement->isolated, cpu))
                hwloc_bitmap_clr(idle, (unsigned)cpu);
        }
        if (hwloc_bitmap_iszero(idle))
            continue;
        const char *idle_list = list_of(context, idle);
        hwloc_bitmap_or(idle, idle, thread->cpus);
        scoped_text struct text commands = { 0 };
        array_each (tid, &tids)
            text_join(&commands, "; ", "taskset -cp %s %d", list_of(context, idle), *tid);
        struct finding *finding = finding_add_placed(
            context, process, NULL, SK_WARNING,
            finding_printf(context, "%zu busy threads, %s among them, are confined to CPU %s, while CPU %s is idle.",
                           tids.count, name_of(context, process), thread->cpu_list, idle_list),
            finding_printf(context, "%s", text_string(&commands)));
        finding_add_number(finding, "threads", (double)tids.count);
        finding_add_text(finding, "cpus", thread->cpu_list);
        finding_add_text(finding, "idle_cpus", idle_list);
    }
    return placement->activity.seconds > 0 ? NULL : one_moment;
}

/* The shards and helpers that other rules speak for: its own, and any that are pinned. */
static bool is_accounted_for(const struct rule_context *context, const struct placed_process *process,
                             const struct active_task *task)
{
    if (task->pid != process->target->pid && array_find_id(&process->family, task->pid))
        return true;
    array_each (other, &context->placement->processes)
        array_each (thread, &other->target->threads)
            if (thread->tid == task->tid && thread->role != ROLE_PLAIN)
                return other == process || (thread->cpus && cpus_only(thread->cpus) >= 0);
    return false;
}

static const struct target_thread *shard_on(const struct rule_context *context, const struct placed_process *process,
                                            int32_t cpu)
{
    if (cpus_has(context->occupied, cpu))
        row_each (thread, process->target)
            if (cpus_only(thread->cpus) == cpu && is_chosen(context, thread))
                return thread;
    return NULL;
}

/* The CPUs that have no shard, or NULL when there are none. */
static const char *spare_list(struct rule_context *context)
{
    scoped_cpus hwloc_bitmap_t spare = hwloc_bitmap_dup(context->placement->online);
    if (!spare)
        return NULL;
    hwloc_bitmap_andnot(spare, spare, context->occupied);
    hwloc_bitmap_andnot(spare, spare, context->placement->isolated);
    return hwloc_bitmap_iszero(spare) ? NULL : list_of(context, spare);
}

/* Many tasks that take turns each get little, so those that were always runnable count together. */
static double share_with_peers(const struct activity *activity, const struct active_task *task)
{
    double percent = task->percent;
    array_each (other, &activity->tasks)
        if (task->runnable && other != task && other->runnable && other->cpu == task->cpu &&
            other->percent < INTRUDER_PERCENT)
            percent += other->percent;
    return percent;
}

static bool is_explained(const struct rule_context *context, const struct placed_process *process,
                         const struct target_thread *thread)
{
    size_t shards_there = 0;
    array_each (pin, &context->pins)
        shards_there += pin->cpu == cpus_only(thread->cpus);
    array_each (finding, &context->findings->list)
        if (finding->rule == context->rule && finding->pid == process->target->pid && finding->tid == thread->tid)
            return true;
    return shards_there > 1 || process->family.count > 1 || binding_quota(process);
}

/* Tasks too brief to be seen, or outside our PID namespace, still keep the shard waiting. */
static void check_waiting(struct rule_context *context, const struct placed_process *process)
{
    row_each (thread, process->target) {
        const struct active_task *task = array_find_id(&context->placement->activity.tasks, thread->tid);
        const int cpu = cpus_only(thread->cpus);
        if (!task || !(task->waiting >= WAITING_PERCENT) || cpu < 0 || !is_chosen(context, thread) ||
            is_explained(context, process, thread))
            continue;
        struct finding *finding = finding_add_placed(
            context, process, thread, SK_WARNING,
            finding_printf(
                context,
                "shard %d of %s waited %.0f%% of the time for CPU %d, behind tasks that were too brief to name "
                "or are not visible from here.",
                thread->shard, name_of(context, process), task->waiting, cpu),
            finding_printf(context, "shardprof -p %d -C %d  # names them", process->target->pid, cpu));
        finding_add_number(finding, "cpu", cpu);
        finding_add_number(finding, "waiting", task->waiting);
    }
}

static const char *check_intruders(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    const struct activity *activity = &context->placement->activity;
    const char *spare = spare_list(context);
    array_each (task, &activity->tasks) {
        const struct target_thread *thread = shard_on(context, process, task->cpu);
        /* One that moved counts if it only went from one shard's CPU to another's. */
        if (!thread || !cpus_has(context->occupied, task->first_cpu) ||
            !(task->percent > 0 && share_with_peers(activity, task) >= INTRUDER_PERCENT) ||
            (task->kernel_thread && after_prefix(task->name, "ksoftirqd")) || is_accounted_for(context, process, task))
            continue;
        const char *advice =
            task->kernel_thread ? "keep the kernel's workers off the shards: see /sys/devices/virtual/workqueue/cpumask"
            : spare             ? finding_printf(context, "taskset -cp %s %d", spare, task->tid)
                    : finding_printf(context, "stop pid %d, or leave it a CPU: every one has a shard", task->pid);
        struct finding *finding = finding_add_placed(
            context, process, thread, SK_WARNING,
            finding_printf(context, "%s (pid %d) used %.0f%% of CPU %d, where shard %d of %s runs.", task->name,
                           task->pid, task->percent, task->cpu, thread->shard, name_of(context, process)),
            advice);
        finding_add_number(finding, "cpu", task->cpu);
        finding_add_text(finding, "intruder", task->name);
        finding_add_number(finding, "intruder_pid", task->pid);
        finding_add_number(finding, "intruder_share", task->percent);
    }
    check_waiting(context, process);
    return activity->seconds > 0 ? NULL : one_moment;
}

const struct rule intruders_rule = {
    .id = "intruder",
    .scope = SCOPE_PROCESS,
    .check = check_intruders,
    .needs = NEED_SHARDS | NEED_PINS,
};

static double movable_rate(const struct placement *placement, const struct target_thread *thread)
{
    double total = 0;
    array_each (rate, &placement->activity.interrupts)
        total += rate->cpu == cpus_only(thread->cpus) && !interrupt_is_own_disk(rate) ? rate->per_second : 0;
    return total;
}

/* Where no CPU is spare, perftune and rpk spread a card's queues over all of them. */
static bool note_spread_queues(struct rule_context *context)
{
    const sk_target *target = context->process->target;
    size_t count = 0;
    row_each (thread, target)
        count += movable_rate(context->placement, thread) >= BUSY_INTERRUPTS_PER_SECOND;
    if (count < 2 || count * 2 < target->row_count)
        return false;
    struct finding *finding = finding_add_placed(
        context, context->process, NULL, SK_NOTE,
        finding_printf(context,
                       "interrupts are spread over the CPUs of %zu of the %zu shards of %s, and no CPU is spare.",
                       count, target->row_count, name_of(context, context->process)),
        "nothing if perftune or rpk did that on purpose");
    finding_add_number(finding, "shards", (double)count);
    return true;
}

static const char *check_shard_interrupts(struct rule_context *context)
{
    const struct placed_process *process = context->process;
    const struct placement *placement = context->placement;
    const int cpus = hwloc_bitmap_weight(placement->online);
    if (cpus && cpus <= SMALL_HOST_CPUS)
        return NULL;
    if (!placement->activity.has_interrupts || !cpus)
        return cpus ? "the rates of interrupts are unknown" : "the number of CPUs is unknown";
    const char *spare = spare_list(context);
    if (!spare && note_spread_queues(context))
        return NULL;
    row_each (thread, process->target) {
        const struct interrupt_rate *most = NULL;
        double total = 0;
        scoped_text struct text commands = { 0 };
        array_each (rate, &placement->activity.interrupts) {
            if (rate->cpu != cpus_only(thread->cpus) || interrupt_is_own_disk(rate))
                continue;
            most = most ? most : rate;
            total += rate->per_second;
            if (spare && rate->per_second * 100 >= most->per_second)
                text_join(&commands, "; ", "echo %s > /proc/irq/%d/smp_affinity_list", spare, rate->irq);
        }
        if (!most || total < BUSY_INTERRUPTS_PER_SECOND || !is_chosen(context, thread))
            continue;
        struct finding *finding = finding_add_placed(
            context, process, thread, SK_WARNING,
            finding_printf(
                context, "CPU %d, where shard %d of %s runs, takes %.0f interrupts a second, most of all IRQ %d (%s).",
                most->cpu, thread->shard, name_of(context, process), total, most->irq, most->name),
            spare ? finding_printf(context, "%s  # and keep irqbalance from moving them back", text_string(&commands))
                  : "restart it with a core left free for interrupts, and route them there");
        finding_add_number(finding, "cpu", most->cpu);
        finding_add_number(finding, "irq", most->irq);
        finding_add_text(finding, "device", most->name);
        finding_add_number(finding, "per_second", total);
    }
    return NULL;
}

const struct rule shard_interrupts_rule = {
    .id = "irq-on-shard",
    .scope = SCOPE_PROCESS,
    .check = check_shard_interrupts,
    .needs = NEED_SHARDS | NEED_PINS,
};
