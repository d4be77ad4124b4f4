/* A file's DWARF, within a budget. libdw unpacks every compressed section whole, in one call that nothing can stop. So
 * it is given an ELF image in memory instead, which has only the sections that names need, and is filled as they do. */
#pragma once

#include "host/budget.h"

#include <elfutils/libdw.h>

struct dwarf_image;

/* NULL when the file has no DWARF. `fd` stays the caller's. */
struct dwarf_image *dwarf_image_open(int fd, bool with_lines);
void dwarf_image_close(struct dwarf_image *image);

/* The memory that unpacking would still take: of .debug_info alone, and of all the other sections. */
uint64_t dwarf_image_unit_bytes(const struct dwarf_image *image);
uint64_t dwarf_image_table_bytes(const struct dwarf_image *image);

/* Unpacks the other sections and, `with_units`, .debug_info. NULL when the allowance ran out, and then a later call
 * goes on; or when the file is damaged. */
Dwarf *dwarf_image_unpack(struct dwarf_image *image, bool with_units, struct allowance *allowance);

/* For one pass over a .debug_info that is too large: frees the current unit, and unpacks just the start of the next,
 * which says what code it covers. False at the end, or when the allowance ran out. */
bool dwarf_image_next_unit(struct dwarf_image *image, struct allowance *allowance);
/* Unpacks the rest of the current unit. */
bool dwarf_image_load_unit(struct dwarf_image *image, struct allowance *allowance);

/* allowance_permits, but first gives back the pages that libdw has read of a file that is not compressed. */
bool dwarf_image_permits(struct dwarf_image *image, struct allowance *allowance, uint64_t bytes, uint64_t ns);
