#include "observation/pools.h"

#include "base/number.h"

#define BRIEF_THREAD_PERCENT 5.0
#define OUTLIER_PERCENT 50.0
#define OUTLIER_POINTS 25.0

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

static bool is_poolable(const struct observed_thread *thread)
{
    return thread->role == ROLE_PLAIN && thread->tid > 0;
}

/* Appends an empty pool. Its id is negative, so that it passes for no real thread. */
static bool add_pool(struct observation *observation, const char *name, int32_t pid)
{
    return observation_add_thread(observation,
                                  &(struct observed_thread){ .pid = pid,
                                                             .tid = -2 - (int32_t)observation->threads.count,
                                                             .shard = -1,
                                                             .role = ROLE_PLAIN,
                                                             .name = name,
                                                             .before.valid = true,
                                                             .after.valid = true });
}

static bool join(struct observation *observation, size_t member, size_t pool, struct map *pool_by_thread)
{
    struct observed_thread *thread = &observation->threads.items[member];
    struct observed_thread *sum = &observation->threads.items[pool];
    add_counters(&sum->after, thread);
    sum->sampled |= thread->sampled;
    sum->profiled |= thread->profiled;
    thread->role = ROLE_HELPER;
    return hwloc_bitmap_or(sum->cpus, sum->cpus, thread->cpus) == 0 && map_put(pool_by_thread, member, pool);
}

static void move_samples(struct observation *observation, const struct map *pool_by_thread)
{
    array_each (tally, &observation->tallies)
        if (map_get(pool_by_thread, tally->thread) != NO_INDEX)
            tally->thread = map_get(pool_by_thread, tally->thread);
    array_each (sample, &observation->timeline)
        if (map_get(pool_by_thread, sample->thread) != NO_INDEX)
            sample->thread = map_get(pool_by_thread, sample->thread);
}

static double running(const struct observation *observation, const struct observed_thread *thread)
{
    return percent_of(rise(thread->before.run_ns, thread->after.run_ns), observation_window_ns(observation));
}

bool pool_brief_threads(struct observation *observation)
{
    scoped(map_free) struct map pool_by_name = { 0 };
    scoped(map_free) struct map pool_by_thread = { 0 };
    for (size_t i = 0, count = observation->threads.count; i < count; i++) {
        const struct observed_thread thread = observation->threads.items[i];
        if (!is_poolable(&thread) || thread.tid == observation->pid ||
            !(running(observation, &thread) < BRIEF_THREAD_PERCENT))
            continue;
        if (map_get(&pool_by_name, (uintptr_t)thread.name) == NO_INDEX &&
            (!map_put(&pool_by_name, (uintptr_t)thread.name, observation->threads.count) ||
             !add_pool(observation, thread.name, 0)))
            return false;
        if (!join(observation, i, map_get(&pool_by_name, (uintptr_t)thread.name), &pool_by_thread))
            return false;
    }
    move_samples(observation, &pool_by_thread);
    return true;
}

/* "msgr-worker-*" names the pool "msgr-worker". */
static const char *pool_name(struct pool *strings, const char *pattern)
{
    size_t length = strlen(pattern);
    while (length > 1 && strchr("*-_:", pattern[length - 1]))
        length--;
    return pool_substring(strings, pattern, length);
}

static bool pool_matching(struct observation *observation, const char *pattern, struct map *pool_by_thread)
{
    scoped_array index_array members = { 0 };
    double total = 0;
    array_each (thread, &observation->threads)
        if (is_poolable(thread) && pattern_matches(pattern, thread->name)) {
            total += or_zero(running(observation, thread));
            if (!array_add(&members, (uint32_t)(thread - observation->threads.items)))
                return false;
        }
    if (!members.count)
        return true;
    const size_t index = observation->threads.count;
    if (!add_pool(observation, pool_name(&observation->strings, pattern),
                  observation->threads.items[members.items[0]].pid))
        return false;
    struct observed_thread *pool = &observation->threads.items[index];
    array_each (member, &members) {
        if (running(observation, &observation->threads.items[*member]) >=
            fmax(OUTLIER_PERCENT, total / (double)members.count + OUTLIER_POINTS))
            continue;
        if (!join(observation, *member, index, pool_by_thread))
            return false;
        pool->members++;
    }
    pool->after.run_ns /= pool->members ? pool->members : 1;
    pool->after.wait_ns /= pool->members ? pool->members : 1;
    return true;
}

bool pool_named_threads(struct observation *observation, const string_array *patterns)
{
    scoped(map_free) struct map pool_by_thread = { 0 };
    array_each (pattern, patterns)
        if (!pool_matching(observation, *pattern, &pool_by_thread))
            return false;
    move_samples(observation, &pool_by_thread);
    return true;
}
