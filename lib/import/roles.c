#include "import/roles.h"

#include "base/number.h"

/* `misses` remembers the functions that match none, since patterns are slow. */
static bool matches_a_rule(const struct observation *observation, const struct runtime *runtime, uint32_t stack,
                           struct map *misses)
{
    for (struct walk walk = walk_begin(&observation->stacks, stack); walk_next(&walk);) {
        if (map_get(misses, (uintptr_t)walk.frame->function) != NO_INDEX)
            continue;
        if (runtime_match_frame(runtime, walk.frame->function))
            return true;
        map_put(misses, (uintptr_t)walk.frame->function, 0);
    }
    return false;
}

/* The main thread bears the program's name, which we do not know: it is the nameless one that runs the reactor. */
static struct observed_thread *find_main_thread(const struct observation *observation, const struct runtime *runtime)
{
    scoped_free uint64_t *counts = calloc(observation->threads.count, sizeof *counts);
    scoped(map_free) struct map misses = { 0 };
    struct observed_thread *best = NULL;
    uint64_t most = 0;
    array_each (tally, &observation->tallies) {
        struct observed_thread *thread = &observation->threads.items[tally->thread];
        const bool could_be =
            thread->tid < 0 || (thread->tid == thread->pid && (!observation->pid || thread->pid == observation->pid));
        if (!counts || thread->role != ROLE_PLAIN || !could_be ||
            !(matches_any(&runtime->processes, thread->name) ||
              matches_a_rule(observation, runtime, tally->stack, &misses)))
            continue;
        counts[tally->thread] += tally->count;
        if (counts[tally->thread] > most) {
            most = counts[tally->thread];
            best = thread;
        }
    }
    return best;
}

static const struct runtime *detect(const struct observation *observation, const struct catalog *catalog)
{
    scoped_array string_array names = { 0 };
    array_each (thread, &observation->threads)
        (void)array_add(&names, thread->name);
    const struct runtime *runtime = catalog_detect(catalog, &names, &names);
    /* A program with one shard shows no telling name, but its stacks do. */
    array_each (candidate, &catalog->runtimes)
        if (!runtime && !(*candidate)->processes.count && (*candidate)->main_shard >= 0 &&
            find_main_thread(observation, *candidate))
            runtime = *candidate;
    return runtime;
}

static void remark_on_other_threads(struct observation *observation)
{
    double all = 0;
    double others = 0;
    const struct tally *most = NULL;
    array_each (tally, &observation->tallies) {
        all += (double)tally->count;
        if (observation->threads.items[tally->thread].role == ROLE_SHARD)
            continue;
        others += (double)tally->count;
        most = !most || tally->count > most->count ? tally : most;
    }
    if (most && others < all && percent_of(others, all) >= 10)
        observation_remark(observation,
                           "%.0f%% of the samples are left out, in threads that are not shards, such as '%s'",
                           percent_of(others, all), observation->threads.items[most->thread].name);
}

const struct runtime *roles_from_names(struct observation *observation, const struct catalog *catalog)
{
    const struct runtime *runtime = catalog->chosen ? catalog->chosen : detect(observation, catalog);
    if (!runtime)
        return NULL;
    bool has_main_shard = false;
    bool found = false;
    array_each (thread, &observation->threads) {
        if (found && thread->pid != observation->pid)
            continue;
        if (thread_matches(&runtime->shard_threads, thread->name, &thread->shard))
            thread->role = ROLE_SHARD;
        else if (thread_matches(&runtime->helper_threads, thread->name, &thread->shard))
            thread->role = ROLE_HELPER;
        if (thread->role == ROLE_SHARD && !found) {
            observation->pid = observation->ns_pid = thread->pid;
            found = true;
        }
        has_main_shard |= thread->role == ROLE_SHARD && thread->shard == runtime->main_shard;
    }
    struct observed_thread *main_thread =
        runtime->main_shard < 0 || has_main_shard ? NULL : find_main_thread(observation, runtime);
    if (main_thread) {
        main_thread->role = ROLE_SHARD;
        main_thread->shard = runtime->main_shard;
        observation->name = main_thread->name;
        observation->pid = observation->ns_pid = main_thread->pid;
    }
    if (observation->pid && observation_thread(observation, observation->pid))
        observation->name = observation_thread(observation, observation->pid)->name;
    remark_on_other_threads(observation);
    return runtime;
}
