/* Keeps a command within its memory budget, so that it cannot hurt the node. */
#pragma once

#include "host/budget.h"

/* Makes us the kernel's first choice to kill, and opens the memory budget. Exits when there is no room at all. */
void memory_limit_begin(uint64_t memory_bytes);

/* In a child that is to become the user's command: gives it back the OOM score that we started with. */
void oom_adjust_restore(void);

struct budget *command_budget(void);

/* Remarks on what was given up for lack of memory, if anything was. */
void remark_on_degradation(void);

/* For a command that reads files, and so cannot do with less: from now on, an allocation that does not fit the budget
 * ends the process with one line. */
void memory_limit_enforce(void);
