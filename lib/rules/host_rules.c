/* Rules for what the machine does to a shard. */
#include "rules/rule.h"

#include "base/number.h"

#define THROTTLED_STALL_MS 20.0
#define THROTTLED_PERCENT 5.0
#define STEAL_PERCENT 10.0
#define PAGING_FAULTS_PER_SECOND 5.0
#define PAGING_BYTES 1048576.0
#define SHARD_INTERRUPTS_PERCENT 10.0
#define TUNED_INTERRUPTS_PERCENT 50.0
#define OTHER_INTERRUPTS_PERCENT 90.0

/* Softirq time with no device firing at least this often is loopback traffic or timers. */
#define DEVICE_RATE_HZ 200.0

static const char *check_throttled(struct rule_context *context)
{
    const double throttled = context->shard->time[STATE_THROTTLED];
    const struct throttling *quota = &context->ledger->quota;
    double longest_ms = 0;
    array_each (stall, &context->shard->stalls)
        longest_ms = stall->cause == STALL_THROTTLED ? fmax(longest_ms, stall->length_ms) : longest_ms;
    if (!(throttled >= THROTTLED_PERCENT) && longest_ms < THROTTLED_STALL_MS)
        return NULL;
    struct finding *finding = finding_add(
        context, SK_WARNING,
        finding_printf(
            context, "%s is held back %.0f%% of the time by a quota of %.3g CPUs on cgroup %s%s.", context->label,
            throttled, quota->cpus, quota->cgroup,
            longest_ms >= THROTTLED_STALL_MS ? finding_printf(context, ", for up to %.0f ms at once", longest_ms) : ""),
        "raise the limit (CPUQuota=, --cpus or limits.cpu) to a whole CPU for each shard, or remove it");
    finding->explained = throttled;
    finding_add_number(finding, "throttled", throttled);
    finding_add_number(finding, "quota_cpus", quota->cpus);
    finding_add_text(finding, "cgroup", quota->cgroup);
    return NULL;
}

const struct rule throttled_rule = {
    .id = "throttled",
    .traits = { .names_state = true },
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_throttled,
    .needs = NEED_KERNEL_COUNTERS | NEED_QUOTA,
    .replaces = SYMPTOM_LOAD | SYMPTOM_DELAYS,
};

static const char *check_steal(struct rule_context *context)
{
    if (!(context->shard->steal >= STEAL_PERCENT))
        return NULL;
    struct finding *finding =
        finding_add(context, SK_WARNING,
                    finding_printf(context, "the hypervisor takes %.0f%% of the time from %s.", context->shard->steal,
                                   context->label),
                    "move to dedicated vCPUs or a quieter host; on a burstable instance, check the CPU credits");
    finding->explained = context->shard->steal;
    finding_add_number(finding, "steal", context->shard->steal);
    return NULL;
}

const struct rule steal_rule = {
    .id = "steal",
    /* Any hypervisor takes its tenth for a few seconds now and then. */
    .traits = { .patience = 6 },
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_steal,
    .needs = NEED_KERNEL_COUNTERS | NEED_CPU_TIMES,
    .replaces = SYMPTOM_LOAD | SYMPTOM_DELAYS,
};

static const char *check_paging(struct rule_context *context)
{
    const double rate = context->shard->major_faults_per_second;
    const double swapped_bytes = window_gauge(context->ledger->window, PROCESS_SWAPPED, 0);
    if (!(rate >= PAGING_FAULTS_PER_SECOND) || !(swapped_bytes >= PAGING_BYTES))
        return NULL;
    struct finding *finding = finding_add(
        context, SK_WARNING,
        finding_printf(context,
                       "%s waits for %.3g major faults a second, while %.1f MiB of the process is swapped out.",
                       context->label, rate, swapped_bytes / 1048576),
        "lock the application's memory, or give it less so that it fits; see what else took memory");
    finding->explained = or_zero(context->shard->time[STATE_BLOCKED]);
    finding_add_number(finding, "major_faults_per_second", rate);
    finding_add_number(finding, "swapped_bytes", swapped_bytes);
    finding_add_number(finding, "blocked", context->shard->time[STATE_BLOCKED]);
    return NULL;
}

const struct rule paging_rule = {
    .id = "paging",
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_paging,
    .needs = NEED_KERNEL_COUNTERS,
    .replaces = SYMPTOM_DELAYS,
};

static const struct interrupt_rate *busiest_interrupt(const struct ledger *ledger, int32_t cpu)
{
    return array_find(rate, &ledger->interrupts, rate->cpu == cpu);
}

