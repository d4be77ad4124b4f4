/* How much of each thread's sleep is in a futex. It is sampled, by looking where a few threads sleep at each tick. */
#include "source/source.h"

#include "host/wait.h"

#define LOOKS_AT_ONCE 16

struct lock_wait {
    id_array restless; /* the threads that ran in the last window, so that one look is not enough */
    size_t next;
};

static void look(struct run *run, const struct trace_thread *thread)
{
    struct trace *trace = run->trace;
    const int32_t id = trace_thread_id(trace, thread);
    struct task_wait wait;
    task_read_wait(run->target->host, thread->pid, thread->tid, &wait);
    if (wait.state != WAIT_ASLEEP)
        return;
    const bool in_lock = strstr(wait.call, "futex");
    trace_add_rise(trace, THREAD_SLEEP_LOOKS, id, NULL, trace_end_ns(trace), run->moment_ns, 1);
    trace_add_rise(trace, THREAD_LOCK_LOOKS, id, NULL, trace_end_ns(trace), run->moment_ns, in_lock);
    trace_add_point(trace, THREAD_IN_LOCK, id, NULL, run->moment_ns, in_lock);
}

/* The next look at a thread that has come to rest tells where it stays. */
static bool end_window(struct lock_wait *state, struct run *run, bool starts)
{
    scoped_array id_array before = state->restless;
    state->restless = (id_array){ 0 };
    array_each (thread, &run->trace->threads) {
        const int32_t id = trace_thread_id(run->trace, thread);
        if (!thread->listed || thread->has_exited)
            continue;
        const bool ran = starts || trace_gain(run->trace, THREAD_RUN, id) > 0;
        if (!starts && !(trace_gain(run->trace, THREAD_SLEEP_LOOKS, id) > 0) &&
            (ran || array_find_id(&before, thread->tid)))
            look(run, thread);
        if (ran && !ids_add_once(&state->restless, thread->tid))
            return false;
    }
    return true;
}

static int poll_lock_wait(void *context, struct run *run, enum moment moment)
{
    struct lock_wait *state = context;
    for (size_t i = 0; moment == MOMENT_TICK && i < LOOKS_AT_ONCE && i < state->restless.count; i++)
        look(run, trace_find_thread(run->trace, state->restless.items[state->next++ % state->restless.count]));
    return is_reading(moment) && !end_window(state, run, moment == MOMENT_START) ? fail_memory(run->error) : 0;
}

static void close_lock_wait(void *context)
{
    struct lock_wait *state = context;
    array_free(&state->restless);
}

const struct source lock_wait_source = {
    .name = "lock wait", .state_bytes = sizeof(struct lock_wait), .poll = poll_lock_wait, .close = close_lock_wait
};
