/* One shard: a loop that polls, runs a task when one is due, and keeps count of its time. */
#include "demo.h"

#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>

/* No multiple of a usual sampling period. */
#define PERIOD_NS (37 * MS)
#define TASK_NS (MS / 5)
#define STALL_NS (25 * MS)
#define SPINS_PER_SYSTEM_CALL 16

struct schedule {
    uint64_t next_ns;  /* when work is next due */
    uint64_t until_ns; /* and when that stretch of it ends */
    uint64_t gauge_busy_ns;
};

static _Thread_local int epoll_fd;
static _Thread_local uint64_t last_gauge_ns;
/* The heartbeat. Only a profiler reads it. */
static _Thread_local volatile uint64_t last_turn_ns;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

__attribute__((noinline)) static void run_task(struct shard *shard, uint64_t duration_ns)
{
    /* Like Seastar's detector, this goes by CPU time, and so misses a task that sleeps. */
    const uint64_t start_ns = duration_ns > TASK_NS ? read_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
    shard->kind->task(duration_ns);
    if (start_ns && read_clock(CLOCK_THREAD_CPUTIME_ID) - start_ns > STALL_NS)
        shard->stalls++;
    shard->tasks++;
}

__attribute__((noinline)) static void poll_events(struct shard *shard, int timeout_ms)
{
    struct epoll_event event;
    eventfd_t ignored;
    if (epoll_wait(epoll_fd, &event, 1, timeout_ms) > 0)
        eventfd_read(shard->wake_fd, &ignored);
}

/* How long the next task should take, or 0 when none is due. */
static uint64_t due_task_ns(const struct shard *shard, struct schedule *schedule, uint64_t now)
{
    if (!shard->kind || (now < schedule->next_ns && now >= schedule->until_ns))
        return 0;
    if (shard->kind->paused) {
        schedule->next_ns = now + shard->amount * MS + SECOND;
        return shard->amount * MS;
    }
    if (now >= schedule->next_ns) {
        schedule->until_ns = now + (shard->kind->bursts ? shard->amount * MS : PERIOD_NS * shard->amount / 100);
        schedule->next_ns = shard->kind->bursts ? schedule->until_ns + SECOND : now + PERIOD_NS;
    }
    return now < schedule->until_ns ? TASK_NS : 0;
}

static void update_gauge(struct shard *shard, struct schedule *schedule, uint64_t now)
{
    if (now - last_gauge_ns < SECOND / 2)
        return;
    shard->utilization_percent =
        100.0 * (double)(shard->busy_ns - schedule->gauge_busy_ns) / (double)(now - last_gauge_ns);
    last_gauge_ns = now;
    schedule->gauge_busy_ns = shard->busy_ns;
}

__attribute__((noinline)) static void *shard_loop(void *argument)
{
    struct shard *shard = argument;
    struct schedule schedule = { 0 };
    last_gauge_ns = now_ns();
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    require(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, shard->wake_fd, &(struct epoll_event){ .events = EPOLLIN }) == 0,
            "setting up epoll");
    for (uint64_t turn = 0;; turn++) {
        const uint64_t now = now_ns();
        last_turn_ns = now;
        update_gauge(shard, &schedule, now);
        requests_poll(&shard->requests, now);
        if (shard->asked)
            shard->asked = false;
        const uint64_t task_ns = due_task_ns(shard, &schedule, now);
        if (task_ns) {
            run_task(shard, task_ns);
            /* Like a real reactor, it looks for events between tasks and counts that as being busy. */
            for (int poller = 0; poller < 4; poller++)
                poll_events(shard, 0);
            shard->busy_ns += now_ns() - now;
        } else if (shard->sleeps) {
            poll_events(shard, shard->requests.plan->per_second ? 1
                               : shard->kind                    ? (int)((schedule.next_ns - now) / MS)
                                                                : 500);
        } else if (turn % SPINS_PER_SYSTEM_CALL == 0) {
            poll_events(shard, 0);
        }
    }
    return NULL;
}

void shard_start(struct shard *shard, bool polls)
{
    shard->sleeps = !polls;
    shard->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (shard->cpu >= 0) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET((size_t)shard->cpu, &cpus);
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
    }
    require(pthread_create(&shard->thread, &attributes, shard_loop, shard) == 0, "starting a shard on its CPU");
    pthread_attr_destroy(&attributes);
    char name[16];
    snprintf(name, sizeof name, "shard-%d", shard->number);
    pthread_setname_np(shard->thread, name);
}
