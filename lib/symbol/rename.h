/* Naming stacks after the fact, from debug files that were not there when they were taken. */
#pragma once

#include "observation/stacks.h"
#include "symbol/debug_file.h"

/* Names again the addresses of each module whose debug file is found. */
int stacks_rename(struct stacks *stacks, const struct debug_search *search, sk_error *error);

/* Fails, giving the IDs, when the search has a user's file that belongs to none of the modules. */
int debug_file_check(const struct debug_search *search, const struct stacks *stacks, sk_error *error);
