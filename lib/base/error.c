#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(sk_error *error, sk_status status, const char *format, ...)
{
    if (!error)
        return;
    /* Built apart, so that an argument may be the error's own message. */
    sk_error built = { .status = status };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(built.message, sizeof built.message, format, arguments);
    va_end(arguments);
    *error = built;
}

static sk_status status_of(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
        return SK_NOT_FOUND;
    case EACCES:
    case EPERM:
        return SK_DENIED;
    case ENOMEM:
        return SK_NO_MEMORY;
    default:
        return SK_SYSTEM;
    }
}

void error_set_errno(sk_error *error, int number, const char *format, ...)
{
    if (!error)
        return;
    char subject[sizeof error->message];
    char reason[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    error_set(error, status_of(number), "%s: %s", subject,
              number == ERROR_NOT_REGULAR ? "not a regular file" : strerror_r(number, reason, sizeof reason));
    error->system_errno = number;
}

void *allocated(void *pointer, sk_error *error)
{
    if (!pointer)
        (void)fail_memory(error);
    return pointer;
}
