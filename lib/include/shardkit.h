/* libshardkit: find the shards of a thread-per-core program, account for their time, and check where they run.
 * It also reads recordings, a recorder's folder and logs.
 *
 * A function that can fail returns NULL or -1 and fills in `error`, which may be NULL.
 * Set `size` in every struct that has one to its sizeof, and zero the rest: zero always means the default.
 * A share is a percentage from 0 to 100, or NaN where it was not measured.
 * Strings belong to the handle they came from. They may come from the target: escape them before printing.
 * The library prints nothing. Different handles may be used from different threads.
 * It changes nothing in its caller: no signal handler, priority, affinity, limit or oom_score_adj. It measures on
 * threads of its own, which end with the call. They block all signals but those of faults, and the one that times
 * stalls runs at the lowest real-time priority where it may. Without a signal it can end a slice of a shard's CPU only
 * between steps, so some slices are longer than those of the commands. Profiling maps the target's files, so one that
 * is cut short meanwhile raises SIGBUS. */
#ifndef SHARDKIT_H
#define SHARDKIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SK_API __attribute__((visibility("default")))

typedef enum sk_status {
    SK_OK = 0,
    SK_BAD_INPUT = 1,
    SK_NOT_FOUND = 2,
    SK_DENIED = 3,
    SK_TIMED_OUT = 4,
    SK_NO_MEMORY = 5,
    SK_SYSTEM = 6,
} sk_status;

typedef struct sk_error {
    sk_status status;
    int32_t system_errno; /* 0 unless a system call failed */
    char message[1016];   /* one line with cause and remedy */
} sk_error;

SK_API const char *sk_version(void);

/* Finding processes and their shards. */

typedef struct sk_targets sk_targets;
typedef struct sk_target sk_target;

typedef struct sk_find_options {
    size_t size;
    const char *name;    /* process name, executable or argv[0] */
    int64_t pid;         /* with neither name nor pid: every reactor on the host */
    const char *runtime; /* a description's name or file; by default it is detected */
    const char *sysroot; /* holds proc/ and sys/ in place of / */
} sk_find_options;

typedef struct sk_shard {
    size_t size;
    int32_t shard; /* -1 for a thread of a process that is no reactor */
    int32_t pid;
    int32_t tid;
    int32_t pinned; /* 1 when it may run on exactly one CPU */
    const char *name;
    const char *cpus; /* such as "0-3,8" */
} sk_shard;

/* Finds at least one process, newest first, or fails. */
SK_API sk_targets *sk_find(const sk_find_options *options, sk_error *error);
SK_API void sk_targets_free(sk_targets *targets);
SK_API size_t sk_targets_count(const sk_targets *targets);
/* NULL past the end. The target lives as long as `targets`. */
SK_API const sk_target *sk_targets_get(const sk_targets *targets, size_t index);

SK_API int32_t sk_target_pid(const sk_target *target);
SK_API const char *sk_target_name(const sk_target *target);
/* NULL for a process that matches no runtime description. */
SK_API const char *sk_target_runtime(const sk_target *target);
/* Shards are in order of their number. Returns -1 past the end. */
SK_API int sk_target_shard(const sk_target *target, size_t index, sk_shard *shard);

/* Measuring. */

typedef struct sk_report sk_report;

enum {
    SK_PROFILE_HOTTEST = 1, /* profile only the shard with the highest load */
    SK_PROFILE_POLLING = 2, /* keep polling among the hot functions */
    SK_PROFILE_NO_BPF = 4,  /* load no BPF program */
};

typedef struct sk_profile_options {
    size_t size;
    const char *shards;    /* a list such as "0,4-7"; by default all */
    const char *cpus;      /* only the shards that may run on these CPUs */
    const char *metrics;   /* a URL, a socket's path or "none"; by default it is discovered */
    double seconds;        /* default 5 */
    double threshold;      /* the load from which a shard is pegged; default 90 */
    uint32_t frequency_hz; /* default 499 */
    uint32_t stack_bytes;  /* copied with each sample; default 32768 */
    uint64_t flags;        /* SK_PROFILE_... */
    /* Called about ten times a second. Returning nonzero ends the window early, with a report of it so far. */
    int (*progress)(void *context, double elapsed_seconds, double total_seconds);
    void *context;
    /* For a secured endpoint: PEM files, and a file with one line, USER:PASSWORD or a bearer token. */
    const char *ca_file, *certificate_file, *key_file, *credentials_file;
    /* How much the call may add to resident memory; what the caller's threads add does not count. By default 256 MiB or
     * half of what its cgroup and the host have left, whichever is less. A remark says what was given up for it. */
    uint64_t memory_bytes;
    const char *tls_name; /* the name that the endpoint's certificate has, where that is not its address */
    double stall_ms;      /* the shortest stall to look for; default 2 (4 to spare a large program), below 0 for none */
    double latency_ms;    /* the p99 above which requests are slow; default 50 */
} sk_profile_options;

