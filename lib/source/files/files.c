/* Time and bytes in read and write calls, by thread and descriptor, from the system call tracepoints. */
#include "source/source.h"

#include "base/clock.h"
#include "host/sockets.h"
#include "host/wait.h"
#include "perf/events.h"
#include "perf/ring.h"
#include "source/files/file_calls.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#define LOCKED_BUDGET_BYTES ((size_t)64 << 20)
#define MOST_RING_BYTES ((size_t)16 << 20)
#define LEAST_RING_BYTES ((size_t)64 << 10)

/* A descriptor's path must be read while it is still open. */
#define DRAIN_INTERVAL_MS 20

#define SOCKET_NAME_LIMIT 200000

/* How a raw_syscalls record starts. On exit, the first argument's place holds the result. */
struct raw_call {
    uint16_t event_id;
    uint8_t unused[6];
    int64_t number;
    int64_t arguments[3];
};

struct traced_thread {
    struct file_tracer *tracer;
    int32_t pid, tid;
    struct ring ring; /* of the entries; the exits write to it too */
    int exit_fd;
    const struct file_call *call; /* in progress, or NULL */
    int64_t arguments[3];
    uint64_t since_ns;
};

struct entry {
    struct file_usage usage;
    const char *earlier_path; /* the descriptor's in the last interval, if it has stayed open */
    bool closed;
};

/* The descriptors that were used in one interval. */
struct entry_table {
    ARRAY(struct entry) entries;
    struct map by_descriptor; /* the latest for each thread and descriptor */
    struct pool paths;
};

struct file_tracer {
    struct budget *budget;
    const struct host *host;
    struct perf_event_attr enter, exit;
    struct text filter;
    size_t ring_bytes;
    int epoll_fd;
    ARRAY(struct traced_thread) threads;
    struct socket_names sockets; /* kept, since a socket may be gone by the end of its last interval */

    struct entry_table earlier;

    /* Of this interval. */
    uint64_t start_ns, lost;
    struct entry_table table;
    size_t named_count;
    uint64_t spare[RECORD_LIMIT_BYTES / sizeof(uint64_t)];
};

static void stop_tracing(struct traced_thread *thread)
{
    release_fd(&thread->exit_fd);
    thread->exit_fd = -1;
    if (thread->ring.control)
        thread->tracer->budget->ring_bytes -= thread->ring.data_bytes;
    ring_close(&thread->ring);
}

static void table_free(struct entry_table *table)
{
    array_free(&table->entries);
    map_free(&table->by_descriptor);
    pool_free(&table->paths);
}

static void close_tracer(void *state)
{
    struct file_tracer *tracer = state;
    array_each (thread, &tracer->threads)
        stop_tracing(thread);
    array_free(&tracer->threads);
    release_fd(&tracer->epoll_fd);
    text_free(&tracer->filter);
    socket_names_free(&tracer->sockets);
    table_free(&tracer->table);
    table_free(&tracer->earlier);
}

static bool switch_on(const struct file_tracer *tracer, int fd)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, text_string(&tracer->filter)) == 0 &&
           ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