static const char *describe_interrupt(struct pool *strings, const struct interrupt_rate *rate)
{
    return rate ? pool_format(strings, ", most of all IRQ %d (%s) at %.0f a second", rate->irq, rate->name,
                              rate->per_second)
                : "";
}

static void add_interrupt_evidence(struct finding *finding, double percent, const struct interrupt_rate *rate)
{
    finding_add_number(finding, "interrupts", percent);
    if (!rate)
        return;
    finding_add_number(finding, "irq", rate->irq);
    finding_add_text(finding, "device", rate->name);
    finding_add_number(finding, "per_second", rate->per_second);
}

static const struct interrupt_rate *movable_interrupt(const struct ledger *ledger, int32_t cpu)
{
    return array_find(rate, &ledger->interrupts,
                      rate->cpu == cpu && rate->per_second >= DEVICE_RATE_HZ && !interrupt_is_own_disk(rate));
}

/* As perftune and rpk do, where no CPU is kept for them. */
static bool queues_are_spread(const struct ledger *ledger)
{
    size_t count = 0;
    array_each (shard, &ledger->shards)
        count += movable_interrupt(ledger, cpus_only(shard->thread->cpus)) != NULL;
    return count > 1 && count * 2 > ledger->shards.count;
}

static const char *check_interrupts(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const struct cpu_residency *most = NULL;
    array_each (residency, &shard->residency)
        if (!most || residency->fraction > most->fraction)
            most = residency;
    if (!most || !(shard->interrupts >= SHARD_INTERRUPTS_PERCENT))
        return NULL;
    const struct interrupt_rate *rate = movable_interrupt(context->ledger, most->cpu);
    const struct interrupt_rate *busiest = busiest_interrupt(context->ledger, most->cpu);
    const bool steered = !rate && shard->receiving >= shard->interrupts / 2;
    if (!rate && !steered &&
        (shard->sampled_interrupts < SHARD_INTERRUPTS_PERCENT || (busiest && busiest->per_second >= DEVICE_RATE_HZ)))
        return NULL;
    const bool tuned = steered || (rate && queues_are_spread(context->ledger));
    struct finding *finding = finding_add(
        context, tuned && shard->interrupts < TUNED_INTERRUPTS_PERCENT ? SK_NOTE : SK_WARNING,
        finding_printf(context, "%s %.0f%% of CPU %d from %s%s.",
                       steered ? "network receive work takes" : "interrupts take", shard->interrupts, most->cpu,
                       context->label, describe_interrupt(&context->findings->strings, rate)),
        steered ? "nothing if packets are steered there on purpose, as perftune does; see rps_cpus under "
                  "/sys/class/net/*/queues"
        : tuned ? "nothing if the queues are spread over the shards on purpose, as perftune and rpk do"
        : rate  ? finding_printf(context, "move it to a CPU without a shard: echo CPU > /proc/irq/%d/smp_affinity_list",
                                 rate->irq)
                : "see what they are with --class kernel");
    finding->explained = shard->interrupts;
    add_interrupt_evidence(finding, shard->interrupts, rate);
    return NULL;
}

const struct rule interrupts_rule = {
    .id = "interrupts",
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_interrupts,
    .needs_to_pass = NEED_CPU_TIMES,
    .replaces = SYMPTOM_DELAYS,
};

static bool has_pinned_shard(const struct ledger *ledger, int32_t cpu)
{
    return array_find(shard, &ledger->shards, cpus_only(shard->thread->cpus) == cpu);
}

static const char *check_interrupt_cpus(struct rule_context *context)
{
    const struct ledger *ledger = context->ledger;
    array_each (usage, &ledger->cpu_usage) {
        if (!(usage->interrupts >= OTHER_INTERRUPTS_PERCENT) || has_pinned_shard(ledger, usage->cpu))
            continue;
        const struct interrupt_rate *rate = busiest_interrupt(ledger, usage->cpu);
        struct finding *finding = finding_add(
            context, SK_WARNING,
            finding_printf(context,
                           "CPU %d spends %.0f%% of its time on interrupts%s, so every shard's I/O queues behind it.",
                           usage->cpu, usage->interrupts, describe_interrupt(&context->findings->strings, rate)),
            "spread the device's queues over more CPUs that have no shard");
        finding_add_number(finding, "cpu", usage->cpu);
        add_interrupt_evidence(finding, usage->interrupts, rate);
    }
    return NULL;
}

const struct rule interrupt_cpus_rule = {
    .id = "interrupts",
    .harm = HARM_ALWAYS,
    .scope = SCOPE_WINDOW,
    .check = check_interrupt_cpus,
    .unlisted = true,
};
