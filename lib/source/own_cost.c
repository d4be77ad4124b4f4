/* Where our own threads disturb the target least, and what they cost it. */
#include "source/own_cost.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/number.h"

/* On fewer, our work would fall too heavily on each. */
#define LEAST_BORROWED_CPUS 4
/* The samples have the first claim on these. */
#define DESCRIPTORS_PER_THREAD 6
/* From the window's end, the longest that our work is spread out. */
#define BRISK_NS (1 * NS_PER_SECOND)
#define STRICT_NS (25 * NS_PER_SECOND)
/* A large program finds its caches cold after each of our slices. docs/performance.md has the measurement. */
#define LARGE_SLICE_WEIGHT 1.3

static bool is_row(const struct trace_thread *thread)
{
    return thread->role != ROLE_HELPER;
}

/* Places the pacer on the CPUs that the target does not need; without any, on those that it can best spare. */
static void keep_off_shards(struct pacer *pacer, const struct trace *trace)
{
    hwloc_const_bitmap_t allowed = pacer->allowed;
    scoped_cpus hwloc_bitmap_t unused = hwloc_bitmap_dup(allowed);
    scoped_cpus hwloc_bitmap_t unpinned = hwloc_bitmap_dup(allowed);
    scoped_cpus hwloc_bitmap_t unprofiled = hwloc_bitmap_dup(allowed);
    if (!unused || !unpinned || !unprofiled)
        return;
    int roaming = 0;
    array_each (thread, &trace->threads) {
        if (!is_row(thread))
            continue;
        hwloc_bitmap_andnot(unused, unused, thread->cpus);
        if (cpus_only(thread->cpus) >= 0)
            hwloc_bitmap_andnot(unpinned, unpinned, thread->cpus);
        if (thread->profiled)
            hwloc_bitmap_andnot(unprofiled, unprofiled, thread->cpus);
        roaming += cpus_only(thread->cpus) < 0;
    }
    if (!hwloc_bitmap_iszero(unused))
        pacer_place(pacer, unused, TENANCY_OWN);
    else if (!hwloc_bitmap_iszero(unpinned))
        /* What we launch has yet to start its threads. */
        pacer_place(pacer, unpinned,
                    roaming < hwloc_bitmap_weight(unpinned) && !trace->whole_tree ? TENANCY_OWN : TENANCY_SHARED);
    else
        pacer_place(pacer, hwloc_bitmap_weight(unprofiled) >= LEAST_BORROWED_CPUS ? unprofiled : allowed,
                    TENANCY_BORROWED);
}

static double waited_ns_of(const struct run *run, const struct trace_thread *thread)
{
    struct task_schedstat now;
    return task_read_schedstat(run->target->host, thread->pid, thread->tid, &now)
               ? (double)now.wait_ns
               : trace_latest(run->trace, THREAD_WAIT, trace_thread_id(run->trace, thread));
}

static void start_meter(struct run *run, bool has_readings)
{
    struct pacer *pacer = run->plan->extras.pacer;
    run->unmetered_ns = pacer_usage(pacer, pacer->allowed).most_ns;
    array_each (thread, &run->trace->threads) {
        thread->imposed_ns = 0;
        if (is_row(thread))
            thread->first_wait_ns =
                or_zero(has_readings ? trace_latest(run->trace, THREAD_WAIT, trace_thread_id(run->trace, thread))
                                     : waited_ns_of(run, thread));
    }
}

static bool is_strict(const struct run *run)
{
    return run->plan->settings.own_cost.pace == PACE_STRICT && run->plan->extras.pacer->tenancy == TENANCY_BORROWED;
}

static double slice_weight(const struct run *run)
{
    return target_is_large(run->target) ? LARGE_SLICE_WEIGHT : 1;
}

static void watch_shards(const struct run *run)
{
    const struct trace *trace = run->trace;
    if (!descriptors_fit((unsigned)trace->threads.count * DESCRIPTORS_PER_THREAD))
        return;
    array_each (thread, &trace->threads) {
        const int cpu = cpus_only(thread->cpus);
        if (is_row(thread) && cpu >= 0 &&
            !array_find(other, &trace->threads, other != thread && is_row(other) && cpus_has(other->cpus, cpu)))
            pacer_watch_shard(run->plan->extras.pacer, cpu,
                              descriptor_hold(host_open_file(run->target->host, "proc/%d/task/%d/schedstat",
                                                             thread->pid, thread->tid)),
                              slice_weight(run));
    }
}

