#include "base/time_scan.h"

#include "base/text.h"

#include <ctype.h>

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

/* Three letters of a name are enough. `names` ends with NULL. */
static bool take_name(const char **cursor, const char *const *names, int *index)
{
    size_t length = 0;
    while (isupper((unsigned char)**cursor) && isalpha((unsigned char)(*cursor)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i]; i++)
        if (**cursor == *names[i] && strncasecmp(*cursor, names[i], length) == 0) {
            *index = i;
            *cursor += length;
            return true;
        }
    return false;
}

static bool take_year(const char **cursor, struct written_time *time)
{
    int year;
    time->has_year = take_number(cursor, 4, 4, &year);
    time->fields.tm_year = time->has_year ? year - 1900 : 0;
    return time->has_year;
}

static bool take_day(const char **cursor, struct written_time *time)
{
    return take_number(cursor, 1, 2, &time->fields.tm_mday) && time->fields.tm_mday >= 1 && time->fields.tm_mday <= 31;
}

static bool take_month(const char **cursor, struct written_time *time)
{
    return take_number(cursor, 1, 2, &time->fields.tm_mon) && --time->fields.tm_mon >= 0 && time->fields.tm_mon < 12;
}

static bool take_month_name(const char **cursor, struct written_time *time)
{
    static const char *const names[] = { "January", "February",  "March",   "April",    "May",      "June", "July",
                                         "August",  "September", "October", "November", "December", NULL };
    return take_name(cursor, names, &time->fields.tm_mon);
}

/* "2026-03-04" or "04.03.2026". */
static const char *skip_numeric_date(const char *text, struct written_time *time)
{
    const char *cursor = text;
    if (take_year(&cursor, time) ? take_mark(&cursor, "-/.") && take_month(&cursor, time) &&
                                       take_mark(&cursor, "-/.") && take_day(&cursor, time)
                                 : take_day(&cursor, time) && take_mark(&cursor, ".") && take_month(&cursor, time) &&
                                       take_mark(&cursor, ".") && take_year(&cursor, time))
        return !*cursor || take_mark(&cursor, "T_, ") ? cursor + strspn(cursor, " ") : NULL;
    return NULL;
}

/* "Mar 4" or "4 Mar", with or without a year. */
static const char *skip_named_date(const char *cursor, struct written_time *time)
{
    if (take_month_name(&cursor, time)) {
        const size_t spaces = strspn(cursor, " ");
        cursor += spaces;
        if (!spaces || !take_day(&cursor, time))
            return NULL;
    } else if (!take_day(&cursor, time) || !take_mark(&cursor, " -/") || !take_month_name(&cursor, time)) {
        return NULL;
    }
    cursor += strspn(cursor, ",-/ ");
    take_year(&cursor, time);
    return cursor + strspn(cursor, ",:@ ");
}

static const char *skip_date(const char *text, struct written_time *time)
{
    static const char *const weekdays[] = { "Sunday",   "Monday", "Tuesday",  "Wednesday",
                                            "Thursday", "Friday", "Saturday", NULL };
    const char *end;
    if (take_name(&text, weekdays, &time->fields.tm_wday))
        text += strspn(text, ", ");
    time->has_date = (end = skip_numeric_date(text, time)) || (end = skip_named_date(text, time));
    if (time->has_date)
        return end;
    const size_t length = strspn(text, "0123456789-/.");
    time->has_unclear_date = length >= 5 && length <= 10 && (text[length] == ' ' || !text[length]);
    return time->has_unclear_date ? text + length + (text[length] == ' ') : text;
}

const char *scan_fraction(const char *text, struct written_time *time)
{
    for (time->precision_us = US_PER_SECOND; isdigit((unsigned char)*text); text++)
        if (time->precision_us > 1)
            time->fraction_us += (*text - '0') * (time->precision_us /= 10);
    return text;
}

static const char *skip_time_of_day(const char *cursor, struct written_time *time)
{
    struct tm *fields = &time->fields;
    if (!take_number(&cursor, 1, 2, &fields->tm_hour) || !take_mark(&cursor, ":") ||
        !take_number(&cursor, 2, 2, &fields->tm_min) || fields->tm_hour > 23 || fields->tm_min > 59)
        return NULL;
    time->precision_us = INT64_C(60) * US_PER_SECOND;
    if (take_mark(&cursor, ":")) {
        if (!take_number(&cursor, 2, 2, &fields->tm_sec) || fields->tm_sec > 60)
            return NULL;
        cursor =
            scan_fraction(cursor + ((*cursor == '.' || *cursor == ',') && isdigit((unsigned char)cursor[1])), time);
    }
    const char *half = cursor + (*cursor == ' ');
    if (fields->tm_hour > 12 || (*half != 'A' && *half != 'P') || half[1] != 'M' || isalnum((unsigned char)half[2]))
        return cursor;
    fields->tm_hour = fields->tm_hour % 12 + 12 * (*half == 'P');
    return half + 2;
}

static bool take_zone(const char **cursor, int32_t *offset_seconds)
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

const char *scan_time(const char *text, struct written_time *time)
{
    *time = (struct written_time){ .precision_us = INT64_C(86400) * US_PER_SECOND };
    const char *cursor = skip_date(text, time);
    if (!*cursor)
        return time->has_date ? cursor : NULL;
    if ((cursor = skip_time_of_day(cursor, time)))
        time->has_offset = take_zone(&cursor, &time->offset_seconds);
    return cursor;
}

void choose_year(struct written_time *time, int64_t latest_ms)
{
    struct tm latest;
    if (!time->has_date || time->has_year)
        return;
    gmtime_r(&(time_t){ latest_ms / 1000 }, &latest);
    /* Two leap years are at most eight years apart. */
    for (time->fields.tm_year = latest.tm_year; time->fields.tm_year >= latest.tm_year - 8; time->fields.tm_year--) {
        struct tm normal = time->fields;
        if (timegm(&normal) <= latest_ms / 1000 && normal.tm_mon == time->fields.tm_mon)
            return;
    }
}
