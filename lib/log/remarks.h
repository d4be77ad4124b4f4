/* What could not be read or named, each with its cause and remedy. */
#pragma once

#include "log/groups.h"

/* The strings are in the log's pool. */
void list_remarks(struct stall_log *log, const struct trace_groups *groups, string_array *remarks);

#define OTHER_BOOT_REMARK \
    "kernel addresses are from another boot than --kallsyms, and are left unnamed; copy /proc/kallsyms in that boot"
