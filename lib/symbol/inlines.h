/* The functions, inlined or not, that DWARF places at an address. Units and functions are indexed on first use:
 * libdw's own look-ups walk a whole unit each time, and find nothing without .debug_aranges. */
#pragma once

#include "symbol/die_name.h"
#include "trace/stacks.h"

typedef ARRAY(struct range) range_array;

/* With only `dwarf` and `with_split_units` set, it knows no unit yet. */
struct inlines {
    Dwarf *dwarf;
    bool with_split_units;
    Dwarf_CU *last_unit;
    range_array unit_ranges;
    bool sorted;
    ARRAY(struct unit) units;
    struct die_names names;
};

/* Forgets the units so far. */
void inlines_free(struct inlines *inlines);

/* Takes in the file's next unit; `alone`, in place of the earlier ones. False when there is none. */
bool inlines_add_unit(struct inlines *inlines, bool alone);

bool inlines_covers(struct inlines *inlines, uint64_t address);

/* The size of the address's unit, if this would be the first look-up to read it or its lines; else 0. */
uint64_t inlines_unread_bytes(struct inlines *inlines, uint64_t address, bool with_lines);

/* Writes the frames at `address`, innermost first, and returns how many; the last is the function that holds the
 * others. Files and lines cost a pass over the unit's line table, and are left out unless `with_lines`.
 * The strings last as long as `inlines`. */
size_t inlines_find(struct inlines *inlines, uint64_t address, bool with_lines,
                    struct source_frame frames[INLINE_DEPTH_LIMIT]);
