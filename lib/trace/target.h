/* A process, its threads, and which of them are shards: plain data. host/target.h reads it. */
#pragma once

#include "base/cpus.h"
#include "base/text.h"
#include "runtime/runtime.h"

/* User threads have 15 bytes; kernel workers have more. */
#define TASK_NAME_BYTES 64
/* USER_HZ, on every architecture that we support. */
#define NS_PER_TICK UINT64_C(10000000)

struct catalog;
struct host;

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
    const struct catalog *catalog;
    const struct runtime *runtime; /* NULL for a process that is no reactor */
    const struct runtime *rules;   /* the same, but also a description that finds no shard */
    int32_t pid, ns_pid;
    uint64_t start_ticks, stack_start;
    uint64_t code_bytes; /* of its executable; or 0 */
    const char *name;
    struct text arguments;
    /* Rows come first: the shards by number or, without a runtime, every thread by id. */
    ARRAY(struct target_thread) threads;
    size_t row_count;
    struct pool strings;
};

/* Visits the shards of a process, or all its threads if it has none. */
#define row_each(thread, target)                                       \
    for (const struct target_thread *thread = (target)->threads.items; \
         thread < (target)->threads.items + (target)->row_count; thread++)
