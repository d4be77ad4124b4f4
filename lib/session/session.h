/* The one loop over a live target: it keeps the clock, drives the sources, and hands the trace to the recorders. */
#pragma once

#include "recording/recorder.h"
#include "rules/report.h"
#include "session/settings.h"
#include "source/source.h"

struct source_cost {
    uint64_t cpu_ns, wall_ns;
    size_t points, events;
};

/* Set the first members, and zero the rest. */
struct session {
    struct plan *plan;
    ARRAY(struct recorder *) recorders; /* get each part as it passes, but not the last; they go with the session */
    /* Spends a little time in place of a sleep, at most until the deadline; or NULL. */
    void (*wait)(void *context, uint64_t deadline_ns);
    /* Called by session_follow before it lets go of the trace; or NULL. */
    void (*leaving)(void *context);
    void *context;
    bool renews; /* set it to make session_follow start afresh */

    struct run run;
    sk_error recording_fault; /* which ended the window early */
    sk_target *followed;      /* the target, once it has been read again */
    void *states[SOURCE_COUNT];
    struct source_cost costs[SOURCE_COUNT];
    bool has_ended;             /* a window */
    size_t lasting_remarks;     /* from opening the sources */
    uint64_t short_share_bytes; /* the budget's share of the headroom when it made us give something up; or 0 */
    uint64_t opened_ns, recorded_ns, counted_ns;
};

/* Starts the first window. The target must outlive the session. */
int session_open(struct session *session, const sk_target *target, sk_error *error);
/* Runs the next window, until it is due, the user stops or the target is gone. */
int session_run(struct session *session, double seconds, sk_error *error);
/* Takes the last readings. Then `run.trace` holds the window, until the next is run. The `spared` sources
 * leave out their slow readings, as for a window that will not be judged. */
int session_end(struct session *session, uint32_t spared, sk_error *error);
/* Between windows: the trace begins again where it ended. The sources stay attached, and miss nothing. */
int session_begin_chunk(struct session *session, sk_error *error);
/* Between windows: attaches again, and returns 1, if the process lives on with other threads or as another program.
 * It looks when a shard was lost, now and then, and when `suspected`. */
int session_follow(struct session *session, bool suspected, sk_error *error);
/* Also one that failed to open. Take `run.trace` first to keep it. */
void session_close(struct session *session);
/* For a report as the user asked for it. */
struct report_options session_view(const struct session *session);