static int open_own_cpus(void *state, struct run *run)
{
    static const char *const tenancies[] = { [TENANCY_OWN] = "where no shard is",
                                             [TENANCY_BORROWED] = "beside the shards, in short slices",
                                             [TENANCY_SHARED] = "where the target may run too" };
    struct pacer *pacer = run->plan->extras.pacer;
    scoped_text struct text list = { 0 };
    (void)state;
    keep_off_shards(pacer, run->trace);
    start_meter(run, false);
    if (is_strict(run))
        watch_shards(run);
    run_log(run, "we run on CPU %s, %s", cpus_format(&list, pacer->cpus, CPUS_KERNEL), tenancies[pacer->tenancy]);
    return SOURCE_UNUSED;
}

const struct source own_cpus_source = { .name = "own CPUs", .open = open_own_cpus };

void own_cost_spread_rest(const struct run *run)
{
    const struct plan_extras *extras = &run->plan->extras;
    if (run->trace->cut_short)
        return;
    array_each (thread, &run->trace->threads)
        if (is_row(thread))
            pacer_set_imposed(extras->pacer, cpus_only(thread->cpus), thread->imposed_ns);
    pacer_stretch(extras->pacer, now_ns() + (is_strict(run) ? STRICT_NS : BRISK_NS));
    if (!is_strict(run))
        return;
    run_log(run, "the rest of our work is spread out, to stay within 2%% of each shard");
    if (extras->on_slowing)
        extras->on_slowing();
}

void own_cost_add_earlier(struct trace *trace, const struct trace *earlier)
{
    array_each (thread, &trace->threads) {
        const struct trace_thread *same = trace_find_thread(earlier, thread->tid);
        thread->imposed_ns += same ? same->imposed_ns : 0;
    }
}

static uint64_t lost_ns_of(const struct run *run, const struct trace_thread *thread)
{
    const struct plan_extras *extras = &run->plan->extras;
    const struct pacer_usage usage = pacer_usage(extras->pacer, thread->cpus);
    /* A thread that is not pinned may have met us on every CPU. But none lost more than it waited. */
    const bool roams = cpus_only(thread->cpus) < 0 && hwloc_bitmap_intersects(thread->cpus, extras->pacer->allowed);
    const uint64_t lost_ns = roams ? usage.cpu_ns : usage.most_ns;
    if (extras->is_paused || run->trace->whole_tree)
        return lost_ns;
    return least_of(lost_ns, (uint64_t)fmax(0, waited_ns_of(run, thread) - thread->first_wait_ns) + run->unmetered_ns);
}

void own_cost_take(const struct run *run)
{
    const struct plan_extras *extras = &run->plan->extras;
    uint64_t lost_ns = 0;
    uint64_t imposed_ns = 0;
    array_each (thread, &run->trace->threads) {
        if (!is_row(thread))
            continue;
        const uint64_t own_ns = (uint64_t)((double)lost_ns_of(run, thread) * slice_weight(run));
        if (own_ns + thread->imposed_ns > lost_ns + imposed_ns) {
            lost_ns = own_ns;
            imposed_ns = thread->imposed_ns;
        }
    }
    const struct pacer_usage usage = pacer_usage(extras->pacer, extras->pacer->allowed);
    run_log(run, "in %.1f s, a shard lost at most %.0f ms to our threads, and %.0f ms to interrupts, hooks and scrapes",
            seconds_of(usage.wall_ns), seconds_of(lost_ns) * 1000, seconds_of(imposed_ns) * 1000);
    run->trace->own_cost = (struct own_cost){
        .cpu_seconds = seconds_of(usage.cpu_ns),
        .seconds = seconds_of(usage.wall_ns),
        .peak_rss_bytes = budget_peak_rss_bytes(extras->budget),
        .largest_shard_percent = percent_of((double)(lost_ns + imposed_ns), (double)usage.wall_ns),
    };
}

static int poll_meter(void *state, struct run *run, enum moment moment)
{
    (void)state;
    if (is_boundary(run, moment))
        trace_add_point(run->trace, OWN_CPU, 0, NULL, run->moment_ns, (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    const enum cost_span span = run->plan->settings.own_cost.span;
    if (span == COST_OF_NOTHING || span == COST_OF_RUN)
        return 0;
    if (moment == MOMENT_REPORT)
        own_cost_take(run);
    const bool restarts = moment == MOMENT_REPORT && span == COST_OF_WINDOW;
    if (restarts)
        pacer_restart_usage(run->plan->extras.pacer);
    if (restarts || moment == MOMENT_CHUNK)
        start_meter(run, true);
    return 0;
}

const struct source own_cost_source = { .name = "own cost", .poll = poll_meter };
