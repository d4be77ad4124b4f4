/* The latest windows of one trace, which a sliding session forgets, kept so that they can be saved as a recording. */
#pragma once

#include "base/text.h"
#include "rules/report.h"

struct backlog_window {
    struct segment segment;
    struct origin origin;
};

/* A zeroed one is empty. */
struct backlog {
    const struct trace *trace;
    ARRAY(struct backlog_window) windows;
    ARRAY(struct point) bases; /* by series: its last point before the first window */
    size_t thread_count;       /* at the last window */
    size_t items;              /* points and events */
};

/* Copies the trace's segment. It starts afresh unless that follows the last one, and when memory is exhausted. */
void backlog_add(struct backlog *backlog, const struct trace *trace);
void backlog_free(struct backlog *backlog);

double backlog_seconds(const struct backlog *backlog);

/* Writes a new file in the current folder, and gives its name. `report` is of the last window. */
int backlog_save(const struct backlog *backlog, const sk_report *report, struct text *name, sk_error *error);
