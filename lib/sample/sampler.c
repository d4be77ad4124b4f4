#include "sample/sampler.h"

#include "base/clock.h"
#include "host/own_affinity.h"
#include "observation/stacks.h"

#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#define STOP_REQUEST UINT32_MAX
#define PROBE_DUE (UINT32_MAX - 1)
#define FD_LIMIT (1 << 20)

struct sampler {
    int epoll_fd, stop_fd, timer_fd;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; /* over all that follows */
    ARRAY(struct ring) rings;
    struct module_set modules;
    struct space space;
    struct prober prober;
    ARRAY(struct probe) probes;
    struct batch pending;
    uint64_t spare[RECORD_LIMIT_BYTES / sizeof(uint64_t)];
};

static void on_sample(struct sampler *sampler, const struct ring *ring, const struct perf_event_header *record)
{
    struct batch *batch = &sampler->pending;
    struct sample_record sample;
    if (!record_read_sample(record, &ring->format, &sample) || !array_reserve(&batch->samples, 1) ||
        !array_reserve(&batch->frames, STACK_DEPTH_LIMIT)) {
        batch->lost++;
        return;
    }
    const uint64_t argument = sample.snapshot.registers.values[arch.first_argument];
    struct taken_sample taken = {
        .time_ns = sample.time_ns,
        .period_ns = (uint32_t)(NS_PER_SECOND / ring->request.frequency_hz),
        .pid = sample.pid,
        .tid = sample.tid,
        .cpu = sample.cpu,
        .fd = sample.in_kernel && sample.snapshot.registers.known && argument < FD_LIMIT ? (int32_t)argument : -1,
        .per_cpu = ring->request.cpu >= 0,
        .has_stack = ring->request.stack_bytes && sample.pid == sampler->space.pid,
        .first_frame = (uint32_t)batch->frames.count,
    };
    if (taken.has_stack)
        taken.depth = (uint32_t)record_unwind(&sample, &sampler->space, batch->frames.items + batch->frames.count,
                                              STACK_DEPTH_LIMIT, &taken.truncated);
    batch->frames.count += taken.depth;
    batch->samples.items[batch->samples.count++] = taken;
}

static void on_name(struct sampler *sampler, const struct perf_event_header *record)
{
    int32_t pid;
    struct renaming renaming;
    const char *name;
    if (!record_read_name(record, &pid, &renaming.tid, &name))
        return;
    if (pid == sampler->space.pid && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        space_clear(&sampler->space);
    snprintf(renaming.name, sizeof renaming.name, "%s", name);
    (void)array_add(&sampler->pending.renamings, renaming);
}

static void on_record(void *context, const struct ring *ring, const struct perf_event_header *record)
{
    struct sampler *sampler = context;
    int32_t pid;
    struct mapping_record mapping;
    uint64_t lost;
    if (record->type == PERF_RECORD_SAMPLE)
        on_sample(sampler, ring, record);
    else if (record->type == PERF_RECORD_COMM)
        on_name(sampler, record);
    else if (record->type == PERF_RECORD_MMAP2 && record_read_mapping(record, &pid, &mapping) &&
             pid == sampler->space.pid)
        space_add_mapping(&sampler->space, &mapping);
    else if (record->type == PERF_RECORD_LOST && ring->request.stack_bytes && record_read_lost(record, &lost))
        sampler->pending.lost += lost;
}

static void take_probes(struct sampler *sampler)
{
    struct batch *batch = &sampler->pending;
    uint64_t expirations;
    if (read(sampler->timer_fd, &expirations, sizeof expirations) < 0)
        return;
    array_each (probe, &sampler->probes) {
        if (!array_reserve(&batch->probes, 1) || !array_reserve(&batch->frames, STACK_DEPTH_LIMIT))
            return;
        struct probe_result *result = &batch->probes.items[batch->probes.count++];
        probe_take(&sampler->prober, probe, result, batch->frames.items + batch->frames.count, STACK_DEPTH_LIMIT);
        result->first_frame = (uint32_t)batch->frames.count;
        batch->frames.count += result->depth;
    }
}

static void empty_ring(struct sampler *sampler, const struct epoll_event *event)
{
    struct ring *ring = &sampler->rings.items[event->data.u32];
    ring_drain(ring, sampler->spare, on_record, sampler);
    /* Its thread has exited, and it would be ready for ever. */
    if (event->events & (EPOLLHUP | EPOLLERR))
        epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
}

static void *read_rings(void *context)
{
    struct sampler *sampler = context;
    for (;;) {
        struct epoll_event events[64];
        const int count = epoll_wait(sampler->epoll_fd, events, COUNT_OF(events), -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.u32 == STOP_REQUEST)
                return NULL;
            pthread_mutex_lock(&sampler->lock);
            if (events[i].data.u32 == PROBE_DUE)
                take_probes(sampler);
            else
                empty_ring(sampler, &events[i]);
            pthread_mutex_unlock(&sampler->lock);
        }
    }
}

