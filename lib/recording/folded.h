/* Reads folded stacks: "thread;root;...;leaf COUNT", with _[k] after kernel frames. */
#pragma once

#include "base/input.h"
#include "trace/trace.h"

/* Fills an empty trace with a plain thread for each first frame. It has no times. */
int folded_read(struct input *input, struct trace *trace, sk_error *error);
