/* What the kernel withholds from the target: CPU time by its quotas, and memory that is swapped out. */
#include "source/source.h"

#include "base/number.h"
#include "host/cgroup.h"

static void read_swap(const struct run *run)
{
    scoped_free char *status = host_read(run->target->host, NULL, "proc/%d/status", run->target->pid);
    uint64_t swapped_kib;
    if (status && field_number(status, "VmSwap:", &swapped_kib))
        trace_add_point(run->trace, PROCESS_SWAPPED, 0, NULL, run->moment_ns, (double)swapped_kib * 1024);
}

static int poll_cgroup(void *state, struct run *run, enum moment moment)
{
    (void)state;
    const sk_target *target = run->target;
    struct trace *trace = run->trace;
    const bool is_quick = moment == MOMENT_READING;
    scoped_array quota_array quotas = { 0 };
    if (!is_reading(moment) || run->gone || (is_quick && !(trace_latest(trace, PROCESS_QUOTAS, 0) > 0)))
        return 0;
    if (moment == MOMENT_END)
        read_swap(run);
    const bool is_known = cgroup_read_quotas(target->host, target->pid, &quotas);
    if (moment == MOMENT_START && !run->restarts)
        run_log(run, "%s",
                !is_known      ? "the target's cgroup cannot be read from here, so throttling is n/a"
                : quotas.count ? "a CPU quota applies"
                               : "no CPU quota applies");
    if (!is_known)
        return 0;
    trace_add_point(trace, PROCESS_QUOTAS, 0, NULL, run->moment_ns, (double)quotas.count);
    array_each (quota, &quotas) {
        const struct labels labels = { { { "cgroup", cgroup_name(&quota->cgroup) } } };
        trace_add_point(trace, CGROUP_THROTTLED, 0, &labels, run->moment_ns, (double)quota->throttled_ns);
        trace_add_point(trace, CGROUP_QUOTA, 0, &labels, run->moment_ns, quota->cpus);
    }
    if (quotas.count && !is_quick)
        trace_add_point(trace, PROCESS_PEERS_WAIT, 0, NULL, run->moment_ns,
                        (double)cgroup_others_wait_ns(target->host, target->pid));
    return 0;
}

const struct source cgroup_source = { .name = "cgroup", .poll = poll_cgroup };
