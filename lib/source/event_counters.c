/* Counts perf events on each listed thread. Each is a counter of the thread, under the event's name. */
#include "source/source.h"

#include "perf/events.h"

struct counted_thread {
    int32_t tid;
    int fds[COUNTER_LIMIT]; /* or -1 */
    struct counter_reading last[COUNTER_LIMIT];
};

struct event_counters {
    size_t count;
    struct perf_event_attr events[COUNTER_LIMIT]; /* with a size of 0 where we cannot have it */
    ARRAY(struct counted_thread) threads;
};

static void open_thread(const struct event_counters *counters, struct run *run, struct counted_thread *thread)
{
    for (size_t i = 0; i < counters->count; i++) {
        struct perf_event_attr event = counters->events[i];
        event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        errno = EACCES;
        /* A count of user mode alone would pass for the whole, so without privileges there is none. */
        if ((thread->fds[i] = event.size ? event_open(&event, thread->tid, -1) : -1) >= 0)
            continue;
        const int failure = errno;
        if (failure == EMFILE)
            trace_remark(run->trace,
                         "some counters are n/a for lack of descriptors; raise 'ulimit -n', or choose threads");
        else if (failure == EACCES || failure == EPERM)
            trace_remark(run->trace, "some counters are denied; run as root");
        if (counters->threads.count == 1)
            run_log(run, "perf_event_open refuses %s: %s", run->plan->settings.event_counters.names[i],
                    strerror(failure));
    }
}

static void close_thread(const struct event_counters *counters, struct counted_thread *thread)
{
    for (size_t i = 0; i < counters->count; i++)
        release_fd(&thread->fds[i]);
}

static int adopt_threads(struct event_counters *counters, struct run *run, sk_error *error)
{
    array_each (thread, &run->trace->threads) {
        if (!thread->is_new || !thread->listed)
            continue;
        if (!array_add(&counters->threads, (struct counted_thread){ .tid = thread->tid }))
            return fail_memory(error);
        open_thread(counters, run, array_last(&counters->threads));
    }
    return 0;
}

static int open_counters(void *state, struct run *run)
{
    const struct counter_list *list = &run->plan->settings.event_counters;
    struct event_counters *counters = state;
    for (sk_error cause; counters->count < list->count; counters->count++)
        if (event_by_name(list->names[counters->count], &counters->events[counters->count], &cause) < 0 &&
            cause.status == SK_BAD_INPUT)
            return fail(run->error, cause.status, "%s", cause.message);
    return adopt_threads(counters, run, run->error);
}

/* A thread that has exited still gives its last counts. */
static void read_counters(struct event_counters *counters, struct run *run, bool starts)
{
    struct trace *trace = run->trace;
    size_t kept = 0;
    array_each (counted, &counters->threads) {
        const struct trace_thread *thread = trace_find_thread(trace, counted->tid);
        for (size_t i = 0; i < counters->count; i++) {
            struct counter_reading now;
            if (counted->fds[i] < 0 || read(counted->fds[i], &now, sizeof now) != sizeof now)
                continue;
            if (!starts)
                trace_add_rise(trace, THREAD_EVENTS(run->plan->settings.event_counters.names[i]),
                               trace_thread_id(trace, thread), NULL, trace_end_ns(trace), run->moment_ns,
                               counter_rise(&counted->last[i], &now));
            counted->last[i] = now;
        }
        if (thread->has_exited)
            close_thread(counters, counted);
        else
            counters->threads.items[kept++] = *counted;
    }
    counters->threads.count = kept;
}

static int poll_counters(void *state, struct run *run, enum moment moment)
{
    if (adopt_threads(state, run, run->error) < 0)
        return -1;
    if (is_reading(moment))
        read_counters(state, run, moment == MOMENT_START);
    return 0;
}

static void close_counters(void *state)
{
    struct event_counters *counters = state;
    array_each (thread, &counters->threads)
        close_thread(counters, thread);
    array_free(&counters->threads);
}

const struct source event_counters_source = { .name = "event counters",
                                              .state_bytes = sizeof(struct event_counters),
                                              .open = open_counters,
                                              .poll = poll_counters,
                                              .close = close_counters };
