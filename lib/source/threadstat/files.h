/* Time and bytes in read and write calls, by thread and descriptor, from the system call tracepoints. */
#pragma once

#include "base/intern.h"
#include "host/budget.h"
#include "source/threadstat/file_calls.h"

struct file_usage {
    int32_t pid, tid, fd;
    const char *path; /* NULL when it was closed before we could look */
    uint64_t time_ns[DIRECTION_COUNT];
    uint64_t bytes[DIRECTION_COUNT];
};

typedef ARRAY(struct file_usage) file_usage_array;

struct file_tracer;

/* `expected_threads` share a budget of locked memory. */
struct file_tracer *file_tracer_new(const struct host *host, size_t expected_threads, struct budget *budget,
                                    sk_error *error);
void file_tracer_free(struct file_tracer *tracer);

/* Fails with SK_NOT_FOUND when the thread is gone. Tracing ends when it exits. */
int file_tracer_add(struct file_tracer *tracer, int32_t pid, int32_t tid, sk_error *error);

/* Reads the calls as they come, until the deadline or a signal. */
void file_tracer_run(struct file_tracer *tracer, uint64_t deadline_ns);

/* Replaces `usage` with all since the last call, by thread and descriptor; a call in progress counts up to now.
 * Paths go into `strings`. Returns how many records were lost. */
uint64_t file_tracer_collect(struct file_tracer *tracer, file_usage_array *usage, struct pool *strings);
