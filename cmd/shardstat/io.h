/* The application's disk I/O as a table. */
#pragma once

#include "analysis/io.h"

/* With many rows, the shards of one class and mount point share one, unless `all`. */
void print_io(const io_array *rates, bool all);
