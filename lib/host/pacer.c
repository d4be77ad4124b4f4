#include "host/pacer.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/number.h"
#include "host/cpu_account.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* A system call that is under way ends first, so this leaves room for one. */
#define SLICE_NS (6 * NS_PER_MS / 10)
/* After a slice, the shard has its CPU for at least this long. */
#define GAP_NS (2 * NS_PER_MS)
/* Or for this many slices, where the work can wait. */
#define GENTLE_GAP_SLICES 20
/* And for at most this long, which leaves us 0.5% of it. Resting longer would only delay the report. */
#define LONGEST_GAP_NS (200 * SLICE_NS)
/* In no hurry, we stay on one CPU until it has given this much more than another. */
#define TURN_NS (15 * NS_PER_MS)

#define MASK_WORDS (CPUS_MAX / (8 * sizeof(unsigned long)))

/* hwloc's binding calls would need a topology, which takes long to load on a large machine. */
union mask {
    unsigned long words[MASK_WORDS];
    cpu_set_t set;
};

struct slice {
    struct cpu_account *account; /* or NULL, where no shard's wait was read at its start */
    uint64_t wait_before_ns, length_ns;
};

/* A signal handler has no other way to its thread's state. */
static _Thread_local struct {
    struct pacer *pacer;
    uint64_t charged_ns, slice_start_ns; /* on the thread's CPU clock */
    struct slice present, unsettled;
    uint64_t idle_until_ns; /* its deadline, if it runs at idle priority */
    struct gentleness gentleness;
    uint64_t slice_ns; /* when the present slice is used up */
    int timer_fd;
    bool is_prompt, holds_signal;
    volatile sig_atomic_t busy;
} own;

static size_t mask_bytes(const struct pacer *pacer)
{
    return CPU_ALLOC_SIZE(pacer->account_count);
}

static uint64_t charge(void)
{
    const uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const size_t cpu = (size_t)sched_getcpu();
    if (cpu < own.pacer->account_count)
        *(own.is_prompt ? &own.pacer->accounts[cpu].prompt_ns : &own.pacer->accounts[cpu].used_ns) +=
            cpu_ns - own.charged_ns;
    return own.charged_ns = cpu_ns;
}

/* When what the CPU has given will be no more than our share of it. */
static uint64_t even_at_ns(const struct pacer *pacer, const struct cpu_account *account)
{
    return pacer->start_ns + cpu_account_even_ns(account, !own.idle_until_ns);
}

static uint64_t ready_at_ns(const struct pacer *pacer, const struct cpu_account *account)
{
    return least_of(even_at_ns(pacer, account), account->left_at_ns + LONGEST_GAP_NS);
}

static size_t choose_cpu(const struct pacer *pacer)
{
    size_t best = 0;
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++)
        if (pacer->accounts[cpu].ours && (!pacer->accounts[best].ours || even_at_ns(pacer, &pacer->accounts[cpu]) <
                                                                             even_at_ns(pacer, &pacer->accounts[best])))
            best = cpu;
    return best;
}

/* A move, and the cold caches after it, cost a tenth of a slice. */
static size_t next_cpu(const struct pacer *pacer, size_t here)
{
    const size_t best = choose_cpu(pacer);
    const bool stays = pacer->is_unhurried && here < pacer->account_count && pacer->accounts[here].ours &&
                       pacer->accounts[here].used_ns < pacer->accounts[best].used_ns + TURN_NS;
    return stays ? here : best;
}

/* Best effort, as are all moves: measuring from the wrong CPU is better than not measuring. */
static void move_to(const struct pacer *pacer, size_t cpu)
{
    union mask mask;
    memset(&mask, 0, mask_bytes(pacer));
    CPU_SET_S(cpu, mask_bytes(pacer), &mask.set);
    sched_setaffinity(0, mask_bytes(pacer), &mask.set);
}

/* The kernel counts a shard's wait only when that ends. So this comes a slice or a gap after the slice's end. */
static void settle(void)
{
    if (own.unsettled.account)
        cpu_account_settle(own.unsettled.account, own.unsettled.length_ns, own.unsettled.wait_before_ns);
    own.unsettled.account = NULL;
}

