#include "shardprof/top_backlog.h"

#include "base/clock.h"
#include "base/scoped.h"
#include "recording/recorder.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MOST_WINDOWS 30
#define MOST_NAMES 100

static void free_segment(struct segment *segment)
{
    array_free(&segment->points);
    array_free(&segment->events);
}

void backlog_free(struct backlog *backlog)
{
    array_each (window, &backlog->windows)
        free_segment(&window->segment);
    array_free(&backlog->windows);
    array_free(&backlog->bases);
    *backlog = (struct backlog){ 0 };
}

static void drop_oldest(struct backlog *backlog)
{
    struct segment *oldest = &backlog->windows.items[0].segment;
    array_each (point, &oldest->points)
        backlog->bases.items[point->series] = *point;
    backlog->items -= oldest->points.count + oldest->events.count;
    free_segment(oldest);
    array_remove(&backlog->windows, 0, 1);
}

/* A stall that is still going on is in the next window again, with its start. */
static bool append_items(struct segment *to, const struct segment *from, bool with_ongoing)
{
    if (!array_reserve(&to->points, from->points.count) || !array_reserve(&to->events, from->events.count))
        return false;
    array_each (point, &from->points)
        to->points.items[to->points.count++] = *point;
    array_each (event, &from->events)
        if (with_ongoing || !event->ongoing)
            to->events.items[to->events.count++] = *event;
    to->end_ns = from->end_ns;
    return true;
}

static bool add_window(struct backlog *backlog, const struct trace *trace)
{
    const struct segment *segment = array_last(&trace->segments);
    while (backlog->bases.count < trace->series.list.count)
        if (!array_add(&backlog->bases, trace->series.list.items[backlog->bases.count].base))
            return false;
    backlog->trace = trace;
    backlog->thread_count = trace->threads.count;
    backlog->items += segment->points.count + segment->events.count;
    return array_add(&backlog->windows,
                     (struct backlog_window){ .segment.start_ns = segment->start_ns, .origin = trace->origin }) &&
           append_items(&array_last(&backlog->windows)->segment, segment, true);
}

void backlog_add(struct backlog *backlog, const struct trace *trace)
{
    if (backlog->trace != trace ||
        array_last(&backlog->windows)->segment.end_ns != array_last(&trace->segments)->start_ns)
        backlog_free(backlog);
    if (!add_window(backlog, trace))
        backlog_free(backlog);
    while (backlog->windows.count > MOST_WINDOWS ||
           (backlog->windows.count > 1 && backlog->items > trace->retention.most_items))
        drop_oldest(backlog);
}

double backlog_seconds(const struct backlog *backlog)
{
    return backlog->windows.count
               ? seconds_of(array_last(&backlog->windows)->segment.end_ns - backlog->windows.items[0].segment.start_ns)
               : 0;
}

/* Makes an empty file. A recorder replaces whatever has its name, so the name must be ours first. */
static int claim_name(const struct backlog *backlog, struct text *name, sk_error *error)
{
    const time_t started = (time_t)(backlog->windows.items[0].origin.started_unix_ms / 1000);
    char stamp[32] = "";
    struct tm local;
    if (localtime_r(&started, &local))
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local);
    for (uint32_t attempt = 1; attempt <= MOST_NAMES; attempt++) {
        text_cut(name, 0);
        text_add(name, "top-%s", stamp);
        if (attempt > 1)
            text_add(name, "-%u", attempt);
        text_add(name, ".shardprof");
        if (name->exhausted)
            return fail_memory(error);
        scoped_fd const int fd = open(text_string(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd >= 0)
            return 0;
        if (errno != EEXIST)
            break;
    }
    return fail_errno(error, "cannot write %s; run top in another folder", text_string(name));
}

/* From a trace that shares the live one's tables, as far as the last window knew them. */
static int record(const struct backlog *backlog, const sk_report *report, const char *path, sk_error *error)
{
    scoped(free_segment) struct segment whole = { .start_ns = backlog->windows.items[0].segment.start_ns };
    scoped_free struct series *series = allocated(calloc(backlog->bases.count + 1, sizeof *series), error);
    if (!series)
        return -1;
    for (size_t i = 0; i < backlog->bases.count; i++) {
        series[i] = backlog->trace->series.list.items[i];
        series[i].base = backlog->bases.items[i];
    }
    array_each (window, &backlog->windows)
        if (!append_items(&whole, &window->segment, window == array_last(&backlog->windows)))
            return fail_memory(error);
    struct trace trace = *backlog->trace;
    trace.origin = backlog->windows.items[0].origin;
    trace.own_cost = (struct own_cost){ .cpu_seconds = NAN, .largest_shard_percent = NAN };
    trace.remarks = report->window->remarks;
    trace.threads.count = backlog->thread_count;
    trace.series.list.items = series;
    trace.series.list.count = backlog->bases.count;
    trace.segments.items = &whole;
    trace.segments.count = 1;
    scoped(recorder_close_scoped) struct recorder *recorder =
        recorder_open(path, "shardprof top", &report->options, error);
    return recorder ? recorder_write(recorder, &trace, report->runtime, true, error) : -1;
}

int backlog_save(const struct backlog *backlog, const sk_report *report, struct text *name, sk_error *error)
{
    if (!report || !backlog->windows.count)
        return fail(error, SK_NOT_FOUND, "nothing is measured yet; try again in a second");
    if (claim_name(backlog, name, error) < 0)
        return -1;
    if (record(backlog, report, text_string(name), error) == 0)
        return 0;
    unlink(text_string(name));
    return -1;
}
