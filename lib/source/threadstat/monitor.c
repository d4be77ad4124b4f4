#include "source/threadstat/monitor.h"

#include "base/clock.h"
#include "base/number.h"
#include "host/cpu_times.h"
#include "host/tree.h"
#include "host/wait.h"
#include "source/threadstat/totals.h"

/* Lock wait is sampled, by looking where threads sleep: this often, and at this many threads each time. */
#define LOOK_INTERVAL_NS (47 * NS_PER_MS)
#define LOOKS_AT_ONCE 16

/* Ticks are rounded down for each process, so less than this is no sign that anything exited. */
#define LEAST_EXITED_TICKS 3

struct tracked {
    int32_t tid, pid;
    bool fresh; /* it has no reading from the interval's start */
    struct thread_reading reading;
    bool restless; /* it ran in the last interval, so one look is not enough */
    uint32_t looks_asleep, looks_at_lock;
    double lock_fraction; /* of its sleep, when last known */
    struct thread_counter *counters;
};

struct monitor {
    const struct host *host;
    struct monitor_options options;
    struct counter_list counters;
    struct file_tracer *tracer;
    bool delays_counted;
    uint64_t start_ns;
    cpu_times_array cpu_times; /* at that time */
    cpu_usage_array cpu_usage; /* in the interval that is being read */
    id_array pids;
    process_total_array totals;
    ARRAY(struct tracked) threads;       /* sorted by tid */
    double exited_counts[COUNTER_LIMIT]; /* of the threads that ended in this interval, or NaN */
    size_t next_look;
    bool threads_changed;
    sk_error trouble; /* the first with counters or tracing in this interval */
};

static void untrack(struct monitor *monitor, struct tracked *thread)
{
    counters_close(&monitor->counters, thread->counters);
    free(thread->counters);
    monitor->threads_changed = true;
}

static struct tracked track(struct monitor *monitor, int32_t pid, int32_t tid)
{
    struct tracked thread = { .pid = pid, .tid = tid, .fresh = true, .restless = true, .lock_fraction = NAN };
    sk_error cause;
    if (monitor->tracer && file_tracer_add(monitor->tracer, pid, tid, &cause) < 0 && cause.status != SK_NOT_FOUND)
        monitor->trouble = cause;
    thread.counters = monitor->counters.count ? calloc(monitor->counters.count, sizeof *thread.counters) : NULL;
    const int failure = thread.counters ? counters_open(&monitor->counters, tid, thread.counters) : 0;
    if (failure)
        error_set(&monitor->trouble, SK_DENIED,
                  failure == EMFILE
                      ? "some counters are n/a for lack of descriptors; raise 'ulimit -n', or choose threads"
                      : "some counters are denied; run as root");
    monitor->threads_changed = true;
    return thread;
}

static bool find_new_threads(struct monitor *monitor)
{
    scoped_array id_array tids = { 0 };
    scoped_array ARRAY(struct tracked) found = { 0 };
    array_each (pid, &monitor->pids) {
        if (host_list(monitor->host, &tids, "proc/%d/task", *pid) < 0)
            continue;
        if (!array_reserve(&found, tids.count) || !array_reserve(&monitor->threads, found.count + tids.count))
            return false;
        array_each (tid, &tids)
            if (!array_find_id(&monitor->threads, *tid) &&
                (!monitor->options.tids || array_find_id(monitor->options.tids, *tid)))
                found.items[found.count++] = track(monitor, *pid, *tid);
    }
    array_each (thread, &found)
        monitor->threads.items[monitor->threads.count++] = *thread;
    if (found.count)
        array_sort(&monitor->threads, compare_ids);
    return true;
}

/* Drops the processes that are gone, or whose id has a new owner, and finds new descendants. */
static bool find_processes(struct monitor *monitor)
{
    const bool adopting = monitor->options.launched;
    size_t kept = 0;
    array_each (pid, &monitor->pids) {
        const struct process_total *known = array_find_id(&monitor->totals, *pid);
        struct task_stat stat;
        if (process_read_stat(monitor->host, *pid, &stat) && (!known || known->start_ticks == stat.start_ticks))
            monitor->pids.items[kept++] = *pid;
    }
    monitor->pids.count = kept;
    for (size_t i = 0; kept && monitor->options.workers && i < monitor->options.workers->count; i++)
        if (!ids_add_once(&monitor->pids, monitor->options.workers->items[i]))
            return false;
    if (monitor->options.children &&
        ((adopting && !array_add(&monitor->pids, getpid())) || !process_add_descendants(monitor->host, &monitor->pids)))
        return false;
    kept = 0;
    array_each (pid, &monitor->pids)
        if (!monitor->host->live || *pid != getpid())
            monitor->pids.items[kept++] = *pid;
    monitor->pids.count = kept;
    return true;
}