typedef struct sk_ledger {
    size_t size;
    int32_t shard;
    int32_t tid;
    uint64_t samples;
    double utilization; /* the application's own gauge */
    double load;
    double sampled_load;
    /* Shares of wall time. Those that are not NaN sum to 100. */
    double work, kernel, polling, unknown, waiting, throttled, blocked, sleeping;
    double foreground_load; /* less its background work, such as compaction */
    double peak_load;       /* over 100 ms */
    /* How long a request that comes at a random moment waits for the loop's next turn. NaN without a heartbeat. */
    double delay_p50_ms, delay_p99_ms, delay_p999_ms, delay_max_ms;
    int64_t stalls; /* how many sk_report_stall gives; -1 when they were not looked for */
} sk_ledger;

/* A stretch in which a shard neither turned its loop nor slept in its own wait. */
typedef struct sk_stall {
    size_t size;
    uint64_t start_ns;     /* on the target's host, by CLOCK_MONOTONIC */
    int64_t start_unix_ms; /* or 0 */
    double length_ms;
    /* "task", "flood", "poller", "kernel", "fault", "blocked", "starved", "throttled", "steal" or "unknown" */
    const char *cause;
    const char *function; /* the program's own that is to blame; NULL when unknown, as may be the next two */
    const char *stack;    /* such as "a <- b" */
    const char *detail;   /* the system call, or the task that had its CPU */
    int32_t ongoing;      /* 1 when it had not ended with the window */
    const char *activity; /* such as "compaction", or NULL */
} sk_stall;

/* What clients get, for one kind of request, by the application's own counters. */
typedef struct sk_request {
    size_t size;
    const char *kind;  /* such as "read" */
    double per_second; /* served or not */
    double failed_percent;
    double p50_ms, p99_ms;
} sk_request;

/* A part of a shard's work and kernel time, in the program's own terms. */
typedef struct sk_activity {
    size_t size;
    const char *name; /* such as "compaction"; the rest is "other" */
    double percent;
    int32_t background; /* 1 when it is meant to take what CPU is left */
} sk_activity;

/* The disk requests of one class, on one shard and mount point. */
typedef struct sk_io {
    size_t size;
    const char *class_name, *mountpoint;
    double operations_per_second, bytes_per_second;
    double queue_ms, disk_ms; /* the means for a request: in the application's queue, and in the disk */
    double queue_length;
} sk_io;

/* A part of a shard's time that serves no request. */
typedef struct sk_overhead {
    size_t size;
    const char *kind;   /* as in the JSON's "overheads" */
    const char *caller; /* the program's function that causes most of it, or NULL */
    double percent;
} sk_overhead;

/* A check that could neither pass nor fail. */
typedef struct sk_skipped {
    size_t size;
    const char *id; /* that its finding would have */
    const char *reason;
} sk_skipped;

/* What the measurement took. */
typedef struct sk_cost {
    size_t size;
    double cpu_seconds;
    double largest_shard_percent; /* of any one shard's CPU */
    uint64_t peak_rss_bytes;      /* or 0 */
} sk_cost;

typedef struct sk_function {
    size_t size;
    const char *name;
    const char *state; /* "work", "kernel", "polling" or "unknown" */
    double percent;
} sk_function;

typedef enum sk_severity {
    SK_NOTE = 0,
    SK_WARNING = 1,
    SK_CRITICAL = 2,
} sk_severity;

typedef struct sk_finding {
    size_t size;
    const char *id;
    const char *message;
    const char *advice;
    sk_severity severity;
    int32_t shard;        /* -1 when it is about no one shard */
    const char *explains; /* the id of the finding that it is a cause of, or NULL */
    int32_t pid;          /* 0 when it is about no one process */
} sk_finding;

/* Samples the target for the window, and blocks as long. The report does not need the target afterwards.
 * With the default `seconds` and `frequency_hz`, and a shard on every CPU, it aims at 2% of each shard's time.
 * It then samples a large program at 249 Hz, and may block for up to 25 s more; `progress` can end that wait. */
