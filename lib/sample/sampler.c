#include "sample/sampler.h"

#include "base/clock.h"
#include "observation/stacks.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define STOP_REQUEST UINT32_MAX

struct sampler {
    int epoll_fd, stop_fd;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; /* over all that follows */
    ARRAY(struct ring) rings;
    struct module_set modules;
    struct space space;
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
    struct taken_sample taken = {
        .time_ns = sample.time_ns,
        .period_ns = (uint32_t)(NS_PER_SECOND / ring->request.frequency_hz),
        .pid = sample.pid,
        .tid = sample.tid,
        .cpu = sample.cpu,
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
            struct ring *ring = &sampler->rings.items[events[i].data.u32];
            ring_drain(ring, sampler->spare, on_record, sampler);
            /* Its thread has exited, and it would be ready for ever. */
            if (events[i].events & (EPOLLHUP | EPOLLERR))
                epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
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

void sampler_collect(struct sampler *sampler, struct batch *batch)
{
    batch->samples.count = batch->frames.count = batch->renamings.count = 0;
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

pthread_t sampler_thread(const struct sampler *sampler)
{
    return sampler->thread;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_stop(sampler);
    release_fd(&sampler->epoll_fd);
    release_fd(&sampler->stop_fd);
    batch_free(&sampler->pending);
    space_clear(&sampler->space);
    module_set_free(&sampler->modules);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

void batch_free(struct batch *batch)
{
    array_free(&batch->samples);
    array_free(&batch->frames);
    array_free(&batch->renamings);
}