static void look(const struct monitor *monitor, struct tracked *thread)
{
    struct task_wait wait;
    task_read_wait(monitor->host, thread->pid, thread->tid, &wait);
    thread->looks_asleep += wait.state == WAIT_ASLEEP;
    thread->looks_at_lock += wait.state == WAIT_ASLEEP && strstr(wait.call, "futex");
}

void monitor_wait(struct monitor *monitor, uint64_t deadline_ns)
{
    const uint64_t next_ns = now_ns() + LOOK_INTERVAL_NS;
    if (monitor->tracer)
        file_tracer_run(monitor->tracer, next_ns < deadline_ns ? next_ns : deadline_ns);
    else
        sleep_until(next_ns < deadline_ns ? next_ns : deadline_ns);
    /* Events miss what a thread does before they are attached to it. */
    if ((monitor->tracer || monitor->counters.count) && (!monitor->options.children || find_processes(monitor)))
        find_new_threads(monitor);
    for (size_t tried = 0, looks = 0; tried < monitor->threads.count && looks < LOOKS_AT_ONCE; tried++) {
        struct tracked *thread = &monitor->threads.items[monitor->next_look++ % monitor->threads.count];
        if (thread->restless) {
            look(monitor, thread);
            looks++;
        }
    }
}

static double lock_wait(const struct monitor *monitor, struct tracked *thread, bool ran, double sleeping)
{
    if (!thread->looks_asleep && sleeping > 0 && (ran || isnan(thread->lock_fraction)))
        look(monitor, thread);
    if (thread->looks_asleep)
        thread->lock_fraction = (double)thread->looks_at_lock / thread->looks_asleep;
    /* The next look at a thread that has come to rest tells where it stays. */
    const double fraction = thread->lock_fraction;
    if (ran)
        thread->lock_fraction = NAN;
    thread->looks_asleep = thread->looks_at_lock = 0;
    thread->restless = ran;
    return isnan(fraction) && sleeping < 1 ? 0 : sleeping * fraction;
}

/* False when the thread is gone. */
static bool read_row(struct monitor *monitor, struct tracked *thread, struct interval *interval, struct thread_row *row)
{
    const struct thread_reading *before = thread->fresh ? NULL : &thread->reading;
    struct thread_reading after;
    if (!thread_read(monitor->host, thread->pid, thread->tid, WITH_SWITCHES, before, &after))
        return false;
    *row = (struct thread_row){ .pid = thread->pid,
                                .tid = thread->tid,
                                .shard = -1,
                                .utilization = NAN,
                                .load = NAN,
                                .name = pool_string(&interval->strings, after.stat.name) };
    microstates_between(before, &after, interval->seconds, monitor->delays_counted, row->columns);
    microstates_add_steal(array_find_id(&monitor->cpu_usage, after.stat.cpu), row->columns);
    row->columns[COLUMN_LOCK] = lock_wait(
        monitor, thread, !before || before->schedstat.run_ns != after.schedstat.run_ns, row->columns[COLUMN_SLEEPING]);
    counters_read(&monitor->counters, thread->counters, row->counters);
    thread->reading = after;
    thread->fresh = false;
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct thread_row *a = left;
    const struct thread_row *b = right;
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
}

static void read_cpus(struct monitor *monitor, double seconds)
{
    scoped_array cpu_times_array before = monitor->cpu_times;
    monitor->cpu_times = (cpu_times_array){ 0 };
    if (!cpu_times_read(monitor->host, &monitor->cpu_times) ||
        !cpu_usage_between(&before, &monitor->cpu_times, seconds, &monitor->cpu_usage))
        monitor->cpu_usage.count = 0;
}

