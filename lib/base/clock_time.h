/* Times of day, as people type and read them. */
#pragma once

#include "base/text.h"

#include <stdint.h>

#define MS_PER_DAY INT64_C(86400000)

struct clock_time {
    int64_t unix_ms;
    int64_t precision_ms; /* "03:12" is a whole minute */
};

/* Takes "03:12", "2026-03-04 03:12:05", ISO 8601, "-10m", "@1772593920" and the like. Without a zone it is local.
 * Without a date it is the last such time up to `latest_ms`. */
int clock_time_parse(const char *text, int64_t now_ms, int64_t latest_ms, struct clock_time *time, sk_error *error);

/* Adds the local time by a format of strftime. */
void text_add_time(struct text *text, const char *format, int64_t unix_ms);

/* Such as "2026-03-04 03:12:05 to 03:12:20 CET". */
void text_add_period(struct text *text, int64_t from_ms, int64_t to_ms);

int64_t unix_now_ms(void);
