/* What ran on the host during a short window: tasks, interrupts and each CPU's time. */
#pragma once

#include "host/cpu_times.h"
#include "host/interrupts.h"
#include "host/task.h"

struct active_task {
    int32_t tid, pid;
    int32_t first_cpu, cpu; /* where it was at the window's start and end */
    char name[TASK_NAME_BYTES];
    bool kernel_thread;
    bool runnable; /* at both ends */
    double percent;
    double waiting; /* NaN unless it was asked for */
};

/* A zeroed one is empty. */
struct activity {
    double seconds;                  /* 0 when a saved tree has only one moment */
    ARRAY(struct active_task) tasks; /* by tid; those that ran or wanted to, but for ourselves */
    cpu_usage_array cpus;
    bool has_interrupts;
    interrupt_rate_array interrupts; /* with one moment only: the means since boot */
};

/* On a live host this takes `seconds`. A saved tree has the window's start under "earlier/".
 * Tasks are left out without `timed_tids`, the sorted threads whose waiting is wanted too. */
int activity_measure(const struct host *host, double seconds, const id_array *timed_tids, struct activity *activity,
                     sk_error *error);
void activity_free(struct activity *activity);
