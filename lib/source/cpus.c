/* Each CPU's time, and its devices' interrupts. */
#include "source/source.h"

#include "base/clock.h"
#include "host/cpu_times.h"
#include "host/interrupts.h"

#include <stdio.h>

/* The last readings. */
struct cpus {
    cpu_times_array times;
    struct interrupt_table interrupts;
    uint64_t times_ns, interrupts_ns;
};

/* Over a shorter time, the ticks say little of how idle a CPU is. */
#define TELLING_NS (90 * NS_PER_MS)

static void read_times(struct cpus *cpus, struct run *run, bool starts)
{
    scoped_array cpu_times_array before = cpus->times;
    scoped_array cpu_usage_array usage = { 0 };
    const uint64_t from_ns = cpus->times_ns;
    const uint64_t length_ns = run->moment_ns - from_ns;
    cpus->times = (cpu_times_array){ 0 };
    cpus->times_ns = run->moment_ns;
    cpu_times_read(run->target->host, &cpus->times);
    if (!starts)
        cpu_usage_between(&before, &cpus->times, seconds_of(length_ns), &usage);
    array_each (cpu, &usage) {
        const struct metric *const metrics[] = { CPU_TASKS, CPU_IDLE, CPU_INTERRUPT_TIME, CPU_STEAL };
        const double percents[] = { cpu->tasks, cpu->idle, cpu->interrupts, cpu->steal };
        for (size_t i = 0; i < COUNT_OF(metrics); i++)
            trace_add_rise(run->trace, metrics[i], cpu->cpu, NULL, from_ns, run->moment_ns,
                           round(percents[i] / 100 * (double)length_ns));
        if (run->plan->settings.cpus.steers_pacer && length_ns >= TELLING_NS)
            pacer_set_idle(run->plan->extras.pacer, cpu->cpu, cpu->idle);
    }
}

static void read_interrupts(struct cpus *cpus, struct run *run, bool starts)
{
    scoped(interrupts_free) struct interrupt_table before = cpus->interrupts;
    scoped_array interrupt_rate_array counts = { 0 };
    cpus->interrupts = (struct interrupt_table){ 0 };
    interrupts_read(run->target->host, &cpus->interrupts);
    if (!starts)
        interrupts_between(&before, &cpus->interrupts, 1, &counts);
    array_each (count, &counts) {
        char irq[16];
        snprintf(irq, sizeof irq, "%d", count->irq);
        const struct labels labels = { { { "irq", irq }, { "device", count->name } } };
        trace_add_rise(run->trace, CPU_INTERRUPTS, count->cpu, &labels, cpus->interrupts_ns, run->moment_ns,
                       count->per_second);
    }
    cpus->interrupts_ns = run->moment_ns;
}

static void read_nodes(struct run *run)
{
    const struct host *host = run->target->host;
    scoped_cpus hwloc_bitmap_t nodes = host_read_cpus(host, "sys/devices/system/node/has_cpu");
    if (!nodes || hwloc_bitmap_weight(nodes) < 2)
        return;
    cpus_each (node, nodes) {
        scoped_cpus hwloc_bitmap_t cpus = host_read_cpus(host, "sys/devices/system/node/node%d/cpulist", node);
        if (cpus)
            cpus_each (cpu, cpus)
                trace_add_point(run->trace, CPU_NODE, cpu, NULL, run->moment_ns, node);
    }
}

static int poll_cpus(void *state, struct run *run, enum moment moment)
{
    if (moment == MOMENT_START && !trace_length_ns(run->trace))
        read_nodes(run);
    if (is_boundary(run, moment))
        read_times(state, run, moment == MOMENT_START);
    /* These take long to read on a large machine. */
    if ((moment == MOMENT_START || moment == MOMENT_END) && run->plan->settings.cpus.with_interrupts)
        read_interrupts(state, run, moment == MOMENT_START);
    return 0;
}

static void close_cpus(void *state)
{
    struct cpus *cpus = state;
    array_free(&cpus->times);
    interrupts_free(&cpus->interrupts);
}

const struct source cpus_source = {
    .name = "CPUs", .state_bytes = sizeof(struct cpus), .poll = poll_cpus, .close = close_cpus
};
