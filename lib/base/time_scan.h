/* The one parser of written dates and times of day, for logs and for what people type. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define US_PER_MS 1000
#define US_PER_SECOND 1000000

/* What a text says. Which moment that is depends on the zone and the year, where it does not say those. */
struct written_time {
    struct tm fields;
    bool has_date, has_year, has_offset;
    bool has_unclear_date; /* such as 03/04/2025, which is passed over */
    int32_t offset_seconds;
    int64_t fraction_us;
    int64_t precision_us; /* "03:12" is a whole minute, and a date alone a whole day */
};

/* Reads a date, a time of day or both at the start of the text. Returns what follows, or NULL.
 * T, Z, UTC, AM and PM must be capitals, as must the first letter of a name. */
const char *scan_time(const char *text, struct written_time *time);

/* Reads the digits after a decimal point, of which there may be none. Returns what follows. */
const char *scan_fraction(const char *text, struct written_time *time);

/* Gives a date without a year the last one in which it is no later than `latest_ms`, if it were in UTC. */
void choose_year(struct written_time *time, int64_t latest_ms);
