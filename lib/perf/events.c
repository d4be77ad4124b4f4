#include "perf/events.h"

#include "base/array.h"
#include "base/descriptors.h"
#include "base/number.h"
#include "base/scoped.h"
#include "base/text.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

static const struct {
    const char *name;
    uint32_t type;
    uint64_t config;
    uint64_t period; /* primes, to stay out of step with loops */
} events[] = {
    { "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 5000011 },
    { "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 5000011 },
    { "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 100003 },
    { "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 10007 },
    { "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1000003 },
    { "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 10007 },
    { "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 2004008 },
    { "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, 2004008 },
    { "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 53 },
    { "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 53 },
    { "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
    { "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 11 },
    { "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1 },
    { "syscalls", PERF_TYPE_TRACEPOINT, 0, 211 },
};

int event_by_name(const char *name, struct perf_event_attr *attributes, sk_error *error)
{
    scoped_text struct text known = { 0 };
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        text_join(&known, ", ", "%s", events[i].name);
        if (!equal(events[i].name, name))
            continue;
        if (events[i].type == PERF_TYPE_TRACEPOINT)
            return event_by_tracepoint("raw_syscalls/sys_enter", attributes, error);
        attributes->size = sizeof *attributes;
        attributes->type = events[i].type;
        attributes->config = events[i].config;
        return 0;
    }
    return fail(error, SK_BAD_INPUT, "'%s' is not an event; use one of %s", name, text_string(&known));
}

/* Where tracefs is not mounted, from Linux 5.2 we can have a mount that is attached nowhere and ends with its
 * descriptor. */
static int open_tracefs(void)
{
    static const char *const mounts[] = { "/sys/kernel/tracing/events/..", "/sys/kernel/debug/tracing/events/.." };
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        const int fd = open(mounts[i], O_PATH | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    scoped_fd const int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

int event_by_tracepoint(const char *tracepoint, struct perf_event_attr *attributes, sk_error *error)
{
    char text[128];
    snprintf(text, sizeof text, "events/%s/id", tracepoint);
    scoped_fd const int tracefs = open_tracefs();
    scoped_fd const int fd = tracefs < 0 ? -1 : openat(tracefs, text, O_RDONLY | O_CLOEXEC);
    memset(text, 0, sizeof text);
    uint64_t id;
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0 || !parse_decimal(trim(text), &id))
        return fail(error, SK_DENIED,
                    "system calls cannot be traced; run as root, with tracefs mounted on /sys/kernel/tracing");
    attributes->size = sizeof *attributes;
    attributes->type = PERF_TYPE_TRACEPOINT;
    attributes->config = id;
    return 0;
}

int event_open(struct perf_event_attr *attributes, int32_t tid, int32_t cpu)
{
    return descriptor_hold((int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

const char *event_name(const struct perf_event_attr *attributes)
{
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i].type == attributes->type && events[i].config == (uint32_t)attributes->config &&
            events[i].type != PERF_TYPE_TRACEPOINT)
            return events[i].name;
    return NULL;
}

uint64_t event_default_period(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (equal(events[i].name, name))
            return events[i].period;
    return 0;
}

double counter_rise(const struct counter_reading *before, const struct counter_reading *after)
{
    const double enabled = rise(before->enabled_ns, after->enabled_ns);
    const double running = rise(before->running_ns, after->running_ns);
    /* A thread's events are enabled only while it runs. */
    if (enabled == 0)
        return 0;
    return running > 0 ? rise(before->value, after->value) * enabled / running : (double)NAN;
}
