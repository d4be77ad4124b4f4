/* A process with its descendants. */
#pragma once

#include "host/host.h"

/* Adds to `pids`, which stays sorted, every process that descends from one already there. */
bool process_add_descendants(const struct host *host, id_array *pids);

/* Replaces `children` with those of the process that have not exited, in order of id. */
bool process_list_children(const struct host *host, int32_t pid, id_array *children);