static bool is_gentle(uint64_t time_ns)
{
    return time_ns < own.gentleness.until_ns && own.pacer->tenancy == TENANCY_BORROWED && !*own.pacer->hurry;
}

static void choose_slice(void)
{
    const uint64_t slice_ns = own.gentleness.is_fine && is_gentle(now_ns()) ? SLICE_NS / 2 : SLICE_NS;
    if (slice_ns != own.slice_ns && own.timer_fd >= 0)
        ioctl(own.timer_fd, PERF_EVENT_IOC_PERIOD, &slice_ns);
    own.slice_ns = slice_ns;
}

static uint64_t due_at_ns(const struct pacer *pacer, const struct cpu_account *account, uint64_t left_ns)
{
    const uint64_t deadline_ns = *pacer->hurry ? 0 : own.idle_until_ns ? own.idle_until_ns : pacer->stretch_until_ns;
    const uint64_t gap_ns = is_gentle(left_ns) ? GENTLE_GAP_SLICES * own.slice_ns : GAP_NS;
    return most_of(pacer->tenancy == TENANCY_BORROWED ? account->left_at_ns + gap_ns : left_ns + SLICE_NS,
                   least_of(ready_at_ns(pacer, account), deadline_ns));
}

/* It calls only what a signal handler may. */
static void rest(struct pacer *pacer, uint64_t slice_ns)
{
    const size_t here = (size_t)sched_getcpu();
    const uint64_t now = now_ns();
    settle();
    if (here < pacer->account_count) {
        pacer->accounts[here].left_at_ns = now;
        own.present.length_ns = slice_ns;
        own.unsettled = own.present.account == &pacer->accounts[here] ? own.present : (struct slice){ 0 };
    }
    const size_t next = next_cpu(pacer, here);
    struct cpu_account *account = &pacer->accounts[next];
    /* Later, the shard's waits for other tasks would count as ours. */
    if (own.unsettled.account && due_at_ns(pacer, account, now) > now + GAP_NS) {
        sleep_until(now + GAP_NS);
        settle();
    }
    const uint64_t due_ns = due_at_ns(pacer, account, now);
    if (due_ns > now_ns())
        sleep_until(due_ns);
    if (pacer->tenancy == TENANCY_BORROWED && next != here)
        move_to(pacer, next);
    own.present.account = cpu_account_read_wait(account, &own.present.wait_before_ns) ? account : NULL;
    choose_slice();
}

static void end_slice(uint64_t least_ns)
{
    if (!own.pacer || own.busy)
        return;
    own.busy = true;
    const uint64_t slice_ns = charge() - own.slice_start_ns;
    if (slice_ns >= least_ns && own.pacer->tenancy != TENANCY_OWN) {
        rest(own.pacer, slice_ns);
        own.slice_start_ns = own.charged_ns;
    }
    own.busy = false;
}

void pacer_yield(void)
{
    if (own.timer_fd < 0 || own.holds_signal)
        end_slice(own.slice_ns);
}

