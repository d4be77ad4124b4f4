#include "support.h"

#include "source/metrics/prometheus.h"

#include <glob.h>

static struct pool strings;
static struct readings readings;
static sk_error error;

static double reading_of(int32_t shard, const struct metric *metric)
{
    scoped(trace_free_scoped) struct trace *trace = trace_new(NULL);
    readings_add_to_trace(&readings, trace);
    return trace_latest(trace, metric, shard);
}

static int scrape_text(const char *text)
{
    return read_scrape(runtime_named("seastar"), text, strlen(text), 7, &strings, &readings, &error);
}

static int scrape_public(const char *name, size_t piece)
{
    size_t length;
    scoped_free char *text = read_file(&length, "%s/metrics/%s.prom", corpus(), name);
    return read_scrape(runtime_named("seastar"), text, length, piece, &strings, &readings, &error);
}

static void old_scylla_counts_in_nanoseconds(void **state)
{
    assert_int_equal(scrape_public("scylla-2.1.3-4shards", 4096), 0);
    const double gauges[] = { 0.173488, 0.005336, 0.047971, 0.016341 };
    for (int32_t shard = 0; shard < 4; shard++)
        assert_near(reading_of(shard, SHARD_UTILIZATION), gauges[shard], 1e-9);
    assert_near(reading_of(0, SHARD_BUSY), 83.622704138, 1e-9);
}

static void any_prefix_is_detected(void **state)
{
    assert_int_equal(scrape_public("redpanda-21.9.6-metrics", 4096), 0);
    assert_near(reading_of(0, SHARD_UTILIZATION), 0.170514, 1e-9);
    assert_near(reading_of(0, SHARD_BUSY), 1.899, 1e-9);
}

static void how_a_scrape_is_cut_up_makes_no_difference(void **state)
{
    for (int round = 0; round < 50; round++) {
        assert_int_equal(scrape_public("scylla-5-4shards-EXCERPT", 1 + random_below(200)), 0);
        assert_int_equal(readings.values.count, 12);
        assert_near(reading_of(3, SHARD_BUSY), 3.593, 1e-9);
    }
}

/* Returns how many of the file's lines are refused. */
static int faults_in(const char *path)
{
    size_t length;
    scoped_free char *text = read_file(&length, "%s", path);
    int faults = 0;
    for (char *line = text; line < text + length;) {
        char *end = memchr(line, '\n', (size_t)(text + length - line));
        end = end ? end : text + length;
        *end = '\0';
        struct exposed_series series;
        faults += exposition_parse(line, (size_t)(end - line), &series) != NULL;
        line = end + 1;
    }
    return faults;
}

static size_t check_files(const char *pattern, bool (*refused)(const char *name))
{
    char path[4096];
    glob_t found;
    snprintf(path, sizeof path, "%s/%s", corpus(), pattern);
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++)
        if ((faults_in(found.gl_pathv[i]) > 0) != (refused && refused(base_name(found.gl_pathv[i])))) {
            print_error("wrong about %s\n", found.gl_pathv[i]);
            _fail(__FILE__, __LINE__);
        }
    globfree(&found);
    return count;
}

static void every_line_of_the_public_scrapes_parses(void **state)
{
    assert_int_equal(check_files("metrics/*.prom", NULL), 5);
    assert_int_equal(check_files("openmetrics/valid/*.txt", NULL), 44);
}

/* These break OpenMetrics' rules only, and are good Prometheus text. */
static bool malformed_in_both_formats(const char *name)
{
    return !strstr("bad_blank_line.txt bad_no_eof.txt bad_text_after_eof_0.txt bad_value_1.txt bad_value_2.txt "
                   "bad_counter_values_1.txt",
                   name);
}

static void malformed_lines_are_refused(void **state)
{
    assert_int_equal(check_files("openmetrics/invalid/bad_[b-mnv]*.txt", malformed_in_both_formats), 15);
    assert_int_equal(check_files("openmetrics/invalid/bad_timestamp_0.txt", malformed_in_both_formats), 1);
}

static void label_values_are_unescaped(void **state)
{
    char line[] = "m{a=\"x\\\"}, \\\\\\n\",b=\"\",} 1e3 17";
    struct exposed_series series;
    assert_null(exposition_parse(line, strlen(line), &series));
    assert_string_equal(exposition_label(&series, "a"), "x\"}, \\\n");
    assert_near(series.value, 1000, 0);
}

static void a_longer_name_with_the_same_ending_is_another_metric(void **state)
{
    assert_int_equal(
        scrape_text("app_io_reactor_utilization{shard=\"0\"} 99\r\napp_reactor_utilization{shard=\"0\"} 5\r\n"
                    "app_subreactor_utilization{shard=\"1\"} 7\r\napp_reactor_utilization{shard=\"\"} 8"),
        0);
    assert_int_equal(readings.values.count, 1);
    assert_near(reading_of(0, SHARD_UTILIZATION), 5, 0);
}

static void what_is_not_one_nodes_metrics_is_refused(void **state)
{
    static const char *const cases[][2] = {
        { "\n<!DOCTYPE html>\n<html>", "HTML" },
        { "{\"status\":404}", "JSON" },
        { "Welcome to the server", "not Prometheus text" },
        { "", "no load" },
        { "up 1\n", "no load" },
        { "a_reactor_utilization{shard=\"0\",instance=\"x\"} 1\na_reactor_utilization{shard=\"0\",instance=\"y\"} 2\n",
          "several nodes" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(scrape_text(cases[i][0]), -1);
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_scylla_counts_in_nanoseconds),
        cmocka_unit_test(any_prefix_is_detected),
        cmocka_unit_test(how_a_scrape_is_cut_up_makes_no_difference),
        cmocka_unit_test(every_line_of_the_public_scrapes_parses),
        cmocka_unit_test(malformed_lines_are_refused),
        cmocka_unit_test(label_values_are_unescaped),
        cmocka_unit_test(a_longer_name_with_the_same_ending_is_another_metric),
        cmocka_unit_test(what_is_not_one_nodes_metrics_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
