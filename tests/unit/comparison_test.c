/* The noise floor of a comparison, on samples drawn from known distributions. */
#include "support.h"

#include "analysis/comparison.h"

#define FUNCTIONS 200
#define ROUNDS 100

/* Function N has 1/(N + 1) of the first one's samples, as in real profiles. `extra_percent` go to function 9. */
static void draw(struct text *folded, int32_t shard, unsigned samples, unsigned extra_percent)
{
    uint64_t limits[FUNCTIONS];
    unsigned counts[FUNCTIONS] = { 0 };
    for (size_t i = 0; i < FUNCTIONS; i++)
        limits[i] = (i ? limits[i - 1] : 0) + 100000 / (i + 1);
    while (samples--) {
        const uint64_t lot = random_below(limits[FUNCTIONS - 1]);
        size_t function = 0;
        while (limits[function] <= lot)
            function++;
        counts[random_below(100) < extra_percent ? 9 : function]++;
    }
    scoped_text struct text thread = { 0 };
    text_add(&thread, shard ? "reactor-%d" : "scylla", shard);
    for (size_t i = 0; i < FUNCTIONS; i++)
        if (counts[i])
            text_add(folded, "%s;" TASK ";f%zu %u\n", text_string(&thread), i, counts[i]);
}

/* Shard 0 against the rest. Takes over the scene. */
static void compare_scene(struct trace *trace, struct comparison *comparison)
{
    const struct ledger *ledger = scene_report(trace)->ledger;
    scoped_cpus hwloc_bitmap_t first = cpus_parse_list("0", NULL);
    scoped_cpus hwloc_bitmap_t rest = cpus_parse_list("1-99", NULL);
    const struct side sides[SIDES] = { { ledger, first }, { ledger, rest } };
    assert_int_equal(compare_sides(sides, ALL_STATES, comparison, NULL), 0);
}

static void compare_draws(unsigned samples, unsigned extra_percent, int32_t peers, unsigned peer_samples,
                          struct comparison *comparison)
{
    scoped_text struct text folded = { 0 };
    for (int32_t shard = 0; shard <= peers; shard++)
        draw(&folded, shard, shard ? peer_samples : samples, shard ? 0 : extra_percent);
    compare_scene(scene(peers + 1, text_string(&folded)), comparison);
}

static void two_draws_from_one_distribution_do_not_differ(void **state)
{
    static const struct {
        unsigned samples, peer_samples;
        int32_t peers;
    } cases[] = { { 30, 30, 1 }, { 500, 500, 1 }, { 5000, 5000, 1 }, { 50, 5000, 1 }, { 200, 200, 15 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unsigned alarms = 0;
        for (int round = 0; round < ROUNDS; round++) {
            scoped(comparison_free) struct comparison comparison = { 0 };
            compare_draws(cases[i].samples, 0, cases[i].peers, cases[i].peer_samples, &comparison);
            alarms += comparison_functions_differ(&comparison) || comparison_states_differ(&comparison);
        }
        assert_in_range(alarms, 0, ROUNDS / 100);
    }
}

/* Function 9 goes from 1.7% to 5.6%, which is ten standard deviations. */
static void a_real_shift_is_found_in_its_function(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        scoped(comparison_free) struct comparison comparison = { 0 };
        compare_draws(5000, 4, 1, 5000, &comparison);
        const struct difference *first = comparison.functions.items;
        assert_string_equal(first->function, "f9");
        assert_true(is_significant(first->percent[0], first->percent[1], first->noise));
    }
}

static double noise_among(size_t functions)
{
    scoped_text struct text folded = { 0 };
    scoped(comparison_free) struct comparison comparison = { 0 };
    text_add(&folded, "scylla;" TASK ";half 5100\nscylla;" TASK ";rest 4900\nreactor-1;" TASK ";half 4900\n");
    for (size_t i = 0; i < functions; i++)
        text_add(&folded, "reactor-1;" TASK ";f%zu %zu\n", i, 5100 / functions);
    compare_scene(scene(2, text_string(&folded)), &comparison);
    array_each (row, &comparison.functions)
        if (equal(row->function, "half"))
            return row->noise;
    return NAN;
}

/* The difference of two halves of 10,000 samples has a standard deviation of 0.707 points. By a table of the normal
 * distribution, 1% over 10 figures takes 3.29 of those, and over 1,000 it takes 4.42. */
static void the_floor_rises_with_the_number_of_functions(void **state)
{
    assert_near(noise_among(1) / 0.707, 3.29 + 0.4, 0.4);
    assert_near(noise_among(1020) / 0.707, 4.42 + 0.4, 0.4);
}

static void a_state_can_differ_where_no_function_does(void **state)
{
    struct trace *trace = scene(2, "scylla;" TASK ";f 2000\nreactor-1;" TASK ";f 2000\n");
    scoped(comparison_free) struct comparison comparison = { 0 };
    scene_time(trace, 0, 40, 0);
    scene_time(trace, 1, 40, 20);
    compare_scene(trace, &comparison);
    assert_false(comparison_functions_differ(&comparison));
    assert_true(comparison_states_differ(&comparison));
}

static void a_few_samples_do_not_differ_from_none(void **state)
{
    struct trace *trace = scene(2, "scylla;" TASK ";f 2\n");
    scoped(comparison_free) struct comparison comparison = { 0 };
    scene_time(trace, 0, 2, 0);
    scene_time(trace, 1, 0, 0);
    scene_shard(trace, 1)->sampled = true;
    compare_scene(trace, &comparison);
    assert_near(comparison.functions.items[0].percent[0], 2, 0.01);
    assert_false(comparison_functions_differ(&comparison));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_draws_from_one_distribution_do_not_differ),
        cmocka_unit_test(a_real_shift_is_found_in_its_function),
        cmocka_unit_test(the_floor_rises_with_the_number_of_functions),
        cmocka_unit_test(a_state_can_differ_where_no_function_does),
        cmocka_unit_test(a_few_samples_do_not_differ_from_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
