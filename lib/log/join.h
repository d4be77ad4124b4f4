/* Which reports are of one stall. The detector reports a stall again each time that it has doubled in length, so a
 * stall is a run of reports, and lasted at least as long as the last. */
#pragma once

#include "log/entry.h"
#include "trace/stacks.h"

/* Sorts them so that the reports of a stall follow each other. One that was read twice is kept once. */
void reports_arrange(entry_array *reports, const struct stacks *stacks);

/* For arranged reports. */
bool report_continues(const struct stacks *stacks, const struct log_entry *earlier, const struct log_entry *later);
