#include "log/stamp.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <time.h>

#define DIGITS "0123456789"
#define UNIX_SECONDS_DIGITS 10
#define UNIX_NS_DIGITS 19

static bool take_number(const char **cursor, size_t least_digits, size_t most_digits, int *value)
{
    const char *next = *cursor;
    int number = 0;
    while (isdigit((unsigned char)*next) && (size_t)(next - *cursor) < most_digits)
        number = number * 10 + (*next++ - '0');
    if ((size_t)(next - *cursor) < least_digits)
        return false;
    *value = number;
    *cursor = next;
    return true;
}

static bool take_mark(const char **cursor, const char *marks)
{
    const bool is_there = **cursor && strchr(marks, **cursor);
    *cursor += is_there;
    return is_there;
}

static bool take_spaces(const char **cursor)
{
    const size_t length = strspn(*cursor, " ");
    *cursor += length;
    return length;
}

/* `names` has three letters for each. */
static bool take_name(const char **cursor, const char *names, int *index)
{
    for (const char *name = names; *name && isupper((unsigned char)**cursor); name += 3)
        if (strncmp(*cursor, name, 3) == 0 && !isalpha((unsigned char)(*cursor)[3])) {
            *index = (int)(name - names) / 3;
            *cursor += 3;
            return true;
        }
    return false;
}

static bool take_month(const char **cursor, struct tm *fields)
{
    return take_name(cursor, "JanFebMarAprMayJunJulAugSepOctNovDec", &fields->tm_mon);
}

static bool take_year(const char **cursor, struct tm *fields)
{
    int year;
    if (!take_number(cursor, 4, 4, &year))
        return false;
    fields->tm_year = year - 1900;
    return true;
}

static void take_fraction(const char **cursor, struct stamp *stamp)
{
    for (stamp->precision_us = US_PER_SECOND; isdigit((unsigned char)**cursor); ++*cursor)
        if (stamp->precision_us > 1)
            stamp->us += (int64_t)(**cursor - '0') * (stamp->precision_us /= 10);
}

/* Leaves the year at 0 if there is none. A date such as 03/04/2025 is passed over, and gives no day. */
static const char *skip_date(const char *text, struct tm *fields)
{
    const char *cursor = text;
    if (take_year(&cursor, fields) && take_mark(&cursor, "-/.") && take_number(&cursor, 2, 2, &fields->tm_mon) &&
        take_mark(&cursor, "-/.") && take_number(&cursor, 2, 2, &fields->tm_mday) && take_mark(&cursor, "T _")) {
        fields->tm_mon--;
        return cursor;
    }
    *fields = (struct tm){ 0 };
    cursor = text;
    if ((take_month(&cursor, fields) && take_spaces(&cursor) && take_number(&cursor, 1, 2, &fields->tm_mday)) ||
        (take_number(&cursor, 1, 2, &fields->tm_mday) && take_mark(&cursor, " -/") && take_month(&cursor, fields))) {
        cursor += strspn(cursor, ",-/ ");
        take_year(&cursor, fields);
        return cursor + strspn(cursor, ",:@ ");
    }
    *fields = (struct tm){ 0 };
    cursor = text + strspn(text, DIGITS "-/.");
    return cursor - text >= 5 && cursor - text <= 10 && *cursor == ' ' ? cursor + 1 : text;
}

static bool take_zone(const char **cursor, int *offset_seconds)
{
    const char *next = *cursor + (**cursor == ' ');
    int hours;
    int minutes = 0;
    const bool is_utc = after_prefix(next, "UTC") || after_prefix(next, "GMT") || **cursor == 'Z';
    next += !is_utc ? 0 : *next == 'Z' ? 1 : 3;
    *cursor = is_utc ? next : *cursor;
    const int sign = *next == '-' ? -1 : 1;
    if (!take_mark(&next, "+-") || !take_number(&next, 2, 2, &hours))
        return is_utc;
    next += *next == ':' && isdigit((unsigned char)next[1]);
    take_number(&next, 2, 2, &minutes);
    *offset_seconds = sign * (hours * 3600 + minutes * 60);
    *cursor = next;
    return true;
}

