/* Rules for what the machine does to a shard. */
#include "diagnose/profile_rules.h"

#include "base/number.h"

#define THROTTLED_PERCENT 5.0
#define STEAL_PERCENT 10.0
#define SHARD_INTERRUPTS_PERCENT 10.0
#define OTHER_INTERRUPTS_PERCENT 90.0

/* Softirq time with no device firing at least this often is loopback traffic or timers. */
#define DEVICE_RATE_HZ 200.0

void check_throttled(struct examination *exam)
{
    const double throttled = exam->shard->time[STATE_THROTTLED];
    const struct observed_quota *quota = &exam->ledger->observation->quota;
    if (!(throttled >= THROTTLED_PERCENT))
        return;
    struct finding *finding =
        report_cause(exam, "throttled", SK_WARNING,
                     say(exam, "%s is held back %.0f%% of the time by a quota of %.3g CPUs on cgroup %s.", exam->label,
                         throttled, quota->cpus, quota->cgroup),
                     "raise the limit (CPUQuota=, --cpus or limits.cpu) to a whole CPU for each shard, or remove it");
    finding_add_number(finding, "throttled", throttled);
    finding_add_number(finding, "quota_cpus", quota->cpus);
    finding_add_text(finding, "cgroup", quota->cgroup);
}

void check_steal(struct examination *exam)
{
    if (!(exam->shard->steal >= STEAL_PERCENT))
        return;
    struct finding *finding =
        report_cause(exam, "steal", SK_WARNING,
                     say(exam, "the hypervisor takes %.0f%% of the time from %s.", exam->shard->steal, exam->label),
                     "move to dedicated vCPUs or a quieter host; on a burstable instance, check the CPU credits");
    finding_add_number(finding, "steal", exam->shard->steal);
}

void check_paging(struct examination *exam)
{
    const double rate = exam->shard->major_faults_per_second;
    const uint64_t swapped_bytes = exam->ledger->observation->swapped_bytes;
    if (!(rate > 0) || !swapped_bytes)
        return;
    struct finding *finding =
        report(exam, "paging", SK_WARNING,
               say(exam, "%s waits for %.3g major faults a second, while %.1f MiB of the process is swapped out.",
                   exam->label, rate, (double)swapped_bytes / 1048576),
               "lock the application's memory, or give it less so that it fits; see what else took memory");
    finding_add_number(finding, "major_faults_per_second", rate);
    finding_add_number(finding, "swapped_bytes", (double)swapped_bytes);
    finding_add_number(finding, "blocked", exam->shard->time[STATE_BLOCKED]);
    exam->delays_explained = true;
}

static const struct interrupt_rate *busiest_interrupt(const struct observation *observation, int32_t cpu)
{
    array_each (rate, &observation->interrupts)
        if (rate->cpu == cpu)
            return rate;
    return NULL;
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

void check_interrupts(struct examination *exam)
{
    const struct shard_ledger *shard = exam->shard;
    const struct presence *most = NULL;
    array_each (presence, &shard->presence)
        if (!most || presence->fraction > most->fraction)
            most = presence;
    const struct interrupt_rate *rate = most ? busiest_interrupt(exam->ledger->observation, most->cpu) : NULL;
    if (rate && rate->per_second < DEVICE_RATE_HZ)
        rate = NULL;
    if (!most || !(shard->interrupts >= SHARD_INTERRUPTS_PERCENT) ||
        (!rate && shard->sampled_interrupts < SHARD_INTERRUPTS_PERCENT))
        return;
    struct finding *finding = report(
        exam, "interrupts", SK_WARNING,
        say(exam, "interrupts take %.0f%% of CPU %d from %s%s.", shard->interrupts, most->cpu, exam->label,
            describe_interrupt(&exam->findings->strings, rate)),
        rate ? say(exam, "move it to a CPU without a shard: echo CPU > /proc/irq/%d/smp_affinity_list", rate->irq)
             : "steer packets away from this CPU: see rps_cpus under /sys/class/net/*/queues");
    add_interrupt_evidence(finding, shard->interrupts, rate);
    exam->delays_explained = true;
}

static bool has_pinned_shard(const struct ledger *ledger, int32_t cpu)
{
    array_each (shard, &ledger->shards)
        if (cpus_only(shard->thread->cpus) == cpu)
            return true;
    return false;
}

void check_interrupt_cpus(const struct ledger *ledger, struct findings *findings)
{
    array_each (usage, &ledger->observation->cpu_usage) {
        if (!(usage->interrupts >= OTHER_INTERRUPTS_PERCENT) || has_pinned_shard(ledger, usage->cpu))
            continue;
        const struct interrupt_rate *rate = busiest_interrupt(ledger->observation, usage->cpu);
        struct finding *finding = findings_add(
            findings,
            (struct finding){
                .id = "interrupts",
                .severity = SK_WARNING,
                .pid = ledger->observation->pid,
                .shard = -1,
                .message = pool_format(
                    &findings->strings,
                    "CPU %d spends %.0f%% of its time on interrupts%s, so every shard's I/O queues behind it.",
                    usage->cpu, usage->interrupts, describe_interrupt(&findings->strings, rate)),
                .advice = "spread the device's queues over more CPUs that have no shard" });
        finding_add_number(finding, "cpu", usage->cpu);
        add_interrupt_evidence(finding, usage->interrupts, rate);
    }
}
