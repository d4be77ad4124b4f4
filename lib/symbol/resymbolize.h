/* Naming stacks after the fact, from debug files that were not there when they were taken. */
#pragma once

#include "host/budget.h"
#include "symbol/debug_file.h"
#include "trace/stacks.h"

/* Names again the addresses of each module whose debug file is found. */
int resymbolize(struct stacks *stacks, const struct debug_search *search, struct budget *budget, sk_error *error);

/* Names the addresses that are still at NAMING_NONE, from each module that is at its path here in the same build,
 * and with `kernel` from its list of names. Returns how many stay without, or -1. */
int64_t symbolize_pending(struct stacks *stacks, const struct host *kernel, struct budget *budget, sk_error *error);

/* Fails, giving the IDs, when the search has a user's file that belongs to none of the modules. */
int debug_file_check(const struct debug_search *search, const struct stacks *stacks, sk_error *error);
