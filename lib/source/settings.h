/* Which sources run, and each one's own settings. session/settings.c has the table of them, a row for each command. */
#pragma once

#include "analysis/interval.h"

/* At each moment, they are polled in this order. */
// clang-format off
#define SOURCES(SOURCE) \
    SOURCE(THREADS, threads) SOURCE(PROCESS_TREE, process_tree) SOURCE(OWN_CPUS, own_cpus) \
    SOURCE(THREAD_COUNTERS, thread_counters) SOURCE(LOCK_WAIT, lock_wait) SOURCE(EVENT_COUNTERS, event_counters) \
    SOURCE(FILES, files) SOURCE(CPUS, cpus) SOURCE(CGROUP, cgroup) SOURCE(SOCKETS, sockets) SOURCE(METRICS, metrics) \
    SOURCE(DISKS, disks) SOURCE(SAMPLES, samples) SOURCE(HEARTBEAT, heartbeat) SOURCE(READERS, readers) \
    SOURCE(ORIGIN, origin) SOURCE(OWN_COST, own_cost)
#define SOURCE_ID(ID, name) SOURCE_##ID,
enum source_id { SOURCES(SOURCE_ID) SOURCE_COUNT };
// clang-format on

/* A set of sources has a bit for each. */
#define WITH(source) (UINT32_C(1) << SOURCE_##source)

/* What the trace keeps of earlier windows. */
enum retained {
    RETAIN_PARTS,        /* there is one window, and it grows part by part */
    RETAIN_WINDOWS,      /* each stays as a segment */
    RETAIN_TABLES,       /* only its threads, series and stacks */
    RETAIN_LIVE_THREADS, /* and of those threads, only the ones that are still there */
};

/* The session's own. No source reads them. */
struct loop_settings {
    enum retained retained;
    uint64_t tick_ns;         /* or 0 for no ticks */
    uint64_t ticking_ns;      /* after that long there are no more of them; or 0 */
    bool reads_within;        /* a window has readings between its ends */
    uint64_t least_window_ns; /* one that is cut shorter is a failure */
    uint64_t renewal_ns;      /* it attaches afresh so often, to forget old stacks, threads and rings; or 0 */
};

/* The recorder's own. */
struct agent_settings {
    const char *verb;          /* for the announcement */
    double scraping_percent;   /* of the time, that scrapes may take */
    uint32_t sample_budget_hz; /* for all shards together, unless the user chose a rate */
    double stall_ms;           /* the shortest to keep, unless the user chose */
};

struct process_tree_settings {
    int32_t tid;      /* list only this thread; or 0 */
    bool all_threads; /* list a reactor's other threads too */
    bool only_chosen; /* list no thread that the target did not have when it was last read */
    bool with_shards; /* trace the shards and their helpers, listed or not */
    bool children;
    bool launched;    /* the process is our own child and we adopt its orphans, so what we have reaped counts too */
    bool finds_early; /* look for new threads at each tick */
};

struct thread_counter_settings {
    bool needs_all_shards;    /* the loss of one ends the window */
    bool accounts_for_others; /* tell what threads that we do not follow have used */
    bool with_switches;       /* and the rest of what only microstates need */
};

struct file_settings {
    uint32_t expected_births; /* threads to come, for which to leave locked memory */
};

struct cpu_settings {
    bool with_interrupts;
    bool steers_pacer; /* by how idle each CPU is */
};

struct socket_settings {
    uint32_t cpu_parts; /* readings take one part in this many of a CPU */
    bool reads_within;  /* a window, and at its end whatever that costs */
};

enum scrape_schedule {
    SCRAPE_BOTH_ENDS,   /* of the one window */
    SCRAPE_EACH_END,    /* of window after window */
    SCRAPE_WHEN_IT_CAN, /* the program may start, end or be paused at any time */
};

/* Whether the window starts again after a slow first scrape. */
enum scrape_restart {
    RESTART_NEVER,
    RESTART_IF_ANSWERED,
    RESTART_ALWAYS,
};

struct metrics_settings {
    enum scrape_schedule schedule;
    enum scrape_restart restart;
    uint64_t limit_ns; /* of one scrape; or 0 for the usual */
    bool load_only;
    bool with_partitions; /* not for a run without end: the leaders' series would pile up */
    bool repeats_slow;
};

enum naming_time {
    NAME_AT_END,        /* all that it can, since nothing follows */
    NAME_BETWEEN,       /* what it can while the next window is under way */
    NAME_FOR_RECORDING, /* functions at once, and the rest only where it is cheap */
};

struct sample_settings {
    uint32_t budget_hz;   /* for all shards and CPUs together; 0 when the rate is not ours to lower */
    uint32_t borrowed_hz; /* at most, where we have no CPU of our own; or 0 */
    uint32_t large_hz;    /* at most, on the CPUs of a large program's pinned shards; or 0 */
    uint32_t survey_hz;   /* at most, for what is sampled without being profiled */
    uint32_t probe_hz;    /* at most, for looks at a shard's sleep */
    uint32_t probe_budget_hz;
    uint64_t upkeep_ns;  /* between looks at the headroom and at the shards' affinity */
    bool is_read_seldom; /* at low rates, since waking is most of the cost */
    enum naming_time naming;
};

struct heartbeat_settings {
    double cpu_percent;    /* that its reader may take; or 0 for the usual */
    double large_stall_ms; /* the shortest to look for, where the samples' `large_hz` applies; or 0 */
};

/* What the figures of our own cost cover. */
enum cost_span {
    COST_OF_NOTHING, /* it counts towards the next run */
    COST_OF_WINDOW,
    COST_OF_TRACE,
    COST_OF_RUN, /* with the making of its report, so whoever makes that takes the figures */
};

/* How the work after the last window is spread out, where we have no CPU of our own. */
enum pace {
    PACE_BRISK,  /* within our share for a second */
    PACE_STRICT, /* slowly enough that the whole run takes 2% of each pinned shard, though the report comes later */
};

struct own_cost_settings {
    enum cost_span span;
    enum pace pace;
};

struct settings {
    uint32_t sources;
    struct loop_settings loop;
    struct agent_settings agent;
    struct process_tree_settings process_tree;
    struct thread_counter_settings thread_counters;
    struct counter_list event_counters;
    struct file_settings files;
    struct cpu_settings cpus;
    struct socket_settings sockets;
    struct metrics_settings metrics;
    struct sample_settings samples;
    struct heartbeat_settings heartbeat;
    struct own_cost_settings own_cost;
};
