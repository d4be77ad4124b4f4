/* Reads folded stacks: "thread;root;...;leaf COUNT", with _[k] after kernel frames. */
#pragma once

#include "observation/observation.h"

/* Fills an empty observation with a plain thread for each first frame. It has no times. */
int folded_read(FILE *file, const char *file_name, struct observation *observation, sk_error *error);
