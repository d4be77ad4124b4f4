/* How much of each thread's sleep is in a futex. It is sampled, by looking where a few threads sleep at each tick. */
#include "source/source.h"

#include "host/wait.h"

#define LOOKS_AT_ONCE 16

/* A thread that ran in the last window, so that one look is not enough. */
struct restless {
    int32_t tid, pid;
    uint64_t asleep, in_lock; /* looks */
};

struct lock_wait {
    ARRAY(struct restless) threads; /* by tid */
    size_t next;
};

static void look(const struct run *run, struct restless *thread)
{
    struct task_wait wait;
    task_read_wait(run->target->host, thread->pid, thread->tid, &wait);
    thread->asleep += wait.state == WAIT_ASLEEP;
    thread->in_lock += wait.state == WAIT_ASLEEP && strstr(wait.call, "futex");
}

/* The looks at a thread that has come to rest tell where it stays, so it gets no point until it runs again. */
static bool end_window(struct lock_wait *state, struct run *run, bool starts)
{
    scoped_array struct lock_wait before = *state;
    *state = (struct lock_wait){ .next = before.next };
    array_each (thread, &run->trace->threads) {
        const int32_t id = trace_thread_id(run->trace, thread);
        const struct restless *known = array_find_id(&before.threads, thread->tid);
        const struct restless fresh = { .tid = thread->tid, .pid = thread->pid };
        const bool ran = starts || trace_gain(run->trace, THREAD_RUN, id) > 0;
        struct restless looks = known ? *known : fresh;
        if (!thread->listed || thread->has_exited || !(ran || known))
            continue;
        if (!starts && !looks.asleep)
            look(run, &looks);
        trace_add_point(run->trace, THREAD_IN_LOCK, id, NULL, run->moment_ns,
                        looks.asleep ? (double)looks.in_lock / (double)looks.asleep : -1);
        if (ran && !array_add(&state->threads, fresh))
            return false;
    }
    array_sort(&state->threads, compare_ids);
    return true;
}

static int poll_lock_wait(void *context, struct run *run, enum moment moment)
{
    struct lock_wait *state = context;
    for (size_t i = 0; moment == MOMENT_TICK && i < LOOKS_AT_ONCE && i < state->threads.count; i++)
        look(run, &state->threads.items[state->next++ % state->threads.count]);
    return is_reading(moment) && !end_window(state, run, moment == MOMENT_START) ? fail_memory(run->error) : 0;
}

static void close_lock_wait(void *context)
{
    struct lock_wait *state = context;
    array_free(&state->threads);
}

const struct source lock_wait_source = {
    .name = "lock wait", .state_bytes = sizeof(struct lock_wait), .poll = poll_lock_wait, .close = close_lock_wait
};
