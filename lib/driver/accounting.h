/* Reads the kernel's accounts of a target into an observation. */
#pragma once

#include "driver/plan.h"
#include "observation/observation.h"

/* Adds the target's threads, marked as the plan says. */
int accounting_add_threads(const sk_target *target, const struct plan *plan, struct observation *observation,
                           sk_error *error);

/* Starts the window, or starts it again. */
void accounting_open_window(const sk_target *target, struct observation *observation);

/* Moves the window's end to now. False, with the end left where it was, when the target is gone. */
bool accounting_extend_window(const sk_target *target, struct observation *observation);
