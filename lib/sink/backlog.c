#include "sink/backlog.h"

#include "base/clock.h"
#include "base/clock_time.h"
#include "base/number.h"
#include "recording/digest.h"
#include "recording/excerpt.h"
#include "trace/append.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SAVED_NS (30 * NS_PER_SECOND)
#define MOST_NAMES 100

void backlog_free(struct backlog *backlog)
{
    trace_free(take(backlog->older));
    trace_free(take(backlog->newer));
}

static bool is_continued_by(const struct trace *older, const struct trace *trace)
{
    const incident_array none = { 0 };
    return older && older->frequency_hz == trace->frequency_hz &&
           digest_of(older, &none).instance == digest_of(trace, &none).instance &&
           llabs(trace_unix_ms(older, trace_end_ns(trace)) - trace_unix_ms(trace, trace_end_ns(trace))) < 100;
}

/* Only the latest remarks hold. */
static bool append(struct trace *trace, const struct trace *next, uint64_t from_ns)
{
    trace->frequency_hz = next->frequency_hz;
    trace->remarks.count = 0;
    array_each (remark, &next->remarks)
        trace_remark(trace, "%s", *remark);
    return trace_append(trace, next, from_ns, UINT64_MAX);
}

void backlog_add(struct backlog *backlog, const struct trace *window)
{
    if (!is_continued_by(backlog->newer, window) || trace_length_ns(backlog->newer) >= SAVED_NS ||
        trace_item_bytes(backlog->newer) + trace_table_bytes(backlog->newer) >
            window->retention.most_items * sizeof(struct event)) {
        trace_free(backlog->older);
        *backlog = (struct backlog){ backlog->newer, trace_new(NULL) };
    }
    if (!backlog->newer || !append(backlog->newer, window, 0))
        backlog_free(backlog);
}

struct trace *backlog_join(const struct trace *older, const struct trace *newer, uint64_t from_ns, sk_error *error)
{
    scoped(trace_free_scoped) struct trace *trace = trace_new(error);
    const bool whole =
        trace && (!is_continued_by(older, newer) || append(trace, older, from_ns)) && append(trace, newer, from_ns);
    return allocated(whole ? take(trace) : NULL, error);
}

int backlog_record(const char *path, const struct recording_head *head, const struct trace *trace,
                   const struct runtime *runtime, sk_error *error)
{
    scoped(window_free_scoped) struct window *whole = window_open(trace, &(struct window_options){ 0 }, error);
    return whole ? record_excerpt(path, head, whole, runtime, error) : -1;
}

/* Makes an empty file. A recorder replaces whatever has its name, so the name must be ours first. */
static int claim_name(const struct trace *trace, struct text *name, sk_error *error)
{
    for (uint32_t attempt = 1; attempt <= MOST_NAMES; attempt++) {
        text_cut(name, 0);
        text_add_time(name, "top-%Y%m%d-%H%M%S", (int64_t)trace->origin.started_unix_ms);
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

double backlog_save(const struct backlog *backlog, const sk_report *report, struct text *name, sk_error *error)
{
    if (!report || !backlog->newer)
        return fail(error, SK_NOT_FOUND, "nothing is measured yet; try again in a second");
    /* Whole windows are taken, and each is about a second long. */
    const uint64_t from_ns = less_or_zero(trace_end_ns(backlog->newer), SAVED_NS - NS_PER_SECOND / 2);
    scoped(trace_free_scoped) struct trace *trace = backlog_join(backlog->older, backlog->newer, from_ns, error);
    const struct recording_head head = { .made_by = "shardprof top", .options = &report->options };
    if (!trace || claim_name(trace, name, error) < 0)
        return -1;
    if (backlog_record(text_string(name), &head, trace, report->runtime, error) == 0)
        return seconds_of(trace_length_ns(trace));
    unlink(text_string(name));
    return -1;
}