static bool read_rows(struct monitor *monitor, struct interval *interval)
{
    read_cpus(monitor, interval->seconds);
    if (!array_reserve(&interval->rows, monitor->threads.count + 1))
        return false;
    for (size_t i = 0; i < COUNTER_LIMIT; i++)
        monitor->exited_counts[i] = NAN;
    size_t kept = 0;
    array_each (thread, &monitor->threads) {
        struct thread_row *row = &interval->rows.items[interval->rows.count];
        if (!array_find_id(&monitor->pids, thread->pid) || !read_row(monitor, thread, interval, row)) {
            counters_read(&monitor->counters, thread->counters, row->counters);
            for (size_t i = 0; i < monitor->counters.count; i++)
                if (!isnan(row->counters[i]))
                    monitor->exited_counts[i] = or_zero(monitor->exited_counts[i]) + row->counters[i];
            untrack(monitor, thread);
            continue;
        }
        interval->rows.count++;
        interval->user += or_zero(row->columns[COLUMN_USER]);
        interval->system += or_zero(row->columns[COLUMN_SYSTEM]);
        monitor->threads.items[kept++] = *thread;
    }
    monitor->threads.count = kept;
    array_sort(&interval->rows, compare_rows);
    return true;
}

static bool read_totals(const struct monitor *monitor, process_total_array *totals, struct interval *interval)
{
    struct task_stat stat;
    array_each (pid, &monitor->pids) {
        if (!process_read_stat(monitor->host, *pid, &stat))
            continue;
        if (!array_add(totals, total_of(*pid, &stat, SCOPE_OWN | (monitor->options.children ? SCOPE_REAPED : 0))))
            return false;
        interval->resident_bytes += stat.resident_pages * (uint64_t)sysconf(_SC_PAGESIZE);
        interval->processes += monitor->options.launched || stat.state != 'Z' || stat.threads > 1;
    }
    if (monitor->options.launched && process_read_stat(monitor->host, getpid(), &stat) &&
        !array_add(totals, total_of(getpid(), &stat, SCOPE_REAPED)))
        return false;
    array_sort(totals, compare_ids);
    return true;
}

/* Whatever the totals have beyond the rows was used by threads and processes that are no longer there. */
static void add_exited(const struct monitor *monitor, struct interval *interval, const double rises[TOTAL_COUNT])
{
    const double per_tick = percent_of(seconds_of(NS_PER_TICK), interval->seconds);
    const double user = fmax(0, rises[TOTAL_USER_TICKS] * per_tick - interval->user);
    const double system = fmax(0, rises[TOTAL_SYSTEM_TICKS] * per_tick - interval->system);
    const double both =
        (rises[TOTAL_USER_TICKS] + rises[TOTAL_SYSTEM_TICKS]) * per_tick - interval->user - interval->system;
    struct thread_row row = { .shard = -1, .utilization = NAN, .load = NAN, .name = "[exited]" };
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        row.columns[i] = NAN;
    for (size_t i = 0; i < 2; i++) {
        double faults = rises[TOTAL_MINOR_FAULTS + i] / interval->seconds;
        array_each (other, &interval->rows)
            faults -= or_zero(other->columns[COLUMN_MINOR_FAULTS + i]);
        row.columns[COLUMN_MINOR_FAULTS + i] = fmax(0, faults);
    }
    /* Even a child that we never saw has left its page faults. */
    const bool has_sign = monitor->threads_changed || row.columns[COLUMN_MINOR_FAULTS] * interval->seconds >= 1;
    const bool is_exact = monitor->options.launched && interval->processes == 1 && has_sign;
    if (!(both >= (is_exact ? 0.5 : LEAST_EXITED_TICKS) * per_tick))
        return;
    memcpy(row.counters, monitor->exited_counts, sizeof row.counters);
    if (monitor->tracer || monitor->counters.count)
        (void)array_add(
            &interval->remarks,
            "calls and events are counted from up to 50 ms after a thread starts, so those of brief ones are missed");
    interval->user += row.columns[COLUMN_USER] = both * user / (user + system);
    interval->system += row.columns[COLUMN_SYSTEM] = both * system / (user + system);
    interval->rows.items[interval->rows.count++] = row;
}

