/* The records of "perf record -z". */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct record_bytes {
    const uint8_t *start;
    size_t size;
};

bool records_are_compressed(struct record_bytes records);
/* Unpacks them into a nameless file under $TMPDIR or /var/tmp, and maps that. The caller unmaps it. */
int records_unpack(struct record_bytes compressed, struct record_bytes *plain, sk_error *error);