void pacer_hold_signal(bool holds)
{
    own.holds_signal = holds;
    if (own.pacer && own.timer_fd >= 0)
        ioctl(own.timer_fd, holds ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void on_slice_end(int number)
{
    (void)number;
    const int saved = errno;
    end_slice(0);
    errno = saved;
}

/* POSIX timers on CPU time fire only at the kernel's ticks, which may be 10 ms apart. */
static int open_timer(int signal)
{
    struct perf_event_attr event = {
        .size = sizeof event, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .sample_period = SLICE_NS
    };
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    event.exclude_kernel = 1;
    fd = descriptor_hold(fd < 0 ? (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) : fd);
    const struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = (pid_t)syscall(SYS_gettid) };
    if (fd >= 0 && fcntl(fd, F_SETOWN_EX, &owner) == 0 && fcntl(fd, F_SETSIG, signal) == 0 &&
        fcntl(fd, F_SETFL, O_ASYNC) == 0)
        return fd;
    release_fd(&fd);
    return -1;
}

static void stop_timer(void)
{
    release_fd(&own.timer_fd);
    own.timer_fd = -1;
}

static void take_place(struct pacer *pacer)
{
    union mask mask;
    hwloc_bitmap_to_ulongs(pacer->cpus, MASK_WORDS, mask.words);
    own.slice_start_ns = charge();
    own.slice_ns = SLICE_NS;
    own.present = own.unsettled = (struct slice){ 0 };
    if (pacer->tenancy == TENANCY_BORROWED)
        move_to(pacer, choose_cpu(pacer));
    else
        sched_setaffinity(0, sizeof mask, &mask.set);
    if (pacer->tenancy != TENANCY_OWN && pacer->signal)
        own.timer_fd = open_timer(pacer->signal);
}

static void enter(struct pacer *pacer)
{
    own.pacer = pacer;
    own.timer_fd = -1;
    own.charged_ns = 0;
    own.slice_ns = SLICE_NS;
    own.gentleness = NOT_GENTLE;
}

static void leave(void)
{
    stop_timer();
    own.busy = true;
    charge();
    own.pacer = NULL;
    own.busy = false;
}

struct pacer *pacer_new(int signal, const atomic_bool *hurry, sk_error *error)
{
    scoped(pacer_free_scoped) struct pacer *pacer = allocated(calloc(1, sizeof *pacer), error);
    union mask mask = { 0 };
    if (!pacer)
        return NULL;
    sched_getaffinity(0, sizeof mask, &mask.set);
    pacer->signal = signal;
    pacer->hurry = hurry;
    pacer->start_ns = now_ns() - clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    pacer->allowed = hwloc_bitmap_alloc();
    if (pacer->allowed && hwloc_bitmap_from_ulongs(pacer->allowed, MASK_WORDS, mask.words) == 0) {
        pacer->cpus = hwloc_bitmap_dup(pacer->allowed);
        pacer->accounts = calloc((size_t)hwloc_bitmap_last(pacer->allowed) + 2, sizeof *pacer->accounts);
    }
    if (!allocated(pacer->cpus ? pacer->accounts : NULL, error))
        return NULL;
    pacer->account_count = (size_t)hwloc_bitmap_last(pacer->allowed) + 1;
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++)
        pacer->accounts[cpu].schedstat_fd = -1;
    if (signal)
        sigaction(signal, &(struct sigaction){ .sa_handler = on_slice_end, .sa_flags = SA_RESTART }, NULL);
    enter(pacer);
    charge();
    return take(pacer);
}

void pacer_free(struct pacer *pacer)
{
    if (!pacer)
        return;
    if (own.pacer == pacer)
        leave();
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++)
        release_fd(&pacer->accounts[cpu].schedstat_fd);
    hwloc_bitmap_free(pacer->allowed);
    hwloc_bitmap_free(pacer->cpus);
    free(pacer->accounts);
    free(pacer);
}

void pacer_place(struct pacer *pacer, hwloc_const_bitmap_t cpus, enum tenancy tenancy)
{
    stop_timer();
    hwloc_bitmap_copy(pacer->cpus, cpus);
    pacer->tenancy = tenancy;
    pacer->stretch_until_ns = 0;
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++) {
        pacer->accounts[cpu].ours = cpus_has(cpus, (int)cpu);
        pacer->accounts[cpu].idle_percent = 0;
        release_fd(&pacer->accounts[cpu].schedstat_fd);
        pacer->accounts[cpu].schedstat_fd = -1;
    }
    take_place(pacer);
}

void pacer_watch_shard(struct pacer *pacer, int cpu, int schedstat_fd, double slice_weight)
{
    if (!cpus_has(pacer->cpus, cpu) || pacer->accounts[cpu].schedstat_fd >= 0) {
        release_fd(&schedstat_fd);
        return;
    }
    pacer->accounts[cpu].slice_weight = slice_weight;
    pacer->accounts[cpu].schedstat_fd = schedstat_fd;
}

void pacer_set_imposed(struct pacer *pacer, int cpu, uint64_t imposed_ns)
{
    if (cpus_has(pacer->cpus, cpu))
        pacer->accounts[cpu].imposed_ns = imposed_ns;
}

void pacer_set_idle(struct pacer *pacer, int cpu, double percent)
{
    if (cpus_has(pacer->cpus, cpu))
        pacer->accounts[cpu].idle_percent = or_zero(percent);
}

double pacer_idle_percent(const struct pacer *pacer)
{
    double most = 0;
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++)
        most = fmax(most, pacer->accounts[cpu].idle_percent);
    return most;
}