/* Fails with SK_NOT_FOUND when the thread is gone. Tracing ends when it exits. */
static int trace_thread(struct file_tracer *tracer, int32_t pid, int32_t tid, sk_error *error)
{
    size_t index = 0;
    while (index < tracer->threads.count && tracer->threads.items[index].ring.control)
        index++;
    if (index == tracer->threads.count &&
        !array_add(&tracer->threads, (struct traced_thread){ .ring.fd = -1, .exit_fd = -1 }))
        return fail_memory(error);
    struct traced_thread *thread = &tracer->threads.items[index];
    *thread = (struct traced_thread){ .tracer = tracer, .pid = pid, .tid = tid, .exit_fd = -1, .since_ns = now_ns() };
    /* Threads beyond those expected get the smallest rings. */
    const uint64_t room = budget_room(tracer->budget);
    const size_t bytes = (index + 1) * tracer->ring_bytes <= 2 * LOCKED_BUDGET_BYTES && tracer->ring_bytes < room
                             ? tracer->ring_bytes
                             : LEAST_RING_BYTES;
    if (room < 2 * bytes && bytes == LEAST_RING_BYTES)
        return fail(error, SK_NO_MEMORY, "there is no memory to trace more threads; %s", budget_remedy(tracer->budget));
    if (ring_open_event(&thread->ring, &tracer->enter, tid, -1, bytes, LEAST_RING_BYTES / 4, error) < 0)
        return -1;
    tracer->budget->ring_bytes += thread->ring.data_bytes;
    thread->exit_fd = event_open(&tracer->exit, tid, -1);
    if (thread->exit_fd < 0 || ioctl(thread->exit_fd, PERF_EVENT_IOC_SET_OUTPUT, thread->ring.fd) < 0 ||
        !switch_on(tracer, thread->exit_fd) || !switch_on(tracer, thread->ring.fd) ||
        epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, thread->ring.fd,
                  &(struct epoll_event){ .events = EPOLLIN, .data.u64 = index }) < 0) {
        error_set_errno(error, errno, "cannot trace the calls of thread %d", tid);
        stop_tracing(thread);
        return -1;
    }
    struct task_wait wait;
    task_read_wait(tracer->host, pid, tid, &wait);
    thread->call = wait.state == WAIT_ASLEEP ? file_call_numbered(wait.number) : NULL;
    memcpy(thread->arguments, wait.arguments, sizeof thread->arguments);
    return 0;
}

static struct entry *latest_entry(const struct entry_table *table, uint64_t key)
{
    const uint32_t index = map_get(&table->by_descriptor, key);
    return table->entries.items && index != NO_INDEX ? &table->entries.items[index] : NULL;
}

static uint64_t key_of_descriptor(const struct traced_thread *thread, int64_t argument)
{
    return key_of_pair((uint32_t)thread->tid, (uint32_t)argument);
}

static struct entry *open_entry(const struct traced_thread *thread, int64_t argument)
{
    struct entry_table *table = &thread->tracer->table;
    const uint64_t key = key_of_descriptor(thread, argument);
    struct entry *latest = latest_entry(table, key);
    if (latest && !latest->closed)
        return latest;
    const struct entry *earlier = latest_entry(&thread->tracer->earlier, key);
    const struct entry fresh = { .usage = { .pid = thread->pid, .tid = thread->tid, .fd = (int32_t)argument },
                                 .earlier_path = earlier && !earlier->closed ? earlier->usage.path : NULL };
    if (fresh.usage.fd < 0 || !array_reserve(&table->entries, 1) || !table->entries.items ||
        !map_put(&table->by_descriptor, key, table->entries.count))
        return NULL;
    table->entries.items[table->entries.count++] = fresh;
    return array_last(&table->entries);
}

static void note_close(struct entry_table *table, const struct traced_thread *thread)
{
    const int closes = thread->call ? thread->call->closed_argument : -1;
    struct entry *entry =
        closes >= 0 ? latest_entry(table, key_of_descriptor(thread, thread->arguments[closes])) : NULL;
    if (entry)
        entry->closed = true;
    if (closes == CLOSES_ANY)
        array_each (other, &table->entries)
            other->closed |= other->usage.pid == thread->pid;
}

/* Books the call in progress up to `end_ns`. A copy's time is its destination's. */
static void book(struct traced_thread *thread, uint64_t end_ns, int64_t result)
{
    const struct file_call *call = thread->call;
    const uint64_t start_ns = thread->since_ns > thread->tracer->start_ns ? thread->since_ns : thread->tracer->start_ns;
    for (enum direction direction = 0; direction < DIRECTION_COUNT && result != -EBADF; direction++) {
        struct entry *entry = call->fd_argument[direction] < 0
                                  ? NULL
                                  : open_entry(thread, thread->arguments[call->fd_argument[direction]]);
        if (!entry)
            continue;
        if (end_ns > start_ns && (direction == DIRECTION_WRITE || call->fd_argument[DIRECTION_WRITE] < 0))
            entry->usage.time_ns[direction] += end_ns - start_ns;
        if (call->returns_bytes && result > 0)
            entry->usage.bytes[direction] += (uint64_t)result;
    }
}