static int watch_fd(struct sampler *sampler, int fd, uint32_t tag)
{
    return epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN, .data.u32 = tag });
}

static int start(struct sampler *sampler, sk_error *error)
{
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sampler->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (sampler->epoll_fd < 0 || sampler->stop_fd < 0 || watch_fd(sampler, sampler->stop_fd, STOP_REQUEST) < 0)
        return fail_errno(error, "sampling cannot start; check 'ulimit -n'");
    sk_error cause;
    if (space_read_maps(&sampler->space, &cause) < 0)
        return cause.status == SK_DENIED ? fail(error, SK_DENIED,
                                                "sampling pid %d is denied; run as root or as its owner, or with "
                                                "CAP_PERFMON and CAP_SYS_PTRACE",
                                                sampler->space.pid)
                                         : fail(error, cause.status, "sampling cannot start: %s", cause.message);
    /* Signals are the caller's business. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int failure = pthread_create(&sampler->thread, NULL, read_rings, sampler);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    sampler->running = !failure;
    errno = failure;
    return failure ? fail_errno(error, "sampling cannot start a thread; check 'ulimit -u'") : 0;
}

struct sampler *sampler_new(const struct host *host, int32_t pid, sk_error *error)
{
    struct sampler *sampler = allocated(calloc(1, sizeof *sampler), error);
    if (!sampler)
        return NULL;
    pthread_mutex_init(&sampler->lock, NULL);
    sampler->space = (struct space){ .modules = &sampler->modules, .host = host, .pid = pid };
    sampler->timer_fd = -1;
    sampler->prober = (struct prober){ .space = &sampler->space, .memory_fd = -1 };
    if (start(sampler, error) == 0)
        return sampler;
    sampler_free(sampler);
    return NULL;
}

int sampler_add(struct sampler *sampler, const struct ring_request *request, sk_error *error)
{
    struct ring ring;
    if (ring_open(&ring, request, error) < 0)
        return -1;
    pthread_mutex_lock(&sampler->lock);
    const bool added =
        array_reserve(&sampler->rings, 1) && watch_fd(sampler, ring.fd, (uint32_t)sampler->rings.count) == 0;
    if (added)
        sampler->rings.items[sampler->rings.count++] = ring;
    pthread_mutex_unlock(&sampler->lock);
    if (!added)
        ring_close(&ring);
    return added ? 0 : fail_memory(error);
}

int sampler_probe(struct sampler *sampler, const id_array *tids, uint64_t period_ns, uint32_t stack_bytes,
                  sk_error *error)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->prober.memory_fd = host_open_file(sampler->space.host, "proc/%d/mem", sampler->space.pid);
    sampler->prober.stack = malloc(stack_bytes);
    sampler->prober.stack_bytes = stack_bytes;
    sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    bool ready = sampler->prober.stack;
    array_each (tid, tids)
        ready = ready && array_add(&sampler->probes, (struct probe){ .tid = *tid });
    pthread_mutex_unlock(&sampler->lock);
    const struct itimerspec schedule = { .it_interval = timespec_of(period_ns), .it_value = timespec_of(period_ns) };
    if (!ready || timerfd_settime(sampler->timer_fd, 0, &schedule, NULL) < 0 ||
        watch_fd(sampler, sampler->timer_fd, PROBE_DUE) < 0)
        return fail_errno(error, "cannot look where the shards sleep; check 'ulimit -n'");
    return 0;
}

void sampler_collect(struct sampler *sampler, struct batch *batch)
{
    batch->samples.count = batch->probes.count = batch->frames.count = batch->renamings.count = 0;
    batch->lost = 0;
    pthread_mutex_lock(&sampler->lock);
    array_each (ring, &sampler->rings)
        ring_drain(ring, sampler->spare, on_record, sampler);
    const struct batch full = sampler->pending;
    sampler->pending = *batch;
    pthread_mutex_unlock(&sampler->lock);
    *batch = full;
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler->running) {
        eventfd_write(sampler->stop_fd, 1);
        pthread_join(sampler->thread, NULL);
        sampler->running = false;
    }
    array_each (ring, &sampler->rings) {
        ring_drain(ring, sampler->spare, on_record, sampler);
        ring_close(ring);
    }
    array_free(&sampler->rings);
}

void sampler_keep_to(struct sampler *sampler, hwloc_const_bitmap_t cpus)
{
    own_affinity_set(sampler->thread, cpus);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    release_fd(&sampler->epoll_fd);
    release_fd(&sampler->stop_fd);
    release_fd(&sampler->timer_fd);
    release_fd(&sampler->prober.memory_fd);
    free(sampler->prober.stack);
    array_free(&sampler->probes);
    batch_free(&sampler->pending);
    space_clear(&sampler->space);
    module_set_free(&sampler->modules);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

void batch_free(struct batch *batch)
{
    array_free(&batch->samples);
    array_free(&batch->probes);
    array_free(&batch->frames);
    array_free(&batch->renamings);
}
