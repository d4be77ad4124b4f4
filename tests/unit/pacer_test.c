/* How long a borrowed CPU is left to its shard between two of our slices. */
#include "support.h"

#include "base/clock.h"
#include "host/pacer.h"

static uint64_t rest_after_a_slice_ns(void)
{
    const uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns < NS_PER_MS)
        continue;
    const uint64_t left_ns = now_ns();
    pacer_yield();
    return now_ns() - left_ns;
}

static void gentle_work_leaves_a_gap_that_is_longer_than_most_requests(void **state)
{
    (void)state;
    const atomic_bool hurry = false;
    scoped(pacer_free_scoped) struct pacer *pacer = pacer_new(0, &hurry, NULL);
    assert_non_null(pacer);
    scoped_cpus hwloc_bitmap_t one = hwloc_bitmap_dup(pacer->allowed);
    hwloc_bitmap_singlify(one);
    pacer_place(pacer, one, TENANCY_BORROWED);
    assert_true(rest_after_a_slice_ns() >= 2 * NS_PER_MS);
    pacer_be_gentle(UINT64_MAX);
    for (int slice = 0; slice < 10; slice++)
        assert_true(rest_after_a_slice_ns() >= 10 * NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gentle_work_leaves_a_gap_that_is_longer_than_most_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