/* Of fields that are in UTC, in the latest year that has that day. */
static time_t seconds_in_latest_year(struct tm fields, int64_t latest_ms)
{
    struct tm latest;
    gmtime_r(&(time_t){ latest_ms / 1000 }, &latest);
    for (fields.tm_year = latest.tm_year;; fields.tm_year--) {
        struct tm normal = fields;
        const time_t seconds = timegm(&normal);
        if ((seconds <= latest_ms / 1000 && normal.tm_mon == fields.tm_mon) || fields.tm_year < latest.tm_year - 8)
            return seconds;
    }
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
    if (digits > UNIX_NS_DIGITS || digits % 3 != UNIX_SECONDS_DIGITS % 3 || (*cursor != '1' && *cursor != '2'))
        return NULL;
    *stamp = (struct stamp){ .kind = STAMP_UNIX };
    for (size_t i = 0; i < UNIX_SECONDS_DIGITS; i++)
        stamp->us = stamp->us * 10 + (int64_t)(*cursor++ - '0') * US_PER_SECOND;
    take_mark(&cursor, ".");
    take_fraction(&cursor, stamp);
    return isalpha((unsigned char)*cursor) ? NULL : cursor;
}

static const char *skip_clock_time(const char *cursor, int64_t latest_ms, struct stamp *stamp)
{
    struct tm fields = { 0 };
    int weekday;
    int offset_seconds = 0;
    const bool has_weekday = take_name(&cursor, "SunMonTueWedThuFriSat", &weekday);
    cursor = skip_date(cursor + (has_weekday ? strspn(cursor, ", ") : 0), &fields);
    if (!take_number(&cursor, 1, 2, &fields.tm_hour) || !take_mark(&cursor, ":") ||
        !take_number(&cursor, 2, 2, &fields.tm_min) || !take_mark(&cursor, ":") ||
        !take_number(&cursor, 2, 2, &fields.tm_sec) || fields.tm_hour > 23 || fields.tm_min > 59 || fields.tm_sec > 60)
        return NULL;
    *stamp = (struct stamp){ .kind = fields.tm_mday ? STAMP_UNIX : STAMP_RELATIVE };
    cursor += (*cursor == '.' || *cursor == ',') && isdigit((unsigned char)cursor[1]);
    take_fraction(&cursor, stamp);
    if (after_prefix(cursor, " AM") || after_prefix(cursor, " PM")) {
        fields.tm_hour = fields.tm_hour % 12 + 12 * (cursor[1] == 'P');
        cursor += 3;
    }
    const bool has_zone = take_zone(&cursor, &offset_seconds);
    /* A zone's name does not say its offset, so it is taken for ours. */
    const size_t name_length = *cursor == ' ' ? strspn(cursor + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") : 0;
    cursor += !has_zone && name_length >= 3 && name_length <= 4 && cursor[name_length] == 'T' ? name_length + 1 : 0;
    time_t seconds = fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec;
    if (fields.tm_mday) {
        seconds = fields.tm_year ? timegm(&fields) : seconds_in_latest_year(fields, latest_ms);
        seconds -= has_zone ? offset_seconds : local_offset_seconds(seconds);
    }
    stamp->us += seconds * US_PER_SECOND;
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
    if (!scan_decimal(&cursor, &seconds) || seconds > INT32_MAX || !take_mark(&cursor, ".") ||
        strspn(cursor, DIGITS) != 6)
        return 0;
    *stamp = (struct stamp){ .us = (int64_t)seconds * US_PER_SECOND, .kind = STAMP_RELATIVE };
    take_fraction(&cursor, stamp);
    return (uint32_t)(cursor - text);
}
