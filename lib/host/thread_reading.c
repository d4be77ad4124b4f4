#include "host/thread_reading.h"

#include "base/number.h"

/* Lines of the "sched" file are a name, blanks, a colon and a number. */
static double sched_field(const char *text, const char *key)
{
    const char *field = field_find(text, key);
    uint64_t value;
    return field && *field++ == ':' && scan_decimal(&field, &value) ? (double)value : (double)NAN;
}

static double status_field(const char *text, const char *key)
{
    uint64_t value;
    return text && field_number(text, key, &value) ? (double)value : (double)NAN;
}

static void read_switches(const struct host *host, int32_t pid, int32_t tid, struct thread_reading *reading)
{
    char text[4096];
    host_read_into(host, text, sizeof text, "proc/%d/task/%d/sched", pid, tid);
    reading->migrations = sched_field(text, "se.nr_migrations");
    reading->voluntary = sched_field(text, "nr_voluntary_switches");
    reading->involuntary = sched_field(text, "nr_involuntary_switches");
    if (!isnan(reading->voluntary))
        return;
    scoped_free char *status = host_read(host, NULL, "proc/%d/task/%d/status", pid, tid);
    reading->voluntary = status_field(status, "voluntary_ctxt_switches:");
    reading->involuntary = status_field(status, "nonvoluntary_ctxt_switches:");
}

bool thread_read(const struct host *host, int32_t pid, int32_t tid, enum thread_detail detail,
                 struct thread_reading *reading)
{
    *reading = (struct thread_reading){ .voluntary = NAN, .involuntary = NAN, .migrations = NAN };
    /* On a tickless CPU, run time is booked only once a second. Reading "stat" makes the kernel book it now. */
    if (!task_read_stat(host, pid, tid, &reading->stat) ||
        (detail >= WITH_SCHEDSTAT && !task_read_schedstat(host, pid, tid, &reading->schedstat)))
        return false;
    if (detail >= WITH_SWITCHES)
        read_switches(host, pid, tid, reading);
    return true;
}

/* Before Linux 5.14 there is no switch, and it is on unless the kernel was told otherwise at boot. */
bool delays_are_counted(const struct host *host)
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
