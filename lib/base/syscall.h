/* The names of system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* NULL for a number that this build does not know. */
const char *syscall_name(int64_t number);
bool syscall_is_known(const char *name);

/* Whether the call's first argument is a file descriptor. */
bool syscall_takes_fd(const char *name);
