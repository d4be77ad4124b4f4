/* Times and durations, as people type and read them. */
#pragma once

#include "base/text.h"

#include <stdint.h>

#define MS_PER_DAY INT64_C(86400000)
/* The year 9999. */
#define LAST_UNIX_MS INT64_C(253402300799000)
#define TIME_EXAMPLES "03:12, '2026-03-04 03:12:05', 2026-03-04T03:12Z or -10m"
#define DURATION_EXAMPLES "200ms, 30s, 5m or 1h30m"

struct clock_time {
    int64_t unix_ms;
    int64_t precision_ms; /* "03:12" is a whole minute */
};

/* Takes "03:12", "2026-03-04 03:12:05", ISO 8601, "-10m", "@1772593920" and the like. Without a zone it is local.
 * Without a date it is the last such time up to `latest_ms`. */
int clock_time_parse(const char *text, int64_t now_ms, int64_t latest_ms, struct clock_time *time, sk_error *error);

/* A duration of 0 or more, such as "200ms" or "1h30m". A bare number is in the function's own unit. */
bool parse_seconds(const char *text, double *seconds);
bool parse_milliseconds(const char *text, double *ms);

/* Adds the local time by a format of strftime. */
void text_add_time(struct text *text, const char *format, int64_t unix_ms);

/* Such as "2026-03-04 03:12:05 to 03:12:20 CET". */
void text_add_period(struct text *text, int64_t from_ms, int64_t to_ms);

int64_t unix_now_ms(void);
