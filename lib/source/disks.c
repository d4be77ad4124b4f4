/* The kernel's account of the disks, to check the application's against. */
#include "source/source.h"

#include "host/disks.h"

static const char *const directions[] = { [DISK_READ] = "read", [DISK_WRITE] = "write" };

static bool has_io(const struct trace *trace)
{
    return array_find(series, &trace->series.list, series_is(series, IO_OPERATIONS));
}

static int poll_disks(void *state, struct run *run, enum moment moment)
{
    (void)state;
    struct trace *trace = run->trace;
    scoped(disks_free) struct disks disks = { 0 };
    /* Until the first scrape, we cannot know whether they will be needed. */
    if (run->gone || (moment == MOMENT_START ? !runtime_has_metric(run->rules, IO_OPERATIONS->name)
                                             : moment != MOMENT_END || !has_io(trace)))
        return 0;
    disks_read_counters(run->target->host, &disks);
    if (moment == MOMENT_END)
        disks_read_settings(run->target->host, run->target->pid, &disks);
    array_each (disk, &disks.devices)
        for (size_t i = 0; i < DISK_DIRECTIONS; i++) {
            const struct labels labels = { { { "device", disk->name }, { "direction", directions[i] } } };
            trace_add_point(trace, DISK_OPERATIONS, 0, &labels, run->moment_ns, (double)disk->operations[i]);
            trace_add_point(trace, DISK_BYTES, 0, &labels, run->moment_ns, (double)disk->bytes[i]);
            trace_add_point(trace, DISK_TIME, 0, &labels, run->moment_ns, (double)disk->time_ms[i]);
        }
    array_each (mount, &disks.mounts) {
        const struct labels labels = { { { "device", mount->device }, { "mountpoint", mount->path } } };
        trace_add_point(trace, DISK_MOUNT, 0, &labels, run->moment_ns, 1);
    }
    array_each (limit, &disks.limits) {
        const struct labels labels = {
            { { "device", limit->device }, { "direction", directions[limit->direction] }, { "cgroup", limit->cgroup } }
        };
        trace_add_point(trace, limit->of_bytes ? CGROUP_BYTES_LIMIT : CGROUP_IOPS_LIMIT, 0, &labels, run->moment_ns,
                        (double)limit->value);
    }
    return 0;
}

const struct source disks_source = { .name = "disks", .poll = poll_disks };
