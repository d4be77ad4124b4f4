/* The names in one ELF file and its debug file. */
#pragma once

#include "symbol/debug_file.h"
#include "symbol/inlines.h"

struct symbols;

struct named_address {
    struct source_frame frames[INLINE_DEPTH_LIMIT]; /* innermost first; good until the next look-up */
    size_t count;                                   /* at least 1 */
    bool unnamed;                                   /* the one frame is "module+offset" */
};

/* `fd` may be -1, and stays the caller's. `search` must outlive the result. NULL when memory is exhausted. */
struct symbols *symbols_open(const char *path, int fd, const struct debug_search *search);
void symbols_close(struct symbols *symbols);

void symbols_find(struct symbols *symbols, uint64_t offset, bool with_lines, struct named_address *named);
