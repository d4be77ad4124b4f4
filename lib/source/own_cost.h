/* Where our own threads disturb the target least. */
#pragma once

#include "host/pacer.h"
#include "trace/trace.h"

/* Places the pacer on the CPUs that the target does not need; without any, on those that it can best spare. */
void keep_off_shards(struct pacer *pacer, const struct trace *trace);
