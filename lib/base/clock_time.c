#include "base/clock_time.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/time_scan.h"

#include <ctype.h>
#include <stdio.h>

#define EXAMPLES "write it as " TIME_EXAMPLES
#define LONGEST_DURATION_MS 1e12
#define ZONE_BYTES 16

struct spelling {
    struct written_time written;
    char zone[ZONE_BYTES]; /* such as CET, or "" */
};

int64_t unix_now_ms(void)
{
    return (int64_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_MS);
}

static struct tm local_fields(int64_t unix_ms)
{
    struct tm fields = { .tm_zone = "" };
    tzset();
    localtime_r(&(time_t){ unix_ms / 1000 }, &fields);
    return fields;
}

static bool skip_word(const char **cursor, const char *word)
{
    const char *start = *cursor + strspn(*cursor, " ");
    if (strncasecmp(start, word, strlen(word)) != 0)
        return false;
    *cursor = start + strlen(word);
    return true;
}

static bool is_end(const char *cursor)
{
    return !cursor[strspn(cursor, " ")];
}

/* One or more numbers, each with its unit: "1h30m", "10 minutes". */
static bool read_duration(const char **cursor, double *ms)
{
    static const struct {
        const char *word;
        double ms;
    } units[] = { { "second", 1e3 }, { "sec", 1e3 },   { "s", 1e3 },  { "minute", 6e4 }, { "min", 6e4 }, { "ms", 1 },
                  { "m", 6e4 },      { "hour", 36e5 }, { "h", 36e5 }, { "day", 864e5 },  { "d", 864e5 } };
    char digits[32];
    *ms = NAN;
    for (int length = 0; sscanf(*cursor, " %31[0-9.]%n", digits, &length) == 1;) {
        double number;
        size_t unit = 0;
        for (*cursor += length; unit < COUNT_OF(units) && !skip_word(cursor, units[unit].word);)
            unit++;
        if (unit == COUNT_OF(units) || !parse_real(digits, &number))
            return false;
        *cursor += strlen(units[unit].word) > 2 && tolower((unsigned char)**cursor) == 's';
        *ms = or_zero(*ms) + number * units[unit].ms;
    }
    return !isnan(*ms);
}

static bool parse_duration(const char *text, double unit_ms, double *units)
{
    if (!parse_real(text, units)) {
        if (!read_duration(&text, units) || !is_end(text))
            return false;
        *units /= unit_ms;
    }
    return *units >= 0 && *units * unit_ms < LONGEST_DURATION_MS;
}

bool parse_seconds(const char *text, double *seconds)
{
    return parse_duration(text, 1000, seconds);
}

bool parse_milliseconds(const char *text, double *ms)
{
    return parse_duration(text, 1, ms);
}

/* "now", "-1h30m", "10 min ago" or "@1772593920". */
static bool read_relative(const char *cursor, int64_t now_ms, struct clock_time *time)
{
    double number;
    if (skip_word(&cursor, "@")) {
        const bool valid = parse_real(cursor, &number) && number >= 0 && number * 1000 <= (double)LAST_UNIX_MS;
        *time = (struct clock_time){ valid ? (int64_t)(number * 1000) : 0, 1000 };
        return valid;
    }
    *time = (struct clock_time){ now_ms, 1000 };
    if (skip_word(&cursor, "now") && is_end(cursor))
        return true;
    const bool has_sign = skip_word(&cursor, "-");
    double back_ms;
    if (!read_duration(&cursor, &back_ms) || has_sign == skip_word(&cursor, "ago") || !is_end(cursor) ||
        back_ms > (double)now_ms)
        return false;
    time->unix_ms -= (int64_t)back_ms;
    return true;
}

static bool read_spelling(const char *text, int64_t now_ms, struct spelling *spelling)
{
    struct written_time *written = &spelling->written;
    char capitals[64] = "";
    for (size_t i = 0; text[i] && i < sizeof capitals - 1; i++)
        capitals[i] = (char)toupper((unsigned char)text[i]);
    const char *cursor = capitals;
    const bool yesterday = skip_word(&cursor, "yesterday");
    /* Such a word is replaced by its date. */
    char dated[sizeof capitals + 32];
    if (yesterday || skip_word(&cursor, "today")) {
        struct tm day = local_fields(now_ms);
        day.tm_mday -= yesterday;
        timegm(&day);
        snprintf(dated, sizeof dated, "%d-%d-%d%s", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday, cursor);
        cursor = dated;
    }
    if (strlen(text) >= sizeof capitals || !(cursor = scan_time(cursor + strspn(cursor, " "), written)))
        return false;
    choose_year(written, now_ms + MS_PER_DAY);
    int length = 0;
    if (!written->has_offset && sscanf(cursor, " %15[A-Z]%n", spelling->zone, &length) == 1 &&
        strlen(spelling->zone) >= 3)
        cursor += length;
    return is_end(cursor) && !written->has_unclear_date && (!written->has_date || written->fields.tm_year >= 70);
}

