/* Stays with a target for months, through its restarts: samples it slowly, reads its heartbeat, and judges it every
 * few seconds. It works in chunks, and the trace begins again with each, so that memory stays flat. `record` and
 * `watch` are this one recorder, with two sinks. */
#pragma once

#include "host/successor.h"
#include "output/textfile.h"
#include "recording/rotation.h"
#include "rules/incidents.h"
#include "session/session.h"

/* What the user chose. */
struct agent_options {
    sk_find_options find;
    sk_profile_options profile; /* its progress callback ends the agent */
    struct plan_extras extras;
    const char *directory;
    uint64_t limit_bytes; /* of the recordings together */
    const char *textfile; /* or NULL */
    /* Takes over the same text, which is from malloc; or NULL. */
    void (*publish)(void *listener, char *text, size_t length);
    void *listener;
    void (*announce)(const char *line);
    void (*remark)(const char *line); /* may get the same one again and again */
};

struct agent;

/* What is kept of all that it measures. */
struct sink {
    void (*on_window)(struct agent *agent);    /* each second or so; the trace's last segment is new */
    void (*on_chunk_end)(struct agent *agent); /* after at least one window */
    void *context;
};

/* Set the first members, and zero the rest. */
struct agent {
    const struct agent_options *options;
    enum session_kind kind;
    double step_seconds; /* between scrapes and verdicts, unless they take long */
    struct sink sink;

    /* The sink may set these. */
    bool ends_chunk, holds_chunk;
    bool is_fast; /* the next chunk samples at the usual rate of a profile */
    bool is_done;
    int64_t quiet_until_ms; /* nothing sudden that is earlier is an incident */

    struct rotation rotation;
    struct session session;
    incident_array incidents; /* of this chunk, and recent ones of the last */

    struct plan plan;
    struct lineage lineage;
    struct stall_totals totals;
    struct ledger_cache cache; /* of this trace, or zeroed */
    bool in_chunk, has_measured;
    bool is_between_steps;     /* the last window is not judged */
    uint32_t chunks;           /* of this target */
    uint64_t stepped_ns;       /* in measured time: the last scrape */
    uint64_t look_back_due_ns; /* on the monotonic clock, as is the next */
    uint64_t next_look_back_ns;
    uint64_t looked_ns; /* at the headroom */
    bool has_new_stall;
    double scrape_seconds[4];
    size_t scrapes;
    int32_t announced_pid;
};

/* Fails only for what is wrong from the start. */
int agent_run(struct agent *agent, sk_error *error);
