/* A profile in the formats of other tools. Each writes the profiled shards' samples of the states in `states`,
 * which has a bit for each. They return false when memory is exhausted; the caller checks the stream. */
#pragma once

#include "analysis/ledger.h"
#include "rules/finding.h"

bool export_folded(FILE *stream, const struct ledger *ledger, unsigned states);
bool export_pprof(FILE *stream, const struct ledger *ledger, unsigned states);
/* The Firefox Profiler's, which Perfetto opens too. Without the trace's timeline, the samples' times are coarse. */
bool export_firefox(FILE *stream, const struct ledger *ledger, unsigned states);
bool export_html(FILE *stream, const struct ledger *ledger, const struct findings *findings, unsigned states);
