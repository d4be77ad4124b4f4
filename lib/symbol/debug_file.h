/* Finding the file that holds a stripped module's symbols and DWARF. libdw's own search cannot look inside a
 * container, and goes to the network unasked. */
#pragma once

#include "symbol/elf_file.h"

struct debug_search {
    int target_root_fd; /* or -1 */
};

/* Opens the file with that build ID, or returns -1. `link_name` is from .gnu_debuglink, and may be NULL. */
int debug_file_open(const struct debug_search *search, const char *module_path, const char *build_id,
                    const char *link_name);
