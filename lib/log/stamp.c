#include "log/stamp.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>

#define UNIX_SECONDS_DIGITS 10
#define UNIX_NS_DIGITS 19

static struct stamp stamp_of(enum stamp_kind kind, int64_t seconds, const struct written_time *time)
{
    return (struct stamp){ .us = seconds * US_PER_SECOND + time->fraction_us,
                           .precision_us = (int32_t)time->precision_us,
                           .kind = kind };
}

static time_t local_offset_seconds(time_t as_utc)
{
    struct tm local = { 0 };
    localtime_r(&as_utc, &local);
    localtime_r(&(time_t){ as_utc - local.tm_gmtoff }, &local);
    return local.tm_gmtoff;
}

/* Seconds with a fraction, or a whole number of them or of their thousandths, millionths or billionths. */
static const char *skip_unix_time(const char *cursor, struct stamp *stamp)
{
    const size_t digits = strspn(cursor, DIGITS);
    int64_t seconds = 0;
    struct written_time time = { 0 };
    if (digits > UNIX_NS_DIGITS || digits % 3 != UNIX_SECONDS_DIGITS % 3 || (*cursor != '1' && *cursor != '2'))
        return NULL;
    for (size_t i = 0; i < UNIX_SECONDS_DIGITS; i++)
        seconds = seconds * 10 + (*cursor++ - '0');
    cursor = scan_fraction(cursor + (*cursor == '.'), &time);
    *stamp = stamp_of(STAMP_UNIX, seconds, &time);
    return isalpha((unsigned char)*cursor) ? NULL : cursor;
}

static const char *skip_clock_time(const char *text, int64_t latest_ms, struct stamp *stamp)
{
    struct written_time time;
    const char *cursor = scan_time(text, &time);
    /* Every logger writes the seconds, and much else looks like hours and minutes. */
    if (!cursor || time.precision_us > US_PER_SECOND)
        return NULL;
    /* A zone's name does not say its offset, so it is taken for ours. */
    const size_t name_length = *cursor == ' ' ? strspn(cursor + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") : 0;
    cursor +=
        !time.has_offset && name_length >= 3 && name_length <= 4 && cursor[name_length] == 'T' ? name_length + 1 : 0;
    time_t seconds = time.fields.tm_hour * 3600 + time.fields.tm_min * 60 + time.fields.tm_sec;
    if (time.has_date) {
        choose_year(&time, latest_ms);
        seconds = timegm(&time.fields);
        seconds -= time.has_offset ? time.offset_seconds : local_offset_seconds(seconds);
    }
    *stamp = stamp_of(time.has_date ? STAMP_UNIX : STAMP_RELATIVE, seconds, &time);
    return seconds >= 0 ? cursor : NULL;
}

uint32_t stamp_read(const char *text, int64_t latest_ms, struct stamp *stamp)
{
    struct stamp found;
    const char *end = strspn(text, DIGITS) >= UNIX_SECONDS_DIGITS ? skip_unix_time(text, &found)
                                                                  : skip_clock_time(text, latest_ms, &found);
    if (!end)
        return 0;
    *stamp = found;
    return (uint32_t)(end - text);
}

uint32_t stamp_read_uptime(const char *text, struct stamp *stamp)
{
    const char *cursor = text;
    uint64_t seconds;
    struct written_time time = { 0 };
    if (!scan_decimal(&cursor, &seconds) || seconds > INT32_MAX || *cursor != '.' || strspn(cursor + 1, DIGITS) != 6)
        return 0;
    cursor = scan_fraction(cursor + 1, &time);
    *stamp = stamp_of(STAMP_RELATIVE, (int64_t)seconds, &time);
    return (uint32_t)(cursor - text);
}
