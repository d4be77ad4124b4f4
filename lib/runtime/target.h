/* A process, its threads, and which of them are shards. */
#pragma once

#include "host/task.h"
#include "runtime/catalog.h"

enum role {
    ROLE_SHARD,
    ROLE_HELPER, /* works for one shard */
    ROLE_PLAIN,
};

struct target_thread {
    int32_t pid; /* the target's, or that of a worker process of its */
    int32_t tid;
    int32_t shard; /* that it runs or helps, else -1 */
    enum role role;
    const char *name;
    hwloc_bitmap_t cpus; /* read for rows; for others it may be NULL */
    const char *cpu_list;
};

struct sk_target {
    const struct host *host;
    const struct runtime *runtime; /* NULL for a process that is no reactor */
    const struct runtime *rules;   /* the same, but also a description that finds no shard */
    int32_t pid, ns_pid;
    uint64_t start_ticks, stack_start;
    const char *name;
    struct text arguments;
    /* Rows come first: the shards by number or, without a runtime, every thread by id. */
    ARRAY(struct target_thread) threads;
    size_t row_count;
    struct pool strings;
};

/* Fails with SK_NOT_FOUND when the process is gone. `id` may be that of a thread, a worker or a supervisor of it.
 * `asked_for` says that the user named this very process: a chosen runtime then applies even if nothing shows it. */
sk_target *target_read(const struct host *host, const struct catalog *catalog, int32_t id, bool asked_for,
                       sk_error *error);
void target_free(sk_target *target);
DEFINE_SCOPED(sk_target, target_free)

/* Adds the names that a process goes by: its own, its executable's and argv[0]'s, the last two without folders. */
bool process_read_names(const struct host *host, int32_t pid, struct pool *strings, string_array *names);

/* Reads a list of shards. Fails, naming those that there are, unless the target has every one. */
hwloc_bitmap_t target_parse_shards(const sk_target *target, const char *list, sk_error *error);

/* Whether two readings of one process have the same shards, or without any the same threads. */
bool target_has_same_rows(const sk_target *a, const sk_target *b);

/* False once it has exited, even if its PID has a new owner, and once a reactor has become another program. */
bool target_is_running(const sk_target *target);

/* Fails for a process that is no reactor. */
int target_check_reactor(const sk_target *target, sk_error *error);
