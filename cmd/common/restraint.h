/* What every command does so that it cannot hurt the node. */
#pragma once

#include "host/budget.h"

/* Makes us the kernel's first choice to kill, and opens the memory budget. Exits when there is no room at all. */
void restraint_begin(uint64_t memory_bytes);

/* In a child that is to become the user's command: undoes what it inherited of that. */
void restraint_lift(void);

struct budget *command_budget(void);

/* Remarks on what was given up for lack of memory, if anything was. */
void remark_on_sacrifices(void);

/* For a command that reads files, and so cannot do with less: from now on, an allocation that does not fit the budget
 * ends the process with one line. */
void restraint_enforce(void);
