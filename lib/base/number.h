/* Reading numbers from text, whatever the locale, and arithmetic on shares. */
#pragma once

#include "base/bounds.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define DIGITS "0123456789"

/* These skip blanks, read digits and move the cursor past them. False without a digit, or on overflow. */
bool scan_decimal(const char **cursor, uint64_t *value);
bool scan_hex(const char **cursor, uint64_t *value);

/* Moves the cursor past `count` blank-separated words on its line. */
void skip_words(const char **cursor, unsigned count);

/* These take the whole string or nothing. */
bool parse_decimal(const char *string, uint64_t *value);
bool parse_id(const char *string, int32_t *id);
bool parse_real(const char *string, double *value);
/* Bytes, or with a unit: 512K, 64M, 64 MiB, 1.5g. Every unit is a power of 1,024. */
bool parse_size(const char *string, uint64_t *bytes);

/* NaN, which stands for "not measured" throughout, when there is no whole. */
static inline double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : (double)NAN;
}

/* NaN stays NaN. */
static inline double clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

static inline double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* How much a counter rose, or NaN when it stepped back. */
static inline double rise(uint64_t before, uint64_t after)
{
    return after >= before ? (double)(after - before) : (double)NAN;
}
