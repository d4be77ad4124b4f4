/* Reading a log from a file or a pipe, plain or compressed. */
#pragma once

#include "log/stall_log.h"

/* Reads to the end, or until the user interrupts. While input is slow to come, it settles stalls. */
int read_log(struct stall_log *log, int fd, const char *name, sk_error *error);
