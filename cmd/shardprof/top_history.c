#include "shardprof/top_history.h"

#include "base/clock.h"

/* A stall's start is worked out anew in each report, from times that are kept to the microsecond. */
#define SAME_START_NS NS_PER_MS

enum row_kind {
    ROW_SHARD = 1,
    ROW_THREAD,
    ROW_POOL,
};

uint64_t history_key(const struct shard_ledger *shard)
{
    const struct trace_thread *thread = shard->thread;
    return thread->shard >= 0 ? key_of_pair(ROW_SHARD, (uint32_t)thread->shard)
           : thread->members  ? key_of_pair(ROW_POOL, (uint32_t)hash_bytes(thread->name, strlen(thread->name)))
                              : key_of_pair(ROW_THREAD, (uint32_t)thread->tid);
}

static struct shard_history *find_or_add(struct history *history, uint64_t key)
{
    struct shard_history *before = array_floor(&history->shards, key);
    if (before && before->key == key)
        return before;
    const size_t place = before ? (size_t)(before - history->shards.items) + 1 : 0;
    return array_insert(&history->shards, place, (struct shard_history){ .key = key }) ? &history->shards.items[place]
                                                                                       : NULL;
}

static void fill_second(struct shard_history *row, struct history_second *second, const struct shard_ledger *shard)
{
    const struct stall *longest = longest_stall(shard);
    const uint64_t counted_ns = row->ongoing_ns;
    second->seen = true;
    second->load = (float)shard->load;
    row->ongoing_ns = 0;
    array_each (stall, &shard->stalls) {
        second->stalls += stall->start_ns >= counted_ns + SAME_START_NS;
        row->ongoing_ns = stall->ongoing ? stall->start_ns : 0;
    }
    if (!longest)
        return;
    second->longest_ms = (float)longest->length_ms;
    second->cause = longest->cause;
    free(second->stack);
    second->stack = longest->stack ? strdup(longest->stack) : NULL;
}

static bool was_seen(const struct shard_history *row)
{
    for (size_t i = 0; i < HISTORY_SECONDS; i++)
        if (row->seconds[i].seen)
            return true;
    return false;
}

bool history_add(struct history *history, const struct ledger *ledger)
{
    const size_t slot = history->reports++ % HISTORY_SECONDS;
    /* Threads come and go, so a row is dropped with its last second. */
    for (size_t i = history->shards.count; i-- > 0;) {
        struct shard_history *row = &history->shards.items[i];
        free(row->seconds[slot].stack);
        row->seconds[slot] = (struct history_second){ 0 };
        if (!was_seen(row))
            array_remove(&history->shards, i, 1);
    }
    array_each (shard, &ledger->shards) {
        struct shard_history *row = find_or_add(history, history_key(shard));
        if (!row)
            return false;
        fill_second(row, &row->seconds[slot], shard);
    }
    return true;
}

bool history_copy(struct history *copy, const struct history *history)
{
    *copy = (struct history){ .reports = history->reports };
    array_each (row, &history->shards) {
        if (!array_add(&copy->shards, *row))
            return false;
        for (size_t i = 0; i < HISTORY_SECONDS; i++)
            array_last(&copy->shards)->seconds[i].stack = row->seconds[i].stack ? strdup(row->seconds[i].stack) : NULL;
    }
    return true;
}

void history_free(struct history *history)
{
    array_each (row, &history->shards)
        for (size_t i = 0; i < HISTORY_SECONDS; i++)
            free(row->seconds[i].stack);
    array_free(&history->shards);
}

const struct shard_history *history_find(const struct history *history, const struct shard_ledger *shard)
{
    const uint64_t key = history_key(shard);
    const struct shard_history *row = array_floor(&history->shards, key);
    return row && row->key == key ? row : NULL;
}

const struct history_second *history_at(const struct history *history, const struct shard_history *shard,
                                        uint32_t age_seconds)
{
    static const struct history_second unseen;
    return shard && age_seconds < HISTORY_SECONDS && age_seconds < history->reports
               ? &shard->seconds[(history->reports - 1 - age_seconds) % HISTORY_SECONDS]
               : &unseen;
}

struct recent_stalls history_stalls(const struct history *history, const struct shard_history *shard)
{
    struct recent_stalls stalls = { 0 };
    for (uint32_t age = 0; age < HISTORY_SECONDS; age++) {
        const struct history_second *second = history_at(history, shard, age);
        stalls.count += second->stalls;
        if (second->longest_ms > (stalls.longest ? stalls.longest->longest_ms : 0)) {
            stalls.longest = second;
            stalls.age_seconds = age;
        }
    }
    /* One that began more than a minute ago. */
    stalls.count += stalls.longest && !stalls.count;
    return stalls;
}
