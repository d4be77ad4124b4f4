/* What ran on the host during a short window: tasks, interrupts and each CPU's time. */
#pragma once

#include "host/cpu_times.h"
#include "host/interrupts.h"
#include "host/task.h"

/* On a live host this takes `seconds`. A saved tree has the window's start under "earlier/".
 * Tasks are left out without `timed_tids`, the sorted threads whose waiting is wanted too. */
int activity_measure(const struct host *host, double seconds, const id_array *timed_tids, struct activity *activity,
                     sk_error *error);
