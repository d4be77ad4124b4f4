#include "trace/thread_groups.h"

#include "base/number.h"

#define BRIEF_THREAD_PERCENT 5.0
#define OUTLIER_PERCENT 50.0
#define OUTLIER_POINTS 25.0

static bool is_poolable(const struct trace_thread *thread)
{
    return thread->role == ROLE_PLAIN && thread->tid > 0;
}

/* Appends an empty pool. Its id is negative, so that it passes for no real thread. */
static bool add_pool(struct window *window, const char *name, int32_t pid)
{
    const struct trace_thread pool = {
        .pid = pid, .tid = -2 - (int32_t)window->threads.count, .shard = -1, .role = ROLE_PLAIN, .name = name
    };
    const bool is_added = array_add(&window->threads, pool);
    window->pool_count += is_added;
    return is_added && (array_last(&window->threads)->cpus = hwloc_bitmap_alloc());
}

static bool join(struct window *window, size_t member, size_t pool)
{
    struct trace_thread *thread = &window->threads.items[member];
    struct trace_thread *sum = &window->threads.items[pool];
    sum->sampled |= thread->sampled;
    sum->profiled |= thread->profiled;
    thread->role = ROLE_HELPER;
    return hwloc_bitmap_or(sum->cpus, sum->cpus, thread->cpus) == 0 && map_put(&window->pool_by_thread, member, pool);
}

/* One that has no counters here was born after the window. */
static double running(const struct window *window, size_t thread)
{
    return percent_of(or_zero(window_rise(window, THREAD_RUN, (int32_t)thread)), window_ns(window));
}

bool pool_brief_threads(struct window *window)
{
    scoped(map_free) struct map pool_by_name = { 0 };
    for (size_t i = 0, count = window->threads.count; i < count; i++) {
        const struct trace_thread thread = window->threads.items[i];
        if (!is_poolable(&thread) || thread.tid == window->trace->pid || !(running(window, i) < BRIEF_THREAD_PERCENT))
            continue;
        if (map_get(&pool_by_name, (uintptr_t)thread.name) == NO_INDEX &&
            (!map_put(&pool_by_name, (uintptr_t)thread.name, window->threads.count) ||
             !add_pool(window, thread.name, 0)))
            return false;
        if (!join(window, i, map_get(&pool_by_name, (uintptr_t)thread.name)))
            return false;
    }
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

static bool pool_matching(struct window *window, const char *pattern)
{
    scoped_array index_array members = { 0 };
    double total = 0;
    array_each (thread, &window->threads)
        if (is_poolable(thread) && pattern_matches(pattern, thread->name)) {
            total += or_zero(running(window, (size_t)(thread - window->threads.items)));
            if (!array_add(&members, (uint32_t)(thread - window->threads.items)))
                return false;
        }
    if (!members.count)
        return true;
    const size_t index = window->threads.count;
    if (!add_pool(window, pool_name(&window->strings, pattern), window->threads.items[members.items[0]].pid))
        return false;
    struct trace_thread *pool = &window->threads.items[index];
    array_each (member, &members) {
        if (running(window, *member) >= fmax(OUTLIER_PERCENT, total / (double)members.count + OUTLIER_POINTS))
            continue;
        if (!join(window, *member, index))
            return false;
        pool->members++;
    }
    return true;
}

bool pool_named_threads(struct window *window, const string_array *patterns)
{
    array_each (pattern, patterns)
        if (!pool_matching(window, *pattern))
            return false;
    return true;
}
