/* Finding the file that holds a stripped module's symbols and DWARF. libdw's own search cannot look inside a
 * container, and goes to the network unasked. */
#pragma once

#include "base/error.h"
#include "symbol/elf_file.h"

struct debug_search {
    int target_root_fd;    /* or -1 */
    const char *file;      /* from the user, or NULL; likewise the next */
    const char *directory; /* laid out as /usr/lib/debug, or holding the files themselves */
    bool use_debuginfod;
    bool follows_split_dwarf; /* to wherever a file says that its .dwo files are */
};

/* Opens the file with that build ID, or returns -1. `link_name` is from .gnu_debuglink or .gnu_debugaltlink,
 * and may be NULL. */
int debug_file_open(const struct debug_search *search, const char *module_path, const char *build_id,
                    const char *link_name);

/* The program or library itself: among the user's files, or in perf's cache. */
int debug_file_open_program(const struct debug_search *search, const char *module_path, const char *build_id);
/* The build ID of the user's file. Fails unless it is an ELF file with one. */
int debug_file_build_id(const char *path, char build_id[BUILD_ID_BYTES], sk_error *error);
