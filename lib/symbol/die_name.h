/* The qualified name of a function in DWARF, worked out once for each. */
#pragma once

#include "base/intern.h"

#include <elfutils/libdw.h>

typedef ARRAY(uint64_t) offset_array;

/* A zeroed one is empty. Both maps are keyed by an entry's address in memory, which also tells dwz files apart. */
struct die_names {
    struct pool strings;
    struct map name_by_die;
    ARRAY(offset_array) children; /* of the scopes that had to be searched */
    struct map children_by_die;
};

/* "" when it has none. Lasts as long as `names`. */
const char *die_name(struct die_names *names, Dwarf_Die *function);

void die_names_free(struct die_names *names);