SK_API sk_report *sk_profile(const sk_target *target, const sk_profile_options *options, sk_error *error);
/* The same from counters alone: it takes no samples and needs no privileges. */
SK_API sk_report *sk_read_load(const sk_target *target, const sk_profile_options *options, sk_error *error);

typedef struct sk_open_options {
    size_t size;
    double from_seconds, to_seconds; /* the window, from the file's start; by default all of it */
    const char *runtime;             /* a description's name or file, in place of the recorded rules */
    const char *shards;              /* these five are as in sk_profile_options */
    double threshold;
    uint64_t flags;
    uint64_t memory_bytes;
    double latency_ms;
} sk_open_options;

/* Reports on a recording, a perf.data or folded stacks. */
SK_API sk_report *sk_open(const char *path, const sk_open_options *options, sk_error *error);
SK_API void sk_report_free(sk_report *report);

/* These three return -1 past the end. Functions come largest first, and findings gravest first, each followed
 * by its causes. */
SK_API int sk_report_ledger(const sk_report *report, size_t index, sk_ledger *ledger);
SK_API int sk_report_function(const sk_report *report, size_t ledger_index, size_t index, sk_function *function);
SK_API int sk_report_finding(const sk_report *report, size_t index, sk_finding *finding);
/* So do these. Stalls come in order of time. */
SK_API int sk_report_stall(const sk_report *report, size_t ledger_index, size_t index, sk_stall *stall);
SK_API int sk_report_io(const sk_report *report, size_t ledger_index, size_t index, sk_io *io);
SK_API int sk_report_overhead(const sk_report *report, size_t ledger_index, size_t index, sk_overhead *overhead);
SK_API int sk_report_activity(const sk_report *report, size_t ledger_index, size_t index, sk_activity *activity);
SK_API int sk_report_request(const sk_report *report, size_t index, sk_request *request);
SK_API int sk_report_skipped(const sk_report *report, size_t index, sk_skipped *skipped);
SK_API int sk_report_cost(const sk_report *report, sk_cost *cost);
/* The window's length, or NaN for an input without times. */
SK_API double sk_report_seconds(const sk_report *report);
/* Gives the index of the ledger with the highest load, or returns -1 when no load is known. */
SK_API int sk_report_hottest(const sk_report *report, size_t *ledger_index);
/* What could not be measured, and why: a line each, and NULL past the end. */
SK_API const char *sk_report_remark(const sk_report *report, size_t index);
/* The document that `shardprof --json` prints. Release it with free(). */
SK_API char *sk_report_json(const sk_report *report, sk_error *error);

/* A recorder's folder, as `shardprof report DIR` reads it. Times are Unix times. */

typedef struct sk_history sk_history;

/* A stretch in which one process was recorded without a break. Nothing is known of other times. */
typedef struct sk_coverage {
    size_t size;
    int64_t start_unix_ms, end_unix_ms;
    const char *name;
    int32_t pid;
} sk_coverage;

/* A finding for as long as it lasted. */
typedef struct sk_incident {
    size_t size;
    int64_t start_unix_ms, end_unix_ms;
    int64_t worst_unix_ms; /* the moment to give to sk_history_report_at */
    const char *id;
    const char *cause;
    const char *shards; /* such as "0-3,8"; "" when it is about none */
    double longest_ms;  /* of its stalls; else 0 */
    sk_severity severity;
} sk_incident;

/* Lists the folder as it is now. The recorder may be running; open it again to see what is newer. */
SK_API sk_history *sk_history_open(const char *path, sk_error *error);
SK_API void sk_history_free(sk_history *history);
/* These two come oldest first, and return -1 past the end. */
SK_API int sk_history_coverage(const sk_history *history, size_t index, sk_coverage *coverage);
SK_API int sk_history_incident(const sk_history *history, size_t index, sk_incident *incident);
/* A line for each file that could not be read, whose incidents are missing; NULL past the end. */
SK_API const char *sk_history_remark(const sk_history *history, size_t index);
/* Report on a period, or on the incident in one second; without an incident there, on the seconds around it. Leave
 * the options' from_seconds and to_seconds 0. The report does not need the history afterwards. */
SK_API sk_report *sk_history_report(const sk_history *history, int64_t from_unix_ms, int64_t to_unix_ms,
                                    const sk_open_options *options, sk_error *error);
SK_API sk_report *sk_history_report_at(const sk_history *history, int64_t unix_ms, const sk_open_options *options,
                                       sk_error *error);

/* Checking placement, as shardcheck does. */

