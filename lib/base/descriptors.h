/* Keeping file descriptors in hand. A file in /proc that cannot be opened looks like a thread that is gone. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Returns `fd`, for one that will be held. If it is among the last few that we may have, closes it and returns -1
 * with errno set to EMFILE. */
int descriptor_hold(int fd);

/* Fails unless there are enough to work with. */
int descriptors_check(sk_error *error);

/* Whether that many more may be held, by a library that opens them itself. If not, errno is EMFILE. */
bool descriptors_fit(unsigned count);