/* A local time has no moment where the clocks skipped it, and two where they went back. The earlier comes first. */
static size_t find_moments(const struct spelling *spelling, int64_t moments_ms[2])
{
    struct tm fields = spelling->written.fields;
    const int64_t as_utc_ms = timegm(&fields) * 1000 + spelling->written.fraction_us / US_PER_MS;
    size_t count = 0;
    if (spelling->written.has_offset)
        moments_ms[count++] = as_utc_ms - spelling->written.offset_seconds * INT64_C(1000);
    for (int64_t side = -1; side <= 1 && !spelling->written.has_offset; side += 2) {
        const int64_t offset_seconds = local_fields(as_utc_ms + side * MS_PER_DAY).tm_gmtoff;
        const int64_t moment_ms = as_utc_ms - offset_seconds * 1000;
        const struct tm then = local_fields(moment_ms);
        if (then.tm_gmtoff == offset_seconds && (!count || moments_ms[0] != moment_ms) &&
            (!*spelling->zone || strcasecmp(spelling->zone, then.tm_zone) == 0))
            moments_ms[count++] = moment_ms;
    }
    return count;
}

static size_t find_latest_moments(struct spelling *spelling, int64_t latest_ms, int64_t moments_ms[2])
{
    const struct tm day = local_fields(latest_ms);
    spelling->written.fields.tm_year = day.tm_year;
    spelling->written.fields.tm_mon = day.tm_mon;
    for (int shift = 2; shift >= -2; shift--) {
        spelling->written.fields.tm_mday = day.tm_mday + shift;
        const size_t count = find_moments(spelling, moments_ms);
        if (count && moments_ms[0] <= latest_ms)
            return count;
    }
    return 0;
}

int clock_time_parse(const char *text, int64_t now_ms, int64_t latest_ms, struct clock_time *time, sk_error *error)
{
    struct spelling spelling = { 0 };
    int64_t moments_ms[2];
    if (read_relative(text, now_ms, time))
        return 0;
    if (!read_spelling(text, now_ms, &spelling))
        return fail(error, SK_BAD_INPUT, "'%s' is %s; " EXAMPLES, text,
                    pattern_matches("*/*/*", text) && spelling.written.has_unclear_date
                        ? "ambiguous, as the day or the month may be first"
                        : "not a time");
    struct tm normal = spelling.written.fields;
    if (spelling.written.has_date && (timegm(&normal) < 0 || normal.tm_mon != spelling.written.fields.tm_mon))
        return fail(error, SK_BAD_INPUT, "'%s' has a day that its month does not; " EXAMPLES, text);
    const size_t count = spelling.written.has_date ? find_moments(&spelling, moments_ms)
                                                   : find_latest_moments(&spelling, latest_ms, moments_ms);
    if (!count && *spelling.zone)
        return fail(error, SK_BAD_INPUT, "%s is not this machine's zone at that time; give an offset, such as +02:00",
                    spelling.zone);
    if (!count)
        return fail(error, SK_BAD_INPUT, "'%s' did not happen, as the clocks went forward; give an offset or UTC",
                    text);
    scoped_text struct text zones = { 0 };
    if (count == 2) {
        text_add_time(&zones, "%z or ", moments_ms[0]);
        text_add_time(&zones, "%z", moments_ms[1]);
        return fail(error, SK_BAD_INPUT, "'%s' is ambiguous, as the clocks went back and it happened twice; add %s",
                    text, text_string(&zones));
    }
    *time = (struct clock_time){ moments_ms[0],
                                 (int64_t)most_of((uint64_t)spelling.written.precision_us / US_PER_MS, 1000) };
    return 0;
}

void text_add_time(struct text *text, const char *format, int64_t unix_ms)
{
    char spelled[96];
    const struct tm fields = local_fields(unix_ms);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    text_add_bytes(text, spelled, strftime(spelled, sizeof spelled, format, &fields));
#pragma GCC diagnostic pop
}

void text_add_period(struct text *text, int64_t from_ms, int64_t to_ms)
{
    const struct tm from = local_fields(from_ms);
    const struct tm to = local_fields(to_ms);
    text_add_time(text, from.tm_gmtoff == to.tm_gmtoff ? "%F %T to " : "%F %T %Z to ", from_ms);
    text_add_time(text, from.tm_yday == to.tm_yday && from.tm_year == to.tm_year ? "%T %Z" : "%F %T %Z", to_ms);
}
