/* Names the addresses of logged traces, with a binary if there is one. */
#pragma once

#include "symbol/symbolizer.h"

struct backtrace_decoder {
    const char *path; /* of the binary, or NULL */
    struct module *binary;
    struct budget *budget;
    struct stacks named; /* the binary's addresses that have been looked up */
    struct symbolizer symbolizer;
    unsigned passes; /* over DWARF that is too large to keep */
    struct symbol_index kernel;
};

/* `binary` is opened and `shown_path` is its name; both it and `kallsyms` may be NULL. */
int backtrace_decoder_open(struct backtrace_decoder *decoder, const char *binary, const char *shown_path,
                           const char *kallsyms, const struct debug_search *search, struct budget *budget,
                           sk_error *error);
void backtrace_decoder_close(struct backtrace_decoder *decoder);

/* Names one location of a log's. `returns_here` says that it is a caller's, and so must end a call instruction:
 * some releases print a library's offsets without its path, and such a one is marked, not given a wrong name. */
bool backtrace_decoder_name(struct backtrace_decoder *decoder, struct stacks *stacks, uint32_t location,
                            bool returns_here);

/* Names a whole trace, and returns how many frames at its start are the stall detector's own; or -1 without memory. */
int64_t backtrace_decoder_name_trace(struct backtrace_decoder *decoder, struct stacks *stacks, uint32_t stack);

/* The mark in place of a name for an address that is not the binary's. */
#define LIBRARY_MARK "[library]"
