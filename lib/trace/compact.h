/* Keeps a trace's memory flat: times get coarser, and no count is lost. */
#pragma once

#include "trace/trace.h"

/* Merges the open segment's events, but for its samples. */
void trace_seal(struct trace *trace);

/* Call it as the trace grows. Now and then it merges segments, events and points, as far as the retention asks. */
void trace_compact(struct trace *trace);

/* For `retention.most_items`, where a timeline may take up to an eighth of this memory. */
size_t timeline_items(uint64_t room_bytes);
