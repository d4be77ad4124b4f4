/* Filling in an sk_error. Each of these accepts a NULL error, and the macros evaluate to -1, or to NULL. */
#pragma once

#include "shardkit.h"

#include <errno.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

PRINTF_LIKE(3) void error_set(sk_error *error, sk_status status, const char *format, ...);

/* Appends ": " and the text for `number`, an errno value, which also decides the status. */
PRINTF_LIKE(3) void error_set_errno(sk_error *error, int number, const char *format, ...);

/* An errno value that Linux has no use for on files. It reads "not a regular file". */
#define ERROR_NOT_REGULAR EMEDIUMTYPE

#define fail(error, status, ...) (error_set(error, status, __VA_ARGS__), -1)
#define fail_errno(error, ...) (error_set_errno(error, errno, __VA_ARGS__), -1)
#define fail_null(error, status, ...) (error_set(error, status, __VA_ARGS__), NULL)
#define fail_errno_null(error, ...) (error_set_errno(error, errno, __VA_ARGS__), NULL)
#define fail_memory(error) fail(error, SK_NO_MEMORY, "out of memory; free some or raise the limit, and try again")

/* Returns `pointer`, having reported exhausted memory if it is NULL. */
void *allocated(void *pointer, sk_error *error);
