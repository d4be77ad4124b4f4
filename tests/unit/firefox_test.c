/* Stalls and merged samples in the export for the Firefox Profiler. tests/cli/firefox.bats checks its layout. */
#include "support.h"

#include "base/json_scoped.h"
#include "output/exports.h"

#include <unistd.h>
#include <zlib.h>

static size_t read_unpacked(void *buffer, size_t length, void *file)
{
    return (size_t)gzread(file, buffer, (unsigned)length);
}

static json_t *exported(const struct ledger *ledger)
{
    scoped_file FILE *file = tmpfile();
    assert_true(export_firefox(file, ledger, ALL_STATES));
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    gzFile packed = gzdopen(dup(fileno(file)), "r");
    json_t *profile = json_load_callback(read_unpacked, packed, JSON_REJECT_DUPLICATES, NULL);
    gzclose(packed);
    assert_non_null(profile);
    return profile;
}

static const json_t *column(const json_t *profile, const char *table, const char *key)
{
    return json_object_get(json_object_get(json_array_get(json_object_get(profile, "threads"), 0), table), key);
}

static size_t samples_between(const json_t *profile, double from_ms, double to_ms)
{
    const json_t *times = column(profile, "samples", "time");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(times); i++) {
        const double time_ms = json_number_value(json_array_get(times, i));
        count += time_ms >= from_ms && time_ms < to_ms;
    }
    return count;
}

static void add_stall(struct trace *trace, uint64_t start_ms, uint64_t length_ms, enum stall_state state)
{
    struct event event = { .kind = EVENT_STALL,
                           .state = state,
                           .count = 1,
                           .start_ns = start_ms * NS_PER_MS,
                           .end_ns = (start_ms + length_ms) * NS_PER_MS,
                           .longest_ns = length_ms * NS_PER_MS };
    trace_add_event(trace, event);
    event.kind = EVENT_STALL_STACK;
    event.count = event.longest_ns;
    trace_add_event(trace, event);
}

/* At 100 Hz. The stall at 3 s is our own doing. */
static struct ledger *stalling_ledger(void)
{
    struct trace *trace = scene(1, "scylla;" TASK ";rebuild 1000\n");
    trace->frequency_hz = 100;
    trace->least_stall_ns = 2 * NS_PER_MS;
    scene_thread(trace, 0, THREAD_WATCHED, 0, SCENE_SECONDS * 1e9);
    add_stall(trace, 1000, 200, STALL_RAN);
    add_stall(trace, 3000, 100, STALL_OURS);
    for (uint64_t i = 0; i < 10; i++)
        add_stall(trace, 5000 + 100 * i, 14, STALL_SLEPT);
    return scene_report(trace)->ledger;
}

static void a_stall_is_a_marker_with_its_cause_and_function(void **state)
{
    scoped_json json_t *profile = exported(stalling_ledger());
    const json_t *data = column(profile, "markers", "data");
    assert_int_equal(json_array_size(data), 11);
    assert_near(json_number_value(json_array_get(column(profile, "markers", "startTime"), 0)), 1000, 0);
    assert_near(json_number_value(json_array_get(column(profile, "markers", "endTime"), 0)), 1200, 0);
    assert_string_equal(json_string_value(json_object_get(json_array_get(data, 0), "reason")), "task");
    assert_string_equal(json_string_value(json_object_get(json_array_get(data, 0), "function")), "rebuild");
    assert_string_equal(json_string_value(json_object_get(json_array_get(data, 1), "reason")), "blocked");
}

static void the_profile_of_stalls_has_their_time_and_no_other(void **state)
{
    struct ledger *ledger = stalling_ledger();
    assert_true(ledger_show_stalls(ledger));
    scoped_json json_t *profile = exported(ledger);
    assert_int_equal(samples_between(profile, 1000, 1200), 20);
    assert_int_equal(samples_between(profile, 5000, 6000), 14);
    assert_int_equal(samples_between(profile, 0, 10000), 34);
}

static void merged_samples_are_spread_over_their_interval(void **state)
{
    scoped_json json_t *profile =
        exported(scene_report(scene(1, "scylla;" TASK " 700\nscylla;" LOOP " 300\n"))->ledger);
    for (int second = 0; second < SCENE_SECONDS; second++)
        assert_int_equal(samples_between(profile, second * 1000, (second + 1) * 1000), 100);
}

static void a_profile_without_threads_has_an_empty_track(void **state)
{
    scoped_json json_t *profile = exported(scene_report(scene(0, NULL))->ledger);
    assert_true(json_is_array(column(profile, "samples", "time")));
    assert_int_equal(samples_between(profile, 0, INFINITY), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stall_is_a_marker_with_its_cause_and_function),
        cmocka_unit_test(the_profile_of_stalls_has_their_time_and_no_other),
        cmocka_unit_test(merged_samples_are_spread_over_their_interval),
        cmocka_unit_test(a_profile_without_threads_has_an_empty_track),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
