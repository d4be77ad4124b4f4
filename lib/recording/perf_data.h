/* Reads what "perf record" wrote, through our own unwinder. The binaries must still be where they were. */
#pragma once

#include "host/budget.h"
#include "symbol/debug_file.h"
#include "trace/trace.h"

#define PERF_DATA_MAGIC "PERFILE2"

struct perf_data_options {
    struct time_range range;
    int32_t pid; /* only this process, or 0 */
    struct debug_search debug;
    bool with_lines;
    struct budget *budget; /* or NULL. With one, the bytes must be a mapped file, whose pages we may drop. */
};

/* Fills an empty trace with a plain thread for each that has samples. It has counts, and no ledger by time. */
int perf_data_read(const uint8_t *bytes, size_t size, const char *file_name, const struct perf_data_options *options,
                   struct trace *trace, sk_error *error);
