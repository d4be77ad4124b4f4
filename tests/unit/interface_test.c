/* A program built against the first release must find every member and constant where it was. */
#include "support.h"

#define AT(type, member, offset) assert_int_equal(offsetof(type, member), offset)

static void members_stay_where_they_were(void **state)
{
    AT(sk_error, system_errno, 4);
    AT(sk_error, message, 8);
    assert_int_equal(sizeof(sk_error), 1024);
    const size_t find[] = { offsetof(sk_find_options, size), offsetof(sk_find_options, name),
                            offsetof(sk_find_options, pid), offsetof(sk_find_options, runtime),
                            offsetof(sk_find_options, sysroot) };
    for (size_t i = 0; i < COUNT_OF(find); i++)
        assert_int_equal(find[i], 8 * i);
    AT(sk_shard, shard, 8);
    AT(sk_shard, pid, 12);
    AT(sk_shard, tid, 16);
    AT(sk_shard, pinned, 20);
    AT(sk_shard, name, 24);
    AT(sk_shard, cpus, 32);
    AT(sk_profile_options, shards, 8);
    AT(sk_profile_options, cpus, 16);
    AT(sk_profile_options, metrics, 24);
    AT(sk_profile_options, seconds, 32);
    AT(sk_profile_options, threshold, 40);
    AT(sk_profile_options, frequency_hz, 48);
    AT(sk_profile_options, stack_bytes, 52);
    AT(sk_profile_options, flags, 56);
    AT(sk_profile_options, progress, 64);
    AT(sk_profile_options, context, 72);
    AT(sk_profile_options, ca_file, 80);
    AT(sk_profile_options, certificate_file, 88);
    AT(sk_profile_options, key_file, 96);
    AT(sk_profile_options, credentials_file, 104);
    AT(sk_profile_options, memory_bytes, 112);
    AT(sk_ledger, shard, 8);
    AT(sk_ledger, tid, 12);
    const size_t ledger[] = { offsetof(sk_ledger, samples), offsetof(sk_ledger, utilization),
                              offsetof(sk_ledger, load),    offsetof(sk_ledger, sampled_load),
                              offsetof(sk_ledger, work),    offsetof(sk_ledger, kernel),
                              offsetof(sk_ledger, polling), offsetof(sk_ledger, unknown),
                              offsetof(sk_ledger, waiting), offsetof(sk_ledger, throttled),
                              offsetof(sk_ledger, blocked), offsetof(sk_ledger, sleeping) };
    for (size_t i = 0; i < COUNT_OF(ledger); i++)
        assert_int_equal(ledger[i], 16 + 8 * i);
    AT(sk_function, name, 8);
    AT(sk_function, state, 16);
    AT(sk_function, percent, 24);
    AT(sk_finding, id, 8);
    AT(sk_finding, message, 16);
    AT(sk_finding, advice, 24);
    AT(sk_finding, severity, 32);
    AT(sk_finding, shard, 36);
}

static void constants_keep_their_values(void **state)
{
    const int statuses[] = { SK_OK, SK_BAD_INPUT, SK_NOT_FOUND, SK_DENIED, SK_TIMED_OUT, SK_NO_MEMORY, SK_SYSTEM };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_int_equal(statuses[i], i);
    assert_memory_equal(((int[]){ SK_NOTE, SK_WARNING, SK_CRITICAL, SK_PROFILE_HOTTEST, SK_PROFILE_POLLING }),
                        ((int[]){ 0, 1, 2, 1, 2 }), 5 * sizeof(int));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_stay_where_they_were),
        cmocka_unit_test(constants_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
