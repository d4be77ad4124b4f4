/* Who else ran where a shard runs, and how much of its waiting is their doing. */
#include "analysis/parts.h"

#include "base/number.h"

static void add_residency(struct ledger *ledger, struct shard_ledger *shard, int32_t cpu, double fraction)
{
    struct cpu_residency *known = array_find_id(&shard->residency, cpu);
    const size_t place = array_place_id(&shard->residency, cpu);
    if (known)
        known->fraction += fraction;
    else
        ledger->strings.exhausted |= !array_insert(&shard->residency, place, (struct cpu_residency){ cpu, fraction });
}

void account_residency(struct ledger *ledger, struct shard_ledger *shard)
{
    hwloc_const_bitmap_t cpus = shard->thread->cpus;
    shard_each_count (counted, shard)
        if (counted->cpu >= 0)
            add_residency(ledger, shard, counted->cpu, (double)counted->count / (double)shard->samples);
    const int allowed = shard->residency.count ? 0 : hwloc_bitmap_weight(cpus);
    cpus_each (cpu, cpus)
        if (allowed)
            add_residency(ledger, shard, cpu, 1.0 / allowed);
}

static bool helps(const struct trace_thread *thread, const struct trace_thread *shard)
{
    return thread && thread->role == ROLE_HELPER && thread->shard == shard->shard;
}

static double helpers_running(const struct window *window, const struct trace_thread *shard)
{
    double running = 0;
    array_each (thread, &window->threads)
        if (helps(thread, shard))
            running += or_zero(thread_running(window, thread));
    return running;
}

static struct intruder intruder_of(const struct ranked *entry)
{
    return (struct intruder){ .name = entry->name,
                              .pid = (int32_t)(intptr_t)entry->detail,
                              .processes = entry->detail_count,
                              .percent = clamp(entry->weight, 0, 100) };
}

void account_others(struct ledger *ledger)
{
    const struct window *window = ledger->window;
    scoped_ranking struct ranking ranking = { 0 };
    array_each (ran, &window->events[EVENT_CPU_TASK]) {
        const struct cpu_task *task = &ledger->trace->tasks.items[ran->task];
        const struct trace_thread *thread = window_find_thread(window, task->tid);
        if (!thread || !thread->profiled)
            ranking_add(&ranking, task->name, (uint64_t)ran->cpu, (const void *)(intptr_t)task->pid,
                        percent_of((double)ran->count, window_ns(window)));
    }
    ledger_rank(ledger, &ranking);
    array_each (entry, &ranking.entries)
        ledger_add(ledger, &ledger->others,
                   (struct cpu_intruder){ .cpu = (int32_t)entry->kind, .tasks = intruder_of(entry) });
}

void account_intruders(struct ledger *ledger, struct shard_ledger *shard)
{
    const struct window *window = ledger->window;
    const struct trace_thread *thread = shard->thread;
    scoped_ranking struct ranking ranking = { 0 };
    shard->intruders_known = hwloc_bitmap_intersects(thread->cpus, window->trace->watched_cpus);
    double ours = shard->intruders_known ? 0 : percent_of(window_rise(window, OWN_CPU, 0), window_ns(window));
    array_each (ran, &window->events[EVENT_CPU_TASK]) {
        const struct cpu_task *task = &ledger->trace->tasks.items[ran->task];
        const struct cpu_residency *residency = array_find_id(&shard->residency, ran->cpu);
        if (!residency || task->tid == thread->tid || helps(window_find_thread(window, task->tid), thread))
            continue;
        const double share = residency->fraction * percent_of((double)ran->count, window_ns(window));
        if (task->ours)
            ours += share;
        else if (share > 0)
            ranking_add(&ranking, task->name, 0, (const void *)(intptr_t)task->pid, share);
    }
    ledger_rank(ledger, &ranking);
    array_each (entry, &ranking.entries)
        ledger_add(ledger, &shard->intruders, intruder_of(entry));
    shard->intruder_wait = clamp(shard->queued - helpers_running(window, thread) - or_zero(ours), 0, 100);
}
