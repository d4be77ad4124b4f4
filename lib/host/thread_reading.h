/* The one reader of a thread's counters. */
#pragma once

#include "host/task.h"

struct thread_reading {
    struct task_stat stat;
    struct task_schedstat schedstat;
    double voluntary, involuntary, migrations; /* or NaN */
};

/* Each costs one more file than the one before. */
enum thread_detail {
    WITH_STAT,
    WITH_SCHEDSTAT,
    WITH_SWITCHES,
};

/* False when the thread is gone. */
bool thread_read(const struct host *host, int32_t pid, int32_t tid, enum thread_detail detail,
                 struct thread_reading *reading);

/* Whether the kernel counts each thread's wait for disks. */
bool delays_are_counted(const struct host *host);
