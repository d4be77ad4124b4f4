/* One binary that wrote a log, and the names of its addresses. */
#pragma once

#include "symbol/symbolizer.h"

struct program {
    const char *path; /* as it is shown */
    struct module *binary;
    struct budget *budget;
    struct stacks named; /* its addresses that have been looked up */
    struct symbolizer symbolizer;
    unsigned passes; /* over DWARF that is too large to keep */
};

/* It must not move. Close it even after a failure. */
int program_open(struct program *program, const char *file, const char *shown_path, const struct debug_search *search,
                 struct budget *budget, sk_error *error);
void program_close(struct program *program);

/* Whether the log may mean it by that module. */
bool program_is_module(const struct program *program, const struct module_info *module);

/* Whether it has code there; and with `returns_here`, code that ends a call instruction. */
bool program_has_address(const struct program *program, uint64_t offset, bool returns_here);

/* False for a debug file, which has the layout without the code; and for another machine's code. */
bool program_shows_calls(const struct program *program, uint64_t offset);

/* A location of `named`; NULL when memory is exhausted. `known` has the addresses that may be asked for next. */
const struct location *program_look_up(struct program *program, const struct stacks *known, uint64_t offset);
