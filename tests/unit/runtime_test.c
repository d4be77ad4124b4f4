#include "support.h"

#include "runtime/catalog.h"

#include <fnmatch.h>

#define HEAD "[runtime]\nformat = 1\nname = mine\n"

static struct runtime *parse(const char *text, sk_error *error)
{
    scoped_file FILE *file = fmemopen((void *)text, strlen(text), "r");
    return runtime_parse(file, "mine.ini", error);
}

static void a_file_reads_as_people_save_it(void **state)
{
    scoped(runtime_free_scoped) struct runtime *runtime = parse(
        "\xef\xbb\xbf[runtime]\r\n  format=1\r\n\tname = \"mine\"  \r\n\r\n; note\r\n[Work]\r\n  FRAME = a::b # why\r\n"
        "  frame = f()::{lambda()#1}::operator() ; why\r\nframe='c'",
        NULL);
    assert_string_equal(runtime->name, "mine");
    assert_int_equal(runtime->frames.count, 3);
    assert_non_null(runtime_match_frame(runtime, "a::b"));
    assert_non_null(runtime_match_frame(runtime, "f()::{lambda()#1}::operator()"));
    assert_non_null(runtime_match_frame(runtime, "c"));
    assert_null(runtime_match_frame(runtime, "a::bc"));
}

static void a_frame_matches_in_either_form_as_fnmatch_says(void **state)
{
    for (int round = 0; round < 20000; round++) {
        char pattern[8] = "";
        char plain[12] = "f";
        char whole[24];
        for (uint64_t i = 0, length = random_below(sizeof pattern); i < length; i++)
            pattern[i] = "ab*f"[random_below(4)];
        for (uint64_t i = 1, length = random_below(sizeof plain); i < length; i++)
            plain[i] = "ab"[random_below(2)];
        snprintf(whole, sizeof whole, "%s<ffa>(bf)", plain);
        scoped(frame_name_free) struct frame_name name = frame_name_of(whole);
        assert_int_equal(frame_name_matches_qualified(&name, pattern), !fnmatch(pattern, plain, 0));
        assert_int_equal(frame_name_matches(&name, pattern),
                         !fnmatch(pattern, plain, 0) || !fnmatch(pattern, whole, 0));
    }
    scoped(frame_name_free) struct frame_name name = frame_name_of("task<int>::run<long>()");
    assert_true(frame_name_matches_qualified(&name, "task<*>::run<*>"));
}

