#include "host/activity.h"

#include "base/clock.h"
#include "base/number.h"
#include "host/thread_reading.h"

#define EARLIER "earlier/"
#define WINDOW_FILE "shardkit/window_ns"

struct task_moment {
    int32_t tid, pid;
    struct thread_reading reading;
};

struct moment {
    ARRAY(struct task_moment) tasks;
    cpu_times_array cpus;
    struct interrupt_table interrupts;
};

static void moment_free(struct moment *moment)
{
    array_free(&moment->tasks);
    array_free(&moment->cpus);
    interrupts_free(&moment->interrupts);
}

static bool read_moment(const struct host *host, const id_array *timed_tids, struct moment *moment)
{
    scoped_array id_array pids = { 0 };
    scoped_array id_array tids = { 0 };
    cpu_times_read(host, &moment->cpus);
    interrupts_read(host, &moment->interrupts);
    if (timed_tids)
        host_list(host, &pids, "proc");
    array_each (pid, &pids) {
        if (!timed_tids || (host->live && *pid == getpid()) || host_list(host, &tids, "proc/%d/task", *pid) < 0)
            continue;
        array_each (tid, &tids) {
            struct task_moment task = { .tid = *tid, .pid = *pid };
            /* A saved tree may have no schedstat. */
            const bool read =
                (array_find_id(timed_tids, *tid) && thread_read(host, *pid, *tid, WITH_SCHEDSTAT, &task.reading)) ||
                thread_read(host, *pid, *tid, WITH_STAT, &task.reading);
            if (read && !array_add(&moment->tasks, task))
                return false;
        }
    }
    array_sort(&moment->tasks, compare_ids);
    return true;
}

static bool compare_tasks(const struct moment *before, const struct moment *after, struct activity *activity)
{
    array_each (late, &after->tasks) {
        const struct task_moment *early = array_find_id(&before->tasks, late->tid);
        if (early && early->reading.stat.start_ticks != late->reading.stat.start_ticks)
            early = NULL;
        const double ticks = rise(early ? early->reading.stat.user_ticks + early->reading.stat.system_ticks : 0,
                                  late->reading.stat.user_ticks + late->reading.stat.system_ticks);
        struct active_task task = {
            .tid = late->tid,
            .pid = late->pid,
            .first_cpu = early ? early->reading.stat.cpu : late->reading.stat.cpu,
            .cpu = late->reading.stat.cpu,
            .waiting = early && early->reading.schedstat.timeslices
                           ? percent_of(rise(early->reading.schedstat.wait_ns, late->reading.schedstat.wait_ns),
                                        activity->seconds * 1e9)
                           : (double)NAN,
            .kernel_thread = late->reading.stat.kernel_thread,
            .runnable = early && early->reading.stat.state == 'R' && late->reading.stat.state == 'R',
            .percent = clamp(or_zero(percent_of(ticks * seconds_of(NS_PER_TICK), activity->seconds)), 0, 100)
        };
        memcpy(task.name, late->reading.stat.name, sizeof task.name);
        if ((task.percent > 0 || task.runnable || task.waiting > 0) && !array_add(&activity->tasks, task))
            return false;
    }
    return true;
}

static void rates_since_boot(const struct host *host, const struct interrupt_table *now, struct activity *activity)
{
    char text[64];
    const char *cursor = text;
    uint64_t seconds;
    const struct interrupt_table boot = { .cpus = now->cpus, .valid = now->valid };
    if (host_read_into(host, text, sizeof text, "proc/uptime") > 0 && scan_decimal(&cursor, &seconds))
        activity->has_interrupts = interrupts_between(&boot, now, (double)seconds, &activity->interrupts);
}

int activity_measure(const struct host *host, double seconds, const id_array *timed_tids, struct activity *activity,
                     sk_error *error)
{
    scoped(moment_free) struct moment before = { 0 };
    scoped(moment_free) struct moment after = { 0 };
    struct host earlier = *host;
    earlier.prefix = EARLIER;
    uint64_t window_ns = 0;
    const uint64_t start_ns = now_ns();
    if (!read_moment(&earlier, timed_tids, &before))
        return fail_memory(error);
    if (host->live) {
        sleep_until(start_ns + ns_of(seconds));
        window_ns = now_ns() - start_ns;
        host_keep(host, WINDOW_FILE, "%llu\n", (unsigned long long)window_ns);
    } else {
        host_read_number(host, &window_ns, WINDOW_FILE);
    }
    activity->seconds = seconds_of(window_ns);
    if (!read_moment(host, window_ns ? timed_tids : NULL, &after) || !compare_tasks(&before, &after, activity))
        return fail_memory(error);
    if (!window_ns) {
        rates_since_boot(host, &after.interrupts, activity);
        return 0;
    }
    activity->has_interrupts =
        interrupts_between(&before.interrupts, &after.interrupts, activity->seconds, &activity->interrupts);
    return cpu_usage_between(&before.cpus, &after.cpus, activity->seconds, &activity->cpus) ? 0 : fail_memory(error);
}
