/* What /proc says of one thread or process. Readers return false when it is gone or its file makes no sense. */
#pragma once

#include "host/host.h"
#include "trace/target.h"

struct task_stat {
    char name[TASK_NAME_BYTES];
    char state;
    bool kernel_thread;
    int32_t parent;
    int32_t cpu; /* where it last ran, or -1 */
    uint64_t threads;
    uint64_t minor_faults, major_faults;
    uint64_t user_ticks, system_ticks;
    uint64_t reaped_minor_faults, reaped_major_faults, reaped_user_ticks,
        reaped_system_ticks; /* of a process's children */
    uint64_t resident_pages, io_wait_ticks;
    uint64_t code_bytes;  /* of its executable; 0 when it is hidden */
    uint64_t stack_start; /* changes with each exec; 0 when it is hidden */
    uint64_t start_ticks; /* with the id, tells a task from a later one that has the same id */
};

struct task_schedstat {
    uint64_t run_ns;
    uint64_t wait_ns;
    uint64_t timeslices;
};

bool task_parse_stat(const char *text, struct task_stat *stat);
bool task_parse_schedstat(const char *text, struct task_schedstat *schedstat);

bool task_read_stat(const struct host *host, int32_t pid, int32_t tid, struct task_stat *stat);
bool task_read_schedstat(const struct host *host, int32_t pid, int32_t tid, struct task_schedstat *schedstat);
bool task_read_name(const struct host *host, int32_t pid, int32_t tid, char name[TASK_NAME_BYTES]);

/* The online CPUs that the thread may use, or NULL. */
hwloc_bitmap_t task_read_affinity(const struct host *host, int32_t pid, int32_t tid);

/* Sums over all threads; never use it for one of them. */
bool process_read_stat(const struct host *host, int32_t pid, struct task_stat *stat);

/* For a process or thread id: its process's id here, and in the innermost PID namespace. */
bool process_read_ids(const struct host *host, int32_t id, int32_t *pid, int32_t *ns_pid);

/* The arguments, each ended by NUL. Empty for a kernel thread and on failure. */
void process_read_arguments(const struct host *host, int32_t pid, struct text *arguments);

/* The value of the last "FLAG VALUE" or "FLAG=VALUE", "" for a flag without one, or NULL when it is absent.
 * Dashes and underscores within the flag are alike. */
const char *arguments_find(const struct text *arguments, const char *flag);
