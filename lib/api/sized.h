/* Structs that start with their size. A caller built against an older header passes a shorter one, and one built
 * against a newer header a longer one. */
#pragma once

#include "base/error.h"

/* `given` may be NULL. */
int copy_in(void *own, size_t own_size, const void *given, sk_error *error);
int copy_out(void *given, const void *own, size_t own_size);