static void an_error_names_file_line_and_key(void **state)
{
    static const char *const cases[][2] = {
        { HEAD "[work]\nfrmae = x\n", "mine.ini:5: [work] has no key 'frmae'; use one of frame" },
        { HEAD "\n[wrok]\nframe = x\n", "mine.ini:6: 'frame' is under [wrok]" },
        { HEAD "[endpoint]\nport = 70000\n", "mine.ini:5: 'port' must be" },
        { HEAD "[metrics]\nbusy = busy_total\n", "mine.ini:5: 'busy' must be a metric's name and its unit" },
        { HEAD "[shards]\nthread = worker\n", "mine.ini:5: 'thread' needs %shard" },
        { HEAD "[metrics]\nbusy = cycles ticks\n", "mine.ini:5: 'busy' in ticks needs a 'total'" },
        { HEAD "[polling]\nmode = spin\n", "mine.ini:5: 'mode' must be rules, optional, never, counters or leaves" },
        { HEAD "[work]\nframe =\n", "mine.ini:5: 'frame' has no value" },
        { HEAD "[finding hints]\nwhen = written >\n", "mine.ini:5: 'when' " },
        { HEAD "[finding hints]\nwhen = %written > 1\n", "mine.ini:5: 'when' " },
        { HEAD "[finding hints]\nmessage = %hints wait\n", "mine.ini:5: 'message' has a %figure that is not known" },
        { HEAD "[finding hints]\nwhen = 1\nmessage = m\n", "has no 'advice'" },
        { HEAD "[finding hints]\nseverity = grave\n", "mine.ini:5: 'severity' can only be: note, cause" },
        { HEAD "[finding Many Hints]\nwhen = 1\n", "must be [finding ID] or [finding ID CAUSE]" },
        { HEAD "[requests read]\nlatency = read_latency us\n",
          "mine.ini:5: 'latency' must be a metric that ends in _bucket" },
        { HEAD "[activity]\nframe = x\n", "needs a name of its own" },
        { HEAD "name = again\n", "mine.ini:4: 'name' is given twice" },
        { HEAD "just words\n", "mine.ini:4: write '[section]' or 'key = value'" },
        { "[runtime]\nformat = 2\n", "mine.ini:2: 'format' is not 1" },
        { "[runtime]\nname = x\n", "mine.ini: add 'format = 1'" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sk_error error;
        assert_null(parse(cases[i][0], &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void a_long_line_is_refused_and_never_cut(void **state)
{
    for (int length = 185; length < 200; length++) {
        scoped_text struct text text = { 0 };
        text_add(&text, HEAD "[work]\nframe = %0*d\n", length, 7);
        sk_error error;
        scoped(runtime_free_scoped) struct runtime *runtime = parse(text.data, &error);
        if (length <= 190)
            assert_int_equal(strlen(runtime->frames.items[0].pattern), length);
        else
            assert_contains(runtime ? NULL : error.message, "mine.ini:5: the line is over 198 bytes");
    }
}

static void an_extension_wins_ties(void **state)
{
    scoped(runtime_free_scoped) struct runtime *runtime =
        parse(HEAD "[polling]\nframe = spin::run_and_dispose\n", NULL);
    assert_int_equal(runtime_inherit(runtime, runtime_named("seastar"), NULL), 0);
    assert_int_equal(runtime_match_frame(runtime, "spin::run_and_dispose")->purpose, PURPOSE_POLLING);
    assert_int_equal(runtime_match_frame(runtime, "other::run_and_dispose")->purpose, PURPOSE_WORK);
    assert_int_equal(runtime->main_shard, 0);
}

static void only_a_whole_thread_name_is_a_shard(void **state)
{
    const string_array *patterns = &runtime_named("seastar")->shard_threads;
    int32_t shard;
    assert_true(thread_matches(patterns, "reactor-255", &shard) && shard == 255);
    static const char *const others[] = { "reactor-",   "reactor-http-1", "reactor-1x",
                                          "reactor- 1", "xreactor-1",     "reactor-9999999" };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(thread_matches(patterns, others[i], &shard));
}

static const char *detected(const char *process, const char *first_thread, const char *second_thread)
{
    static char name[32];
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(NULL, NULL);
    const string_array processes = { &process, 1, 1 };
    const string_array threads = { (const char *[]){ process, first_thread, second_thread }, 3, 3 };
    const struct runtime *runtime = catalog_detect(catalog, &processes, &threads);
    snprintf(name, sizeof name, "%s", runtime ? runtime->name : "none");
    return name;
}

static void look_alikes_get_their_own_descriptions(void **state)
{
    static const char *const cases[][4] = {
        { "redpanda", "syscall-0", "worker-0", "redpanda" },
        { "ceph-osd", "syscall-0", "bstore_aio", "crimson" },
        { "ceph-osd-crimso", "reactor-1", "alien-store-tp", "crimson" },
        { "ceph-osd-classi", "tp_osd_tp", "msgr-worker-0", "ceph" },
        { "radosgw-admin", "msgr-worker-0", "log", "none" },
        { "l3fwd", "lcore-slave-2", "x", "dpdk" },
        { "l3fwd", "lcore-worker-2", "x", "dpdk" },
        { "l3fwd", "rte-worker-2", "x", "dpdk" },
        { "l3fwd", "dpdk-worker2", "x", "dpdk" },
        { "l2fwd", "dpdk-intr", "dpdk-mp-msg", "dpdk" },
        { "reactor_0", "dpdk-intr", "dpdk-mp-msg", "spdk" },
        { "httpd", "eal-intr-thread", "syscall-0", "seastar" },
        { "haproxy", "haproxy", "haproxy", "haproxy" },
        { "shadow", "shadow-logger", "shadow-worker", "shadow" },
        { "java", "worker-0", "reactor-http-1", "none" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(detected(cases[i][0], cases[i][1], cases[i][2]), cases[i][3]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_as_people_save_it),
        cmocka_unit_test(a_frame_matches_in_either_form_as_fnmatch_says),
        cmocka_unit_test(an_error_names_file_line_and_key),
        cmocka_unit_test(a_long_line_is_refused_and_never_cut),
        cmocka_unit_test(an_extension_wins_ties),
        cmocka_unit_test(only_a_whole_thread_name_is_a_shard),
        cmocka_unit_test(look_alikes_get_their_own_descriptions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
