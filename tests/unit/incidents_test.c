/* Which findings, of one window after another, make one incident. */
#include "support.h"

#include "rules/incidents.h"

static void add(incident_array *incidents, struct incident incident, const char *shards)
{
    scoped_cpus hwloc_bitmap_t set = incident.shards = cpus_parse_list(shards, NULL);
    incident.worst_ms = incident.start_ms;
    assert_true(set && incidents_add(incidents, &incident));
}

static struct incident pegged(int64_t start_ms, int64_t end_ms)
{
    return (struct incident){ .start_ms = start_ms, .end_ms = end_ms, .id = "pegged", .severity = SK_WARNING };
}

static struct incident stall(int64_t start_ms, int64_t length_ms)
{
    return (struct incident){ .start_ms = start_ms,
                              .end_ms = start_ms + length_ms,
                              .id = "stalls",
                              .cause = "task in f",
                              .longest_ms = (double)length_ms,
                              .is_sudden = true };
}

static void trouble_that_moves_between_shards_has_not_lasted(void **state)
{
    scoped(incidents_free) incident_array incidents = { 0 };
    add(&incidents, pegged(0, 2000), "0");
    add(&incidents, pegged(0, 2000), "5");
    add(&incidents, pegged(2000, 4000), "5");
    add(&incidents, pegged(4000, 6000), "1");
    assert_int_equal(incidents.count, 2);
    assert_true(incidents.count && incidents.items[0].end_ms == 4000 &&
                hwloc_bitmap_weight(incidents.items[0].shards) == 2);
}

static void blocking_comes_in_episodes_also_when_it_is_read_by_its_id(void **state)
{
    scoped(incidents_free) incident_array incidents = { 0 };
    for (int64_t start_ms = 0; start_ms < 9000; start_ms += 3000) {
        struct incident episode = { .start_ms = start_ms, .end_ms = start_ms + 1000 };
        incident_name(&episode, "blocked");
        add(&incidents, episode, "0");
    }
    assert_int_equal(incidents.count, 1);
}

static void a_quiet_window_ends_it_but_a_break_in_measuring_does_not(void **state)
{
    scoped(incidents_free) incident_array incidents = { 0 };
    struct incident after_break = pegged(3000, 5000);
    after_break.follows_break = true;
    add(&incidents, pegged(0, 2000), "0");
    add(&incidents, after_break, "0");
    assert_int_equal(incidents.count, 1);
    add(&incidents, pegged(6000, 8000), "0");
    assert_int_equal(incidents.count, 2);
}

static void stalls_join_and_keep_the_time_of_the_longest(void **state)
{
    for (int round = 0; round < 200; round++) {
        scoped(incidents_free) incident_array incidents = { 0 };
        const uint64_t longest = random_below(20);
        int64_t time_ms = 0;
        int64_t longest_at_ms = 0;
        for (uint64_t i = 0; i < 20; i++) {
            time_ms += 1000 + (int64_t)random_below(28000);
            longest_at_ms = i == longest ? time_ms : longest_at_ms;
            add(&incidents, stall(time_ms, i == longest ? 900 : 20 + (int64_t)random_below(800)), i % 2 ? "1" : "2");
        }
        add(&incidents, stall(time_ms + 31000, 20), "1");
        assert_int_equal(incidents.count, 2);
        assert_int_equal(incidents.items[0].worst_ms, longest_at_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trouble_that_moves_between_shards_has_not_lasted),
        cmocka_unit_test(blocking_comes_in_episodes_also_when_it_is_read_by_its_id),
        cmocka_unit_test(a_quiet_window_ends_it_but_a_break_in_measuring_does_not),
        cmocka_unit_test(stalls_join_and_keep_the_time_of_the_longest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
