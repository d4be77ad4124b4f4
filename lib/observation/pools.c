#include "observation/pools.h"

#include "base/number.h"

#define BRIEF_THREAD_PERCENT 5.0

static void add_counters(struct thread_counters *sum, struct observed_thread *thread)
{
    uint64_t *before[COUNTER_TOTALS];
    uint64_t *after[COUNTER_TOTALS];
    uint64_t *totals[COUNTER_TOTALS];
    counter_totals(&thread->before, before);
    counter_totals(&thread->after, after);
    counter_totals(sum, totals);
    for (size_t i = 0; i < COUNTER_TOTALS; i++)
        *totals[i] += (uint64_t)or_zero(rise(*before[i], *after[i]));
}

bool pool_brief_threads(struct observation *observation)
{
    const size_t count = observation->threads.count;
    scoped(map_free) struct map pool_by_name = { 0 };
    scoped(map_free) struct map pool_by_thread = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct observed_thread thread = observation->threads.items[i];
        if (thread.role != ROLE_PLAIN || thread.tid <= 0 || thread.tid == observation->pid ||
            !(percent_of(rise(thread.before.run_ns, thread.after.run_ns), observation_window_ns(observation)) <
              BRIEF_THREAD_PERCENT))
            continue;
        const struct observed_thread fresh = { .tid = -2 - (int32_t)observation->threads.count,
                                               .shard = -1,
                                               .role = ROLE_PLAIN,
                                               .name = thread.name,
                                               .sampled = true,
                                               .profiled = thread.profiled,
                                               .before.valid = true,
                                               .after.valid = true };
        if (map_get(&pool_by_name, (uintptr_t)thread.name) == NO_INDEX &&
            (!map_put(&pool_by_name, (uintptr_t)thread.name, observation->threads.count) ||
             !observation_add_thread(observation, &fresh)))
            return false;
        const uint32_t pool = map_get(&pool_by_name, (uintptr_t)thread.name);
        add_counters(&observation->threads.items[pool].after, &observation->threads.items[i]);
        observation->threads.items[i].role = ROLE_HELPER;
        if (!map_put(&pool_by_thread, i, pool))
            return false;
    }
    array_each (tally, &observation->tallies)
        if (map_get(&pool_by_thread, tally->thread) != NO_INDEX)
            tally->thread = map_get(&pool_by_thread, tally->thread);
    array_each (sample, &observation->timeline)
        if (map_get(&pool_by_thread, sample->thread) != NO_INDEX)
            sample->thread = map_get(&pool_by_thread, sample->thread);
    return true;
}