static void collect_files(struct monitor *monitor, struct interval *interval)
{
    const uint64_t lost =
        monitor->tracer ? file_tracer_collect(monitor->tracer, &interval->files, &interval->strings) : 0;
    if (lost)
        error_set(
            &monitor->trouble, SK_SYSTEM,
            "calls came too fast and some were lost, so the files' figures are too low; trace one thread with -t");
    if (monitor->trouble.status != SK_OK)
        (void)array_add(&interval->remarks, pool_string(&interval->strings, monitor->trouble.message));
    monitor->trouble.status = SK_OK;
}

int monitor_next(struct monitor *monitor, struct interval *interval, sk_error *error)
{
    interval_free(interval);
    scoped_array process_total_array totals = { 0 };
    if (!find_processes(monitor) || !find_new_threads(monitor))
        return fail_memory(error);
    const uint64_t end_ns = now_ns();
    interval->seconds = seconds_of(end_ns - monitor->start_ns);
    monitor->start_ns = end_ns;
    if (!read_totals(monitor, &totals, interval) || !read_rows(monitor, interval))
        return fail_memory(error);
    collect_files(monitor, interval);
    double rises[TOTAL_COUNT];
    totals_between(&monitor->totals, &totals, rises);
    if (!monitor->options.tids)
        add_exited(monitor, interval, rises);
    const process_total_array old = monitor->totals;
    monitor->totals = totals;
    totals = old;
    interval->threads_changed = monitor->threads_changed;
    monitor->threads_changed = false;
    if (!interval->processes || !interval->rows.count)
        return fail(error, SK_NOT_FOUND, "%s has exited", interval->processes ? "the thread" : "the process");
    return interval->strings.exhausted ? fail_memory(error) : 0;
}

/* Before Linux 5.14 there is no switch, and it is on unless the kernel was told otherwise at boot. */
static bool delays_are_counted(const struct host *host)
{
    uint64_t on;
    char text[4096];
    if (host_read_number(host, &on, "proc/sys/kernel/task_delayacct"))
        return on;
    uint64_t major;
    const char *release = text;
    if (host_read_into(host, text, sizeof text, "proc/sys/kernel/osrelease") <= 0 || !scan_decimal(&release, &major) ||
        major > 5)
        return false;
    return host_read_into(host, text, sizeof text, "proc/cmdline") > 0 && !strstr(text, "nodelayacct");
}

static int start(struct monitor *monitor, sk_error *error)
{
    const struct monitor_options *options = &monitor->options;
    struct task_stat stat;
    monitor->delays_counted = delays_are_counted(monitor->host);
    monitor->start_ns = now_ns() - 1;
    if (options->counters && counter_list_parse(options->counters, &monitor->counters, error) < 0)
        return -1;
    const size_t expected = options->tids                                           ? options->tids->count
                            : process_read_stat(monitor->host, options->pid, &stat) ? stat.threads
                                                                                    : 1;
    if (options->files && !(monitor->tracer = file_tracer_new(
                                monitor->host, options->children ? expected + 7 : expected, options->budget, error)))
        return -1;
    if (!array_add(&monitor->pids, options->pid))
        return fail_memory(error);
    scoped(interval_free) struct interval baseline = { 0 };
    if (monitor_next(monitor, &baseline, error) < 0)
        return -1;
    if (baseline.remarks.count)
        error_set(&monitor->trouble, SK_SYSTEM, "%s", baseline.remarks.items[0]);
    return 0;
}

struct monitor *monitor_new(const struct host *host, const struct monitor_options *options, sk_error *error)
{
    struct monitor *monitor = allocated(calloc(1, sizeof *monitor), error);
    if (!monitor)
        return NULL;
    monitor->host = host;
    monitor->options = *options;
    if (start(monitor, error) == 0)
        return monitor;
    monitor_free(monitor);
    return NULL;
}

const struct counter_list *monitor_counters(const struct monitor *monitor)
{
    return &monitor->counters;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    array_each (thread, &monitor->threads)
        untrack(monitor, thread);
    array_free(&monitor->threads);
    array_free(&monitor->pids);
    array_free(&monitor->cpu_times);
    array_free(&monitor->cpu_usage);
    array_free(&monitor->totals);
    file_tracer_free(monitor->tracer);
    free(monitor);
}

void interval_free(struct interval *interval)
{
    array_free(&interval->rows);
    array_free(&interval->files);
    array_free(&interval->remarks);
    pool_free(&interval->strings);
    *interval = (struct interval){ 0 };
}
