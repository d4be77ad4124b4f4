/* What the machine did in the window: each CPU's time, its interrupts, and the quota. */
#include "analysis/parts.h"

#include "base/number.h"

static double cpu_share(const struct window *window, const struct metric *metric, int32_t cpu)
{
    return clamp(summary_rate(window_summary(window, metric, cpu, NULL)) / 1e7, 0, 100);
}

static void add_cpu(struct ledger *ledger, int32_t cpu)
{
    const struct cpu_usage usage = { .cpu = cpu,
                                     .tasks = cpu_share(ledger->window, CPU_TASKS, cpu),
                                     .idle = cpu_share(ledger->window, CPU_IDLE, cpu),
                                     .interrupts = cpu_share(ledger->window, CPU_INTERRUPT_TIME, cpu),
                                     .steal = cpu_share(ledger->window, CPU_STEAL, cpu) };
    if (!array_find_id(&ledger->cpu_usage, cpu))
        ledger->strings.exhausted |= !array_insert(&ledger->cpu_usage, array_place_id(&ledger->cpu_usage, cpu), usage);
}

static void add_interrupt(struct ledger *ledger, const struct series *series, const struct summary *summary)
{
    struct interrupt_rate rate = { .cpu = series->id, .per_second = summary_rate(summary) };
    parse_id(series_label(series, "irq"), &rate.irq);
    snprintf(rate.name, sizeof rate.name, "%s", series_label(series, "device"));
    if (rate.per_second > 0)
        ledger_add(ledger, &ledger->interrupts, rate);
}

void account_machine(struct ledger *ledger)
{
    const struct window *window = ledger->window;
    const struct series_table *table = &ledger->trace->series;
    ledger->quota.known = !isnan(window_gauge(window, PROCESS_QUOTAS, 0));
    array_each (series, &table->list) {
        const struct summary *summary = &window->summaries[series - table->list.items];
        if (isnan(summary->rise))
            continue;
        if (series_is(series, CPU_INTERRUPTS))
            add_interrupt(ledger, series, summary);
        else if (series->metric.subject == SUBJECT_CPU)
            add_cpu(ledger, series->id);
        if (series_is(series, CGROUP_THROTTLED) && summary->rise >= ledger->quota.throttled_ns)
            ledger->quota = (struct throttling){ .known = true,
                                                 .series = (uint32_t)(series - table->list.items),
                                                 .cgroup = series_label(series, "cgroup"),
                                                 .cpus = window_summary(window, CGROUP_QUOTA, 0, series->labels)->last,
                                                 .throttled_ns = summary->rise };
    }
    array_sort(&ledger->interrupts, compare_interrupt_rates);
}