static void on_record(void *context, const struct ring *ring, const struct perf_event_header *record)
{
    struct traced_thread *thread = context;
    struct sample_record sample;
    struct raw_call raw = { 0 };
    uint64_t lost;
    if (record->type == PERF_RECORD_LOST && record_read_lost(record, &lost)) {
        thread->tracer->lost += lost;
        thread->call = NULL;
    }
    if (record->type != PERF_RECORD_SAMPLE || !record_read_sample(record, &ring->format, &sample) || !sample.raw)
        return;
    memcpy(&raw, sample.raw, sample.raw_bytes < sizeof raw ? sample.raw_bytes : sizeof raw);
    if (raw.event_id != thread->tracer->enter.config) {
        if (thread->call && thread->call->number == raw.number)
            book(thread, sample.time_ns, raw.arguments[0]);
        thread->call = NULL;
        return;
    }
    thread->call = file_call_numbered(raw.number);
    thread->since_ns = sample.time_ns;
    memcpy(thread->arguments, raw.arguments, sizeof thread->arguments);
    note_close(&thread->tracer->table, thread);
    note_close(&thread->tracer->earlier, thread);
}

static void name_new_entries(struct file_tracer *tracer)
{
    struct entry_table *table = &tracer->table;
    for (; tracer->named_count < table->entries.count; tracer->named_count++) {
        struct entry *entry = &table->entries.items[tracer->named_count];
        const int32_t pid = entry->usage.pid;
        char path[PATH_MAX];
        /* Once closed, the number may already be another file's. */
        if (entry->closed)
            continue;
        if (host_read_link(tracer->host, path, sizeof path, "proc/%d/fd/%d", pid, entry->usage.fd))
            entry->usage.path = pool_string(&table->paths, path);
        /* A process that has ended has no links at all. */
        else if (entry->earlier_path && !host_read_link(tracer->host, path, sizeof path, "proc/%d/exe", pid))
            entry->usage.path = pool_string(&table->paths, entry->earlier_path);
    }
}

static void drain_all(struct file_tracer *tracer)
{
    array_each (thread, &tracer->threads)
        if (thread->ring.control)
            ring_drain(&thread->ring, tracer->spare, on_record, thread);
    name_new_entries(tracer);
}

/* Reads the calls as they come, until the deadline or a signal. */
static void read_calls(void *state, uint64_t deadline_ns)
{
    struct file_tracer *tracer = state;
    for (uint64_t now; (now = now_ns()) < deadline_ns;) {
        struct epoll_event events[64];
        const uint64_t left_ms = (deadline_ns - now + NS_PER_MS - 1) / NS_PER_MS;
        const int count = epoll_wait(tracer->epoll_fd, events, COUNT_OF(events),
                                     left_ms < DRAIN_INTERVAL_MS ? (int)left_ms : DRAIN_INTERVAL_MS);
        drain_all(tracer);
        for (int i = 0; i < count; i++)
            if (events[i].events & (EPOLLHUP | EPOLLERR))
                stop_tracing(&tracer->threads.items[events[i].data.u64]);
        if (count < 0)
            return;
    }
}

