/* Who is at the other end of a pipe, a FIFO or a UNIX socket. */
#pragma once

#include "host/host.h"

/* The process that should read what `pid` writes to the descriptor, or 0. It looks at every process. */
int32_t pipe_find_reader(const struct host *host, int32_t pid, int32_t fd);
