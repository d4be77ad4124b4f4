/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Bounds on counts and times. The BPF programs include this too, so it needs no C library. */
#pragma once

#include <stdint.h>

static inline uint64_t least_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t most_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t less_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
