/* libdw maps the files that it reads, and their owner may cut them short at any time. */
#pragma once

#include <stdbool.h>

/* From now on, what is gone of a mapped file reads as zeros, instead of ending us with SIGBUS. */
void survive_sigbus(void);

bool sigbus_was_caught(void);
