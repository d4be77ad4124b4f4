#include "observation/observation.h"

#include <stdarg.h>

struct observation *observation_new(sk_error *error)
{
    scoped(observation_free_scoped) struct observation *observation = allocated(calloc(1, sizeof *observation), error);
    if (!observation)
        return NULL;
    observation->name = "";
    observation->own_cost = (struct own_cost){ .cpu_seconds = NAN, .largest_shard_percent = NAN };
    observation->watched_cpus = allocated(hwloc_bitmap_alloc(), error);
    return observation->watched_cpus ? take(observation) : NULL;
}

void observation_free(struct observation *observation)
{
    if (!observation || observation->borrowed)
        return;
    array_each (thread, &observation->threads)
        hwloc_bitmap_free(thread->cpus);
    array_free(&observation->threads);
    array_free(&observation->before.values);
    array_free(&observation->after.values);
    hwloc_bitmap_free(observation->watched_cpus);
    array_free(&observation->occupants);
    stacks_free(&observation->stacks);
    array_free(&observation->tallies);
    array_free(&observation->sleeps);
    array_free(&observation->timeline);
    array_free(&observation->cpu_usage);
    array_free(&observation->interrupts);
    pool_free(&observation->sleep_keys);
    array_free(&observation->remarks);
    pool_free(&observation->strings);
    map_free(&observation->thread_by_tid);
    map_free(&observation->occupant_by_task);
    pool_free(&observation->tally_keys);
    free(observation);
}

struct observed_thread *observation_add_thread(struct observation *observation, const struct observed_thread *thread)
{
    struct observed_thread copy = *thread;
    if (!array_reserve(&observation->threads, 1))
        return NULL;
    copy.name = pool_string(&observation->strings, thread->name);
    copy.cpus = thread->cpus ? hwloc_bitmap_dup(thread->cpus) : hwloc_bitmap_alloc();
    if (!copy.cpus || !map_put(&observation->thread_by_tid, (uint64_t)copy.tid, observation->threads.count)) {
        hwloc_bitmap_free(copy.cpus);
        return NULL;
    }
    observation->threads.items[observation->threads.count++] = copy;
    return array_last(&observation->threads);
}

struct observed_thread *observation_thread(const struct observation *observation, int32_t tid)
{
    const uint32_t index = map_get(&observation->thread_by_tid, (uint64_t)tid);
    return index < observation->threads.count && observation->threads.items[index].tid == tid
               ? &observation->threads.items[index]
               : NULL;
}

void observation_keep_threads(struct observation *observation, size_t count)
{
    while (observation->threads.count > count)
        hwloc_bitmap_free(observation->threads.items[--observation->threads.count].cpus);
}

bool observation_count(struct observation *observation, struct tally tally)
{
    if (tally.stack == NO_INDEX || !array_reserve(&observation->tallies, 1))
        return false;
    const uint64_t key[] = { key_of_pair(tally.thread, tally.stack), (uint64_t)tally.cpu, (uintptr_t)tally.file };
    const uint32_t index = pool_add(&observation->tally_keys, key, sizeof key);
    if (index == NO_INDEX)
        return false;
    if (index == observation->tallies.count)
        observation->tallies.items[observation->tallies.count++] = tally;
    else
        observation->tallies.items[index].count += tally.count;
    return true;
}

bool observation_count_sleep(struct observation *observation, struct sleep sleep)
{
    if (sleep.stack == NO_INDEX || !array_reserve(&observation->sleeps, 1))
        return false;
    const uint64_t key[] = { key_of_pair(sleep.thread, sleep.stack), (uintptr_t)sleep.call, (uintptr_t)sleep.file };
    const uint32_t index = pool_add(&observation->sleep_keys, key, sizeof key);
    if (index == NO_INDEX)
        return false;
    struct sleep *known = &observation->sleeps.items[index];
    if (index < observation->sleeps.count) {
        sleep.probes += known->probes;
        sleep.longest_ns = sleep.longest_ns > known->longest_ns ? sleep.longest_ns : known->longest_ns;
    }
    observation->sleeps.count += index == observation->sleeps.count;
    *known = sleep;
    return true;
}

struct occupant *observation_occupant(struct observation *observation, int32_t pid, int32_t tid, int32_t cpu)
{
    const uint64_t key = key_of_pair((uint32_t)tid, (uint32_t)cpu);
    const uint32_t index = map_get(&observation->occupant_by_task, key);
    if (index != NO_INDEX)
        return &observation->occupants.items[index];
    if (!array_reserve(&observation->occupants, 1) ||
        !map_put(&observation->occupant_by_task, key, observation->occupants.count))
        return NULL;
    observation->occupants.items[observation->occupants.count++] =
        (struct occupant){ .pid = pid, .tid = tid, .cpu = cpu };
    return array_last(&observation->occupants);
}

void observation_remark(struct observation *observation, const char *format, ...)
{
    char line[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!strings_add_once(&observation->remarks, pool_string(&observation->strings, line)))
        observation->strings.exhausted = true;
}

bool observation_add_sample(struct observation *observation, struct tally tally, uint64_t time_ns)
{
    const struct timed_sample sample = {
        .time_ns = time_ns, .file = tally.file, .thread = tally.thread, .stack = tally.stack, .cpu = tally.cpu
    };
    return observation_count(observation, tally) &&
           (!observation->keeps_timeline || array_add(&observation->timeline, sample));
}

void observation_drop_ends(struct observation *observation)
{
    observation->before.values.count = observation->after.values.count = 0;
    observation->before.outcome = observation->after.outcome = SCRAPE_NONE;
    observation->endpoint = NULL;
    observation->quota.others_wait_ns = 0;
    observation->cpu_usage.count = observation->interrupts.count = 0;
}

void observation_restart(struct observation *observation)
{
    observation_drop_ends(observation);
    observation->tallies.count = observation->sleeps.count = observation->occupants.count = observation->remarks.count =
        0;
    observation->lost_samples = observation->quota.throttled_ns = 0;
    pool_free(&observation->tally_keys);
    pool_free(&observation->sleep_keys);
    map_free(&observation->occupant_by_task);
    array_each (thread, &observation->threads)
        thread->probes = thread->sampled_ns = 0;
}

uint64_t observation_bytes(const struct observation *observation)
{
    return stacks_bytes(&observation->stacks) + observation->strings.bytes + observation->tally_keys.bytes +
           observation->sleep_keys.bytes;
}

bool observation_has_shards(const struct observation *observation)
{
    array_each (thread, &observation->threads)
        if (thread->role == ROLE_SHARD)
            return true;
    return false;
}

void counter_totals(struct thread_counters *counters, uint64_t *totals[COUNTER_TOTALS])
{
    uint64_t *const all[COUNTER_TOTALS] = { &counters->run_ns,          &counters->wait_ns,
                                            &counters->timeslices,      &counters->minor_faults,
                                            &counters->major_faults,    &counters->user_ticks,
                                            &counters->system_ticks,    &counters->children_ns,
                                            &counters->children_wait_ns };
    memcpy(totals, all, sizeof all);
}
