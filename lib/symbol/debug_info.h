/* Adds inlined frames and lines to the named addresses of one module, as far as memory and time allow. */
#pragma once

#include "symbol/symbols.h"
#include "trace/stacks.h"

struct debug_info;

/* NULL when the module has no DWARF. `path` and `search` must outlive the result. */
struct debug_info *debug_info_open(const struct symbols *symbols, const char *path, const struct debug_search *search,
                                   bool with_lines);
void debug_info_close(struct debug_info *info);

/* Whether its units are too large to keep unpacked, so that each call of the next function reads the whole file. */
bool debug_info_is_streamed(const struct debug_info *info, const struct allowance *allowance);

/* Takes the locations to NAMING_FULL, the first ones first. One that keeps its stage did not fit, and the allowance
 * says why. False when memory is exhausted. */
bool debug_info_name(struct debug_info *info, struct stacks *stacks, const index_array *locations,
                     struct allowance *allowance);