static void add_usage(struct file_tracer *tracer, struct run *run, const struct file_usage *usage)
{
    const struct metric *const times[] = { FILE_READ_TIME, FILE_WRITE_TIME };
    const struct metric *const bytes[] = { FILE_READ_BYTES, FILE_WRITE_BYTES };
    const struct trace_thread *thread = trace_find_thread(run->trace, usage->tid);
    char fd[16];
    snprintf(fd, sizeof fd, "%d", usage->fd);
    const char *path = usage->path ? socket_describe(&tracer->sockets, tracer->host, usage->pid, usage->path) : "";
    const struct labels labels = { { { "fd", fd }, { "path", path } } };
    for (size_t i = 0; thread && i < DIRECTION_COUNT; i++) {
        const int32_t id = trace_thread_id(run->trace, thread);
        trace_add_rise(run->trace, times[i], id, &labels, tracer->start_ns, run->moment_ns, (double)usage->time_ns[i]);
        trace_add_rise(run->trace, bytes[i], id, &labels, tracer->start_ns, run->moment_ns, (double)usage->bytes[i]);
    }
}

/* A call in progress counts up to now. */
static void collect(struct file_tracer *tracer, struct run *run, bool starts)
{
    drain_all(tracer);
    array_each (thread, &tracer->threads)
        if (thread->ring.control && thread->call)
            book(thread, run->moment_ns, 0);
    name_new_entries(tracer);
    if (tracer->sockets.name_by_inode.count > SOCKET_NAME_LIMIT)
        socket_names_free(&tracer->sockets);
    tracer->sockets.pid = 0;
    array_each (entry, &tracer->table.entries)
        if (!starts)
            add_usage(tracer, run, &entry->usage);
    if (tracer->lost && !starts)
        trace_remark(
            run->trace,
            "calls came too fast and some were lost, so the files' figures are too low; trace one thread with -t");
    tracer->start_ns = run->moment_ns;
    tracer->lost = tracer->named_count = 0;
    table_free(&tracer->earlier);
    tracer->earlier = tracer->table;
    tracer->table = (struct entry_table){ 0 };
}

static void adopt_threads(struct file_tracer *tracer, struct run *run)
{
    sk_error cause;
    array_each (thread, &run->trace->threads)
        if (thread->is_new && thread->listed && trace_thread(tracer, thread->pid, thread->tid, &cause) < 0 &&
            cause.status != SK_NOT_FOUND)
            trace_remark(run->trace, "%s", cause.message);
}

static int open_tracer(void *state, struct run *run)
{
    struct file_tracer *tracer = state;
    const size_t expected = run->trace->threads.count + run->plan->settings.files.expected_births;
    tracer->host = run->target->host;
    tracer->budget = run->plan->extras.budget;
    tracer->start_ns = now_ns();
    tracer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    tracer->enter = tracer->exit = (struct perf_event_attr){ .sample_period = 1,
                                                             .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
                                                             .use_clockid = 1,
                                                             .clockid = CLOCK_MONOTONIC,
                                                             .disabled = 1 };
    tracer->ring_bytes = MOST_RING_BYTES;
    while (tracer->ring_bytes > LEAST_RING_BYTES && tracer->ring_bytes * expected > LOCKED_BUDGET_BYTES)
        tracer->ring_bytes /= 2;
    while (tracer->ring_bytes > LEAST_RING_BYTES && tracer->ring_bytes * expected > budget_room(tracer->budget) / 2) {
        tracer->ring_bytes /= 2;
        budget_degrade(tracer->budget, DEGRADE_RATE);
    }
    file_calls_filter(&tracer->filter);
    if (event_by_tracepoint("raw_syscalls/sys_enter", &tracer->enter, run->error) < 0 ||
        event_by_tracepoint("raw_syscalls/sys_exit", &tracer->exit, run->error) < 0)
        return -1;
    run_log(run, "each thread gets a ring of %zu KiB", tracer->ring_bytes >> 10);
    adopt_threads(tracer, run);
    return 0;
}

static int poll_tracer(void *state, struct run *run, enum moment moment)
{
    adopt_threads(state, run);
    if (is_reading(moment))
        collect(state, run, moment == MOMENT_START);
    return 0;
}

const struct source files_source = { .name = "files",
                                     .state_bytes = sizeof(struct file_tracer),
                                     .open = open_tracer,
                                     .poll = poll_tracer,
                                     .close = close_tracer,
                                     .wait = read_calls };
