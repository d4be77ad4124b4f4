/* Stays with a target for months, through its restarts: samples it slowly, reads its heartbeat, and judges it every
 * few seconds. It works in chunks, each with a trace of its own, so that memory stays flat. `record` and `watch` are
 * built on it. */
#pragma once

#include "host/successor.h"
#include "output/textfile.h"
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
    void (*announce)(const char *line);
    void (*remark)(const char *line); /* may get the same one again and again */
};

/* How much it measures. */
struct agent_pace {
    const char *verb;          /* for the announcement */
    double step_seconds;       /* between scrapes and verdicts, unless they take long */
    double scraping_percent;   /* of the time, that scrapes may take */
    uint32_t sample_budget_hz; /* for all shards together, unless the user chose a rate */
    uint32_t borrowed_hz;      /* and the most for one, where we have no CPU of our own */
    double stall_ms;           /* the shortest to keep, unless the user chose */
    double heartbeat_percent;  /* of a CPU, that looking for those may take; 0 for as much as in a profile */
};

/* Set the first members, and zero the rest. */
struct agent {
    const struct agent_options *options;
    struct agent_pace pace;
    void (*on_window)(struct agent *agent);    /* about each second; the trace's last segment is new */
    void (*on_chunk_end)(struct agent *agent); /* after at least one window; it may take the trace */
    void *context;

    /* The callbacks may set these. */
    bool ends_chunk, holds_chunk;
    bool is_fast; /* the next chunk samples at the usual rate of a profile */
    bool is_done;
    int64_t quiet_until_ms; /* nothing sudden that is earlier is an incident */

    struct session session;
    incident_array incidents; /* of this chunk, and recent ones of the last */

    struct plan plan;
    struct lineage lineage;
    struct textfile_totals totals;
    struct classifier *classifier; /* of this chunk, or NULL */
    bool in_chunk, has_measured;
    uint32_t chunks;         /* of this target */
    uint64_t stepped_ns;     /* in measured time: the last scrape */
    uint64_t looked_back_ns; /* on the monotonic clock, as is the next */
    uint64_t next_look_back_ns;
    uint64_t looked_ns; /* at the headroom */
    bool has_new_stall;
    double scrape_seconds[4];
    size_t scrapes;
    int32_t announced_pid;
};

/* Fails only for what is wrong from the start. */
int agent_run(struct agent *agent, sk_error *error);