typedef struct sk_audit sk_audit;

enum {
    SK_CHECK_CHILDREN = 1, /* the processes' descendants too; they need not be reactors */
};

typedef struct sk_check_options {
    size_t size;
    const char *expect;   /* where the shards must be pinned: "0-15:2", "0xff" or "0=2,1=4" */
    const char *shards;   /* findings about single shards only for these; by default for all */
    const char *topology; /* hwloc's XML, in place of the host's own */
    double seconds;       /* how long to watch other tasks and interrupts; default 0.5, and at least 0.1 */
    uint64_t flags;       /* SK_CHECK_... */
} sk_check_options;

/* Checks the processes that sk_find would give, and blocks for `seconds`. Fails when there is nothing to check. */
SK_API sk_audit *sk_check(const sk_find_options *processes, const sk_check_options *options, sk_error *error);
SK_API void sk_audit_free(sk_audit *audit);
/* These two return -1 past the end. Findings come gravest first. */
SK_API int sk_audit_finding(const sk_audit *audit, size_t index, sk_finding *finding);
SK_API int sk_audit_skipped(const sk_audit *audit, size_t index, sk_skipped *skipped);
/* The id of a check that passed; NULL past the end. */
SK_API const char *sk_audit_passed(const sk_audit *audit, size_t index);
/* The document that `shardcheck --json` prints. Release it with free(). */
SK_API char *sk_audit_json(const sk_audit *audit, sk_error *error);

/* Reading the stalls and other backtraces in logs, as shardstall does. */

typedef struct sk_log sk_log;

typedef struct sk_log_options {
    size_t size;
    const char *const *executables; /* up to 16 builds that wrote the logs, for names; the list ends with NULL */
    const char *debug_directory;    /* has the debug files of stripped ones */
    const char *kallsyms;           /* a copy of that node's /proc/kallsyms, for kernel stacks */
    const char *shards;             /* count only these, such as "0,4-7" */
    const char *from, *to;          /* count only this period: times such as "03:12" or "2026-03-04T03:12:05Z" */
    uint64_t memory_bytes;          /* as in sk_profile_options */
} sk_log_options;

typedef struct sk_totals {
    size_t size;
    uint64_t stalls, total_ms;
    uint64_t reports; /* of stalls; a long one has several */
    /* Where any of these is not 0, there may have been more stalls. */
    uint64_t suppressed;      /* reports, by the program's rate limit */
    uint64_t journal_dropped; /* lines */
    uint64_t cut_files;       /* compressed files that end early */
    uint64_t unread_lines;    /* that look like reports, and were not understood */
} sk_totals;

/* The stalls, or the other backtraces of one kind, that have the same stack. */
typedef struct sk_group {
    size_t size;
    /* "stall", "crash", "failed-allocation", "oversized-allocation", "ignored-future", "long-queue" or "other" */
    const char *kind;
    const char *detail; /* such as an exception's type, or NULL */
    uint64_t count;
    uint64_t total, largest;             /* milliseconds of stalls, bytes of allocations, or tasks of queues */
    int64_t first_unix_ms, last_unix_ms; /* or 0 */
    const int32_t *shards;
    size_t shard_count;
    const char *const *hosts;
    size_t host_count;
} sk_group;

typedef struct sk_frame {
    size_t size;
    uint64_t address;     /* within its module; 0 where the log gives a name in its place */
    const char *module;   /* NULL for the program itself */
    const char *function; /* NULL when unknown, as may be the file */
    const char *file;
    uint32_t line;   /* or 0 */
    int32_t inlined; /* 1 when it was inlined into the next frame */
} sk_frame;

/* Reads the files to their ends, and adds them up. They may be compressed with gzip, xz or zstd. The list ends with
 * NULL. */
SK_API sk_log *sk_log_read(const char *const *paths, const sk_log_options *options, sk_error *error);
SK_API void sk_log_free(sk_log *log);
SK_API int sk_log_totals(const sk_log *log, sk_totals *totals);
/* These two return -1 past the end. Stalls come first, by their total time; then each other kind, by its count.
 * Frames come innermost first. */
SK_API int sk_log_group(const sk_log *log, size_t index, sk_group *group);
SK_API int sk_log_frame(const sk_log *log, size_t group_index, size_t index, sk_frame *frame);
/* What could not be read or named, and why: a line each, and NULL past the end. */
SK_API const char *sk_log_remark(const sk_log *log, size_t index);

#ifdef __cplusplus
}
#endif

#endif
