/* Who holds up a shard that sleeps in a write, as to its log. */
#include "source/source.h"

#include "host/pipe_reader.h"
#include "host/wait.h"

#define LEAST_SLEEP_NS (100 * NS_PER_MS)
/* The search looks at every process. */
#define SEARCH_INTERVAL_NS (10 * NS_PER_SECOND)

/* All shards write to one log. */
struct last_search {
    uint64_t time_ns; /* or 0 */
    uint64_t fd;
    int32_t reader;
};

static bool is_write(const char *call)
{
    return after_prefix(call, "write") || after_prefix(call, "send");
}

static void add_reader(struct last_search *search, struct run *run, const struct trace_thread *thread)
{
    const struct host *host = run->target->host;
    struct task_wait wait;
    struct task_stat stat;
    task_read_wait(host, thread->pid, thread->tid, &wait);
    if (wait.state != WAIT_ASLEEP || wait.number < 0 || !is_write(wait.call) || wait.arguments[0] > INT32_MAX)
        return;
    if (!search->time_ns || run->moment_ns - search->time_ns >= SEARCH_INTERVAL_NS)
        *search = (struct last_search){ run->moment_ns, wait.arguments[0],
                                        pipe_find_reader(host, thread->pid, (int32_t)wait.arguments[0]) };
    if (search->fd != wait.arguments[0] || !search->reader || !process_read_stat(host, search->reader, &stat))
        return;
    const struct labels labels = { { { "name", stat.name }, { "state", stat.state == 'T' ? "stopped" : "" } } };
    trace_add_point(run->trace, THREAD_READER, trace_thread_id(run->trace, thread), &labels, run->moment_ns,
                    search->reader);
}

static int poll_readers(void *state, struct run *run, enum moment moment)
{
    scoped_array id_array writers = { 0 };
    if (moment == MOMENT_START || !is_reading(moment) || run->gone)
        return 0;
    array_each (event, &array_last(&run->trace->segments)->events)
        if (event->kind == EVENT_SLEEP && event->longest_ns >= LEAST_SLEEP_NS && event->file && is_write(event->call))
            ids_add_once(&writers, (int32_t)event->thread);
    array_each (index, &writers)
        if (run->trace->threads.items[*index].role == ROLE_SHARD)
            add_reader(state, run, &run->trace->threads.items[*index]);
    return 0;
}

const struct source readers_source = { .name = "log readers",
                                       .state_bytes = sizeof(struct last_search),
                                       .poll = poll_readers };
