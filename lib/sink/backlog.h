/* The recent past of a live target, which its session is about to forget, kept so that it can be saved. */
#pragma once

#include "recording/recorder.h"
#include "rules/report.h"

/* A zeroed one is empty. */
struct backlog {
    struct trace *older, *newer; /* or NULL */
};

void backlog_free(struct backlog *backlog);

/* Copies a window of a sliding session. When memory is exhausted, it starts afresh. */
void backlog_add(struct backlog *backlog, const struct trace *window);

/* One trace of `newer` from that moment of the monotonic clock on. It begins in `older`, which may be NULL, if that is
 * of the same shards, rate and clock. */
struct trace *backlog_join(const struct trace *older, const struct trace *newer, uint64_t from_ns, sk_error *error);
/* Records all of such a trace. */
int backlog_record(const char *path, const struct recording_head *head, const struct trace *trace,
                   const struct runtime *runtime, sk_error *error);

/* Writes the last 30 s as a new file in the current folder, and gives its name. `report` is of the last window.
 * Returns how many seconds it has, or -1. */
double backlog_save(const struct backlog *backlog, const sk_report *report, struct text *name, sk_error *error);