void pacer_stretch(struct pacer *pacer, uint64_t deadline_ns)
{
    pacer->stretch_until_ns = deadline_ns;
}

struct gentleness pacer_set_gentleness(struct gentleness gentleness)
{
    const struct gentleness before = own.gentleness;
    if (!own.pacer)
        return before;
    own.busy = true;
    own.gentleness = gentleness;
    choose_slice();
    own.busy = false;
    return before;
}

struct start {
    struct pacer *pacer;
    void (*run)(void *context);
    void *context;
    uint64_t deadline_ns; /* of a job at idle priority */
};

static void *run_paced(void *argument)
{
    const struct start start = *(struct start *)argument;
    free(argument);
    if (start.pacer) {
        enter(start.pacer);
        take_place(start.pacer);
    }
    start.run(start.context);
    if (start.pacer)
        leave();
    return NULL;
}

int pacer_start(struct pacer *pacer, pthread_t *thread, void (*run)(void *context), void *context)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return ENOMEM;
    *start = (struct start){ .pacer = pacer, .run = run, .context = context };
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    /* A fault must reach its handler, such as one in a mapped file that was cut short. Blocked, it would kill. */
    static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    if (pacer && pacer->signal)
        sigdelset(&blocked, pacer->signal);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const int failure = pthread_create(thread, NULL, run_paced, start);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure)
        free(start);
    return failure;
}

bool pacer_be_prompt(void)
{
    /* Without the right to real time, a short slice lets a thread that wakes go first, from Linux 6.12. */
    const struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } short_slice = { .size = sizeof short_slice, .policy = SCHED_OTHER, .runtime_ns = NS_PER_MS / 10 };
    stop_timer();
    own.is_prompt = true;
    prctl(PR_SET_TIMERSLACK, 1);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) == 0)
        return true;
    syscall(SYS_sched_setattr, 0, &short_slice, 0);
    return false;
}

uint64_t pacer_charge_prompt(void)
{
    const struct pacer *pacer = own.pacer;
    const uint64_t cpu_ns = charge();
    if (pacer->tenancy != TENANCY_BORROWED || cpu_ns - own.slice_start_ns < SLICE_NS * 2)
        return cpu_ns;
    own.slice_start_ns = cpu_ns;
    size_t next = (size_t)sched_getcpu();
    do
        next = (next + 1) % pacer->account_count;
    while (!pacer->accounts[next].ours);
    move_to(pacer, next);
    return cpu_ns;
}

static void run_at_idle_priority(void *argument)
{
    const struct start *start = argument;
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){ 0 });
    own.idle_until_ns = start->deadline_ns;
    start->run(start->context);
}

/* On a thread of its own, because only root can leave that priority. */
void pacer_run_idle(struct pacer *pacer, uint64_t deadline_ns, void (*run)(void *context), void *context)
{
    pthread_t thread;
    struct start start = { .run = run, .context = context, .deadline_ns = deadline_ns };
    const struct timespec deadline = timespec_of(clock_read_ns(CLOCK_REALTIME) + less_or_zero(deadline_ns, now_ns()));
    if (pacer_start(pacer, &thread, run_at_idle_priority, &start) != 0 ||
        pthread_timedjoin_np(thread, NULL, &deadline) == 0)
        return;
    /* It needs a moment on a CPU to see that its time is up. */
    pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){ 0 });
    pthread_join(thread, NULL);
}

struct pacer_usage pacer_usage(struct pacer *pacer, hwloc_const_bitmap_t cpus)
{
    end_slice(UINT64_MAX);
    struct pacer_usage usage = { .wall_ns = now_ns() - pacer->start_ns };
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++) {
        const struct cpu_account *account = &pacer->accounts[cpu];
        usage.cpu_ns += account->used_ns + account->prompt_ns;
        usage.most_ns = cpus_has(cpus, (int)cpu) ? most_of(usage.most_ns, cpu_account_felt_ns(account)) : usage.most_ns;
    }
    return usage;
}

void pacer_restart_usage(struct pacer *pacer)
{
    end_slice(UINT64_MAX);
    pacer->stretch_until_ns = 0;
    pacer->start_ns = now_ns();
    for (size_t cpu = 0; cpu < pacer->account_count; cpu++)
        cpu_account_restart(&pacer->accounts[cpu]);
}
