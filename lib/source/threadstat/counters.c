#include "source/threadstat/counters.h"

#include "base/number.h"
#include "base/scoped.h"
#include "base/text.h"

int counter_list_parse(const char *names, struct counter_list *list, sk_error *error)
{
    *list = (struct counter_list){ 0 };
    scoped_free char *copy = allocated(strdup(names), error);
    if (!copy)
        return -1;
    for (char *rest = copy; rest; list->count++) {
        const char *name = trim(strsep(&rest, ","));
        sk_error cause;
        if (list->count == COUNTER_LIMIT)
            return fail(error, SK_BAD_INPUT, "there are over %d counters; name fewer", COUNTER_LIMIT);
        if (event_by_name(name, &list->events[list->count], &cause) < 0 && cause.status == SK_BAD_INPUT)
            return fail(error, cause.status, "%s", cause.message);
        snprintf(list->names[list->count], sizeof list->names[0], "%s", name);
    }
    return 0;
}

int counters_open(const struct counter_list *list, int32_t tid, struct thread_counter *counters)
{
    int failure = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct perf_event_attr event = list->events[i];
        event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        errno = EACCES;
        /* A count of user mode alone would pass for the whole, so without privileges there is none. */
        counters[i] = (struct thread_counter){ .fd = event.size ? event_open(&event, tid, -1) : -1 };
        if (counters[i].fd < 0 && (errno == EACCES || errno == EPERM || errno == EMFILE))
            failure = errno;
    }
    return failure;
}

void counters_close(const struct counter_list *list, struct thread_counter *counters)
{
    for (size_t i = 0; counters && i < list->count; i++)
        release_fd(&counters[i].fd);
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

void counters_read(const struct counter_list *list, struct thread_counter *counters, double *rises)
{
    for (size_t i = 0; i < list->count; i++) {
        struct counter_reading now;
        rises[i] = NAN;
        if (!counters || counters[i].fd < 0 || read(counters[i].fd, &now, sizeof now) != sizeof now)
            continue;
        rises[i] = counter_rise(&counters[i].last, &now);
        counters[i].last = now;
    }
}
