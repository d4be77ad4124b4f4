#include "driver/spare_cpus.h"

#include "base/clock.h"
#include "base/number.h"

/* On fewer, our work would fall too heavily on each. */
#define LEAST_BORROWED_CPUS 4

static bool is_row(const struct observed_thread *thread)
{
    return thread->role != ROLE_HELPER;
}

void keep_off_shards(struct pacer *pacer, const struct observation *observation)
{
    hwloc_const_bitmap_t allowed = pacer_allowed(pacer);
    scoped_cpus hwloc_bitmap_t unused = hwloc_bitmap_dup(allowed);
    scoped_cpus hwloc_bitmap_t unpinned = hwloc_bitmap_dup(allowed);
    scoped_cpus hwloc_bitmap_t unprofiled = hwloc_bitmap_dup(allowed);
    if (!unused || !unpinned || !unprofiled)
        return;
    int roaming = 0;
    array_each (thread, &observation->threads) {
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
                    roaming < hwloc_bitmap_weight(unpinned) && !observation->whole_tree ? TENANCY_OWN : TENANCY_SHARED);
    else
        pacer_place(pacer, hwloc_bitmap_weight(unprofiled) >= LEAST_BORROWED_CPUS ? unprofiled : allowed,
                    TENANCY_BORROWED);
}

static uint64_t waited_since_start_ns(const struct host *host, const struct observed_thread *thread)
{
    struct task_schedstat now;
    return task_read_schedstat(host, thread->pid, thread->tid, &now)
               ? less_or_zero(now.wait_ns, thread->before.wait_ns)
               : less_or_zero(thread->after.wait_ns, thread->before.wait_ns);
}

void take_own_cost(struct pacer *pacer, const struct budget *budget, const struct host *host,
                   const struct pacer_usage *at_start, struct observation *observation)
{
    scoped_cpus hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    bool roams = false;
    uint64_t waited_ns = 0;
    if (!cpus)
        return;
    array_each (thread, &observation->threads)
        if (is_row(thread)) {
            hwloc_bitmap_or(cpus, cpus, thread->cpus);
            waited_ns = most_of(waited_ns, waited_since_start_ns(host, thread));
            roams |= cpus_only(thread->cpus) < 0 && hwloc_bitmap_intersects(thread->cpus, pacer_allowed(pacer));
        }
    const struct pacer_usage usage = pacer_usage(pacer, cpus);
    pacer_restart_usage(pacer);
    /* A thread that is not pinned may have met us on every CPU. But none lost more than it waited. */
    uint64_t lost_ns = roams ? usage.cpu_ns : usage.most_ns;
    if (at_start && !observation->whole_tree)
        lost_ns = least_of(lost_ns, waited_ns + at_start->most_ns);
    observation->own_cost = (struct own_cost){
        .cpu_seconds = seconds_of(usage.cpu_ns),
        .peak_rss_bytes = budget_peak_rss_bytes(budget),
        .largest_shard_percent = percent_of((double)lost_ns, (double)usage.wall_ns),
    };
}
