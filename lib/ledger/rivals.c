/* Who else ran where a shard runs, and how much of its waiting is their doing. */
#include "ledger/parts.h"

#include "base/number.h"
#include "ledger/ranking.h"

static bool add_presence(struct shard_ledger *shard, int32_t cpu, double fraction)
{
    struct presence *known = array_find_id(&shard->presence, cpu);
    if (known) {
        known->fraction += fraction;
        return true;
    }
    const size_t place = array_place_id(&shard->presence, cpu);
    return array_insert(&shard->presence, place, (struct presence){ .cpu = cpu, .fraction = fraction });
}

bool account_presence(struct shard_ledger *shard)
{
    hwloc_const_bitmap_t cpus = shard->thread->cpus;
    shard_each_tally (tally, shard)
        if (tally->cpu >= 0 && !add_presence(shard, tally->cpu, (double)tally->count / (double)shard->samples))
            return false;
    const int allowed = shard->presence.count ? 0 : hwloc_bitmap_weight(cpus);
    cpus_each (cpu, cpus)
        if (allowed && !add_presence(shard, cpu, 1.0 / allowed))
            return false;
    return true;
}

static bool helps(const struct observed_thread *thread, const struct observed_thread *shard)
{
    return thread && thread->role == ROLE_HELPER && thread->shard == shard->shard;
}

static double helpers_running(const struct observation *observation, const struct observed_thread *shard)
{
    double running = 0;
    array_each (thread, &observation->threads)
        if (helps(thread, shard))
            running += or_zero(thread_running(observation, thread));
    return running;
}

static struct rival rival_of(const struct ranked *entry)
{
    return (struct rival){ .name = entry->name,
                           .pid = (int32_t)(intptr_t)entry->detail,
                           .processes = entry->detail_count,
                           .percent = clamp(entry->weight, 0, 100) };
}

bool account_others(struct ledger *ledger)
{
    const struct observation *observation = ledger->observation;
    scoped_ranking struct ranking ranking = { 0 };
    array_each (occupant, &observation->occupants) {
        const struct observed_thread *thread = observation_thread(observation, occupant->tid);
        if (occupant->time_ns && (!thread || !thread->profiled))
            ranking_add(&ranking, occupant->name, (uint64_t)occupant->cpu, (const void *)(intptr_t)occupant->pid,
                        percent_of((double)occupant->time_ns, observation_window_ns(observation)));
    }
    if (!ranking_finish(&ranking))
        return false;
    array_each (entry, &ranking.entries)
        if (!array_add(&ledger->others, (struct other_work){ .cpu = (int32_t)entry->kind, .tasks = rival_of(entry) }))
            return false;
    return true;
}

bool account_rivals(struct ledger *ledger, struct shard_ledger *shard)
{
    const struct observation *observation = ledger->observation;
    const struct observed_thread *thread = shard->thread;
    scoped_ranking struct ranking ranking = { 0 };
    shard->rivals_known = hwloc_bitmap_intersects(thread->cpus, observation->watched_cpus);
    double ours =
        shard->rivals_known ? 0 : percent_of((double)observation->own_cpu_ns, observation_window_ns(observation));
    array_each (occupant, &observation->occupants) {
        const struct presence *presence = array_find_id(&shard->presence, occupant->cpu);
        if (!presence || occupant->tid == thread->tid || helps(observation_thread(observation, occupant->tid), thread))
            continue;
        const double share =
            presence->fraction * percent_of((double)occupant->time_ns, observation_window_ns(observation));
        if (occupant->ours)
            ours += share;
        else if (share > 0)
            ranking_add(&ranking, occupant->name, 0, (const void *)(intptr_t)occupant->pid, share);
    }
    if (!ranking_finish(&ranking))
        return false;
    array_each (entry, &ranking.entries)
        if (!array_add(&shard->rivals, rival_of(entry)))
            return false;
    shard->rival_wait = clamp(shard->queued - helpers_running(observation, thread) - or_zero(ours), 0, 100);
    return true;
}
