/* Reads folded stacks: "thread;root;...;leaf COUNT", with _[k] after kernel frames. */
#pragma once

#include "observation/observation.h"

/* Fills an empty observation with a plain thread for each first frame. It has no times. */
int folded_read(FILE *file, const char *file_name, struct observation *observation, sk_error *error);

/* Works out from the threads' names which are shards, and returns the runtime: the catalog's chosen one, else the
 * one that the names point to, else NULL. For inputs that know neither thread ids nor the process's name. */
const struct runtime *folded_find_shards(struct observation *observation, const struct catalog *catalog);
