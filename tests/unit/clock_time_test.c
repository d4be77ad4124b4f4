/* Times as people type them. The expected values are worked out by hand, for Berlin in winter. */
#include "support.h"

#include "base/clock_time.h"
#include "log/stamp.h"

/* 2026-03-04 03:12:00 UTC, and six hours later. */
#define THEN INT64_C(1772593920)
#define NOW_MS ((THEN + INT64_C(21600)) * 1000)
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

static void assert_reads_as(const char *text, int64_t unix_ms)
{
    struct clock_time time = { 0 };
    if (clock_time_parse(text, NOW_MS, NOW_MS, &time, NULL) < 0 || time.unix_ms != unix_ms)
        print_error("'%s' was misread\n", text);
    assert_int_equal(time.unix_ms, unix_ms);
}

static void each_spelling_gives_its_moment(void **state)
{
    static const struct {
        const char *text;
        int64_t seconds;
    } cases[] = {
        { "04:12", 0 },
        { "4:12", 0 },
        { " 04:12:05 ", 5 },
        { "4:12 AM", 0 },
        { "4:12pm", -43200 },
        { "23:12", -18000 },
        { "04:12 cet", 0 },
        { "03:12 UTC", 0 },
        { "03:12z", 0 },
        { "08:42 +05:30", 0 },
        { "2026-03-04 04:12", 0 },
        { "2026/03/04 04:12", 0 },
        { "04.03.2026 04:12", 0 },
        { "4 Mar 2026 04:12", 0 },
        { "March 4, 2026 04:12", 0 },
        { "wed mar 4 04:12", 0 },
        { "2026-3-4 04:12", 0 },
        { "2026-03-04", -15120 },
        { "Mar 4", -15120 },
        { "today", -15120 },
        { "2026-03-04T03:12:00Z", 0 },
        { "2026-03-03t22:12:00-0500", 0 },
        { "2026-03-04 04:12:00,000 +01", 0 },
        { "Yesterday 04:12", -86400 },
        { "today 04:12", 0 },
        { "@1772593920", 0 },
        { "now", 21600 },
        { "-10m", 21000 },
        { "now-6h", 0 },
        { "-5h30m", 1800 },
        { "10 minutes ago", 21000 },
    };
    setenv("TZ", BERLIN, true);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reads_as(cases[i].text, (THEN + cases[i].seconds) * 1000);
}

static void a_doubtful_time_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        { "03/04/2026 03:12", "the day or the month may be first" },
        { "2026-10-25 02:30", "happened twice; add +0200 or +0100" },
        { "2026-03-29 02:30", "did not happen" },
        { "2026-02-30 03:12", "its month does not" },
        { "03:12 PST", "give an offset" },
        { "03/04/2026", "the day or the month may be first" },
        { "2026-13-04 03:12", "not a time" },
        { "1969-12-31 03:12", "not a time" },
        { "25:00", "not a time" },
        { "13:00 pm", "not a time" },
        { "-10", "not a time" },
        { "-99999d", "not a time" },
        { "", "not a time" },
    };
    setenv("TZ", BERLIN, true);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sk_error error;
        assert_int_equal(clock_time_parse(cases[i][0], NOW_MS, NOW_MS, &(struct clock_time){ 0 }, &error), -1);
        assert_contains(error.message, cases[i][1]);
    }
}

static void what_is_printed_reads_back_in_any_zone(void **state)
{
    static const char *const zones[] = { "UTC0", BERLIN, "IST-5:30", "PST8PDT,M3.2.0,M11.1.0",
                                         "NZST-12NZDT,M9.5.0,M4.1.0/3" };
    static const char *const formats[] = { "%F %T %z", "%FT%T%z", "%F %T %Z" };
    for (int round = 0; round < 5000; round++) {
        const int64_t unix_ms = (THEN + (int64_t)random_below(UINT64_C(366) * 86400)) * 1000;
        scoped_text struct text text = { 0 };
        setenv("TZ", zones[random_below(COUNT_OF(zones))], true);
        text_add_time(&text, formats[random_below(COUNT_OF(formats))], unix_ms);
        assert_reads_as(text_string(&text), unix_ms);
    }
}

static void a_duration_takes_units_and_a_bare_number_has_the_default(void **state)
{
    static const struct {
        const char *text;
        double seconds, ms;
    } cases[] = {
        { "0", 0, 0 },         { "2.5", 2.5, 2.5 },        { ".5s", 0.5, 500 },       { "250ms", 0.25, 250 },
        { "2m", 120, 120000 }, { "1h30m", 5400, 5400000 }, { "3 mins", 180, 180000 }, { "1d", 86400, 86400000 }
    };
    static const char *const refused[] = {
        "", "s", "-1", "-1s", "1x", "1h30", "1.2.3s", "1mss", "nan", "inf", "03:12"
    };
    double seconds;
    double ms;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(parse_seconds(cases[i].text, &seconds) && seconds == cases[i].seconds);
        assert_true(parse_milliseconds(cases[i].text, &ms) && ms == cases[i].ms);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(parse_seconds(refused[i], &seconds));
}

static void a_log_stamp_can_be_typed_as_a_time(void **state)
{
    static const char *const stamps[] = {
        "2026-03-04 04:12:00,250",        "2026-03-04T03:12:00.250000Z",    "Mar  4 04:12:00.250",
        "04/Mar/2026:04:12:00.250 +0100", "Wed 2026-03-04 04:12:00.25 CET", "Mar 4, 2026 @ 04:12:00.250"
    };
    setenv("TZ", BERLIN, true);
    for (size_t i = 0; i < COUNT_OF(stamps); i++) {
        struct stamp stamp;
        assert_reads_as(stamps[i], THEN * 1000 + 250);
        assert_int_equal(stamp_read(stamps[i], NOW_MS, &stamp), strlen(stamps[i]));
        assert_int_equal(stamp.us, THEN * 1000000 + 250000);
    }
    assert_int_equal(stamp_read("2026-03-04 04:12 shard", NOW_MS, &(struct stamp){ 0 }), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_gives_its_moment),
        cmocka_unit_test(a_doubtful_time_is_refused_with_its_cause),
        cmocka_unit_test(what_is_printed_reads_back_in_any_zone),
        cmocka_unit_test(a_duration_takes_units_and_a_bare_number_has_the_default),
        cmocka_unit_test(a_log_stamp_can_be_typed_as_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
