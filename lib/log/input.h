/* Reading stall logs from files and pipes, and saving them as a profile. */
#pragma once

#include "log/groups.h"

/* Reads to the end, or until `should_stop`; plain or gzipped. While input is slow to come, it settles stalls. */
int stalls_read(struct stall_log *log, int fd, const char *name, bool (*should_stop)(void), sk_error *error);

/* The stalls as a report to save, with a row for each shard and a sample for each millisecond.
 * This uses up the log's stacks. */
sk_report *stalls_report(struct stall_log *log, struct backtrace_decoder *decoder, sk_error *error);
