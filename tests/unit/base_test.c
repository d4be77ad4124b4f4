#include "support.h"

#include "base/name.h"
#include "host/task.h"
#include "symbol/demangle.h"

#include <fnmatch.h>

static void patterns_agree_with_fnmatch(void **state)
{
    for (int round = 0; round < 20000; round++) {
        char pattern[8] = "";
        char string[10] = "";
        for (uint64_t i = 0, length = random_below(sizeof pattern); i < length; i++)
            pattern[i] = "ab*:"[random_below(4)];
        for (uint64_t i = 0, length = random_below(sizeof string); i < length; i++)
            string[i] = "ab:"[random_below(3)];
        assert_int_equal(pattern_matches(pattern, string), fnmatch(pattern, string, 0) == 0);
    }
    assert_true(pattern_list_matches("send*,  *v , recv", "readv"));
    assert_true(pattern_list_matches("send*,  *v , recv", "recv"));
    assert_false(pattern_list_matches("send*,  *v , recv", "read"));
    assert_false(pattern_list_matches("send*,  *v , recv", ""));
    assert_true(pattern_matches("operator[]?", "operator[]?"));
}

static void cpu_lists_agree_with_hwloc(void **state)
{
    scoped_text struct text list = { 0 };
    for (int round = 0; round < 500; round++) {
        scoped_cpus hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
        for (uint64_t runs = random_below(12); runs; runs--) {
            const unsigned first = (unsigned)random_below(round % 2 ? 40 : 8192);
            hwloc_bitmap_set_range(cpus, first, (int)(first + random_below(4)));
        }
        scoped_free char *expected = NULL;
        hwloc_bitmap_list_asprintf(&expected, cpus);
        assert_string_equal(cpus_format(&list, cpus, CPUS_KERNEL), expected);
        scoped_cpus hwloc_bitmap_t again = cpus_parse_list(cpus_format(&list, cpus, CPUS_TASKSET), NULL);
        assert_true(hwloc_bitmap_isequal(cpus, again));
    }
}

static void a_bad_cpu_list_is_refused_by_its_bad_part(void **state)
{
    static const char *const parts[] = { "x", "3-", "5-2", "0-7:0", "", "1.5", "-1", "99999999999999999999", "70000" };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char list[64];
        char quoted[64];
        snprintf(list, sizeof list, "0,%s,9", parts[i]);
        snprintf(quoted, sizeof quoted, "'%s' in the list", parts[i]);
        sk_error error;
        assert_null(cpus_parse_list(list, &error));
        assert_contains(error.message, quoted);
    }
}

static void a_map_holds_what_an_array_holds(void **state)
{
    scoped(map_free) struct map map = { 0 };
    static uint32_t model[4096];
    for (uint32_t round = 1; round < 20000; round++) {
        const uint64_t slot = random_below(COUNT_OF(model));
        assert_int_equal(map_get(&map, slot << 40), model[slot] ? model[slot] : NO_INDEX);
        assert_true(map_put(&map, slot << 40, model[slot] = round));
    }
}

static void text_from_the_target_cannot_act_on_a_terminal(void **state)
{
    scoped_text struct text text = { 0 };
    text_add_escaped(&text, "a\033[2J\n\xff caf\xc3\xa9 \xc2\x9b \xed\xa0\x80 \xc3", ESCAPE_CONTROL);
    assert_string_equal(text.data, "a\\x1b[2J\\x0a\\xff caf\xc3\xa9 \\xc2\\x9b \\xed\\xa0\\x80 \\xc3");
}

static void check_names(void (*convert)(struct text *, const char *), const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        scoped_text struct text name = { 0 };
        convert(&name, cases[i][0]);
        assert_string_equal(text_string(&name), cases[i][1]);
    }
}

static void names_lose_only_their_own_parameters(void **state)
{
    static const char *const cases[][2] = {
        { "seastar::reactor::run_tasks(seastar::reactor::task_queue&)", "seastar::reactor::run_tasks" },
        { "a::f(int)::{lambda()#1}::operator()() const", "a::f(int)::{lambda()#1}::operator()" },
        { "a::{lambda()#1}::operator()", "a::{lambda()#1}::operator()" },
        { "f(void (*)(int)) [clone .cold]", "f" },
        { "duty(int) [clone .actor]", "duty [coroutine]" },
        { "clock_gettime@@GLIBC_2.17", "clock_gettime" },
        { "tcp_ack.isra.0", "tcp_ack" },
        { "(anonymous namespace)", "(anonymous namespace)" },
    };
    check_names(name_add_normalized, cases, COUNT_OF(cases));
}

static void short_names_drop_template_arguments(void **state)
{
    static const char *const cases[][2] = {
        { "std::vector<std::pair<int, int> >::push_back", "std::vector::push_back" },
        { "a::f(std::map<int, int>&) const::{lambda(int)#2}::operator()", "a::f::{lambda#2}::operator()" },
        { "std::operator<< <char>", "std::operator<<" },
        { "std::chrono::operator<=><long, long>", "std::chrono::operator<=>" },
        { "std::chrono::operator-<long>", "std::chrono::operator-" },
        { "p<x>::operator->", "p::operator->" },
        { "(anonymous namespace)::helper", "helper" },
        { "duty [coroutine]", "duty" },
        { "<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<alloc::vec::Vec<T> as core::ops::Drop>::drop" },
    };
    check_names(name_add_short, cases, COUNT_OF(cases));
}

/* The expected names are c++filt's, less the parameters. */
static void names_are_qualified_without_their_return_type(void **state)
{
    static const char *const cases[][2] = {
        { "void a::b<int, c<d> >::f<char>", "a::b::f" },
        { "unsigned long a::f", "a::f" },
        { "a::item<b::forward", "a::item" },
        { "void* operator new", "operator new" },
        { "a::b::operator bool", "a::b::operator bool" },
        { "auto a::f(int)::{lambda(b c)#1}::operator()", "a::f::{lambda#1}::operator()" },
    };
    check_names(name_add_qualified, cases, COUNT_OF(cases));
}

/* As clang 19 mangles constrained templates. A libiberty that knows them gives the arguments too. */
static void symbols_with_constraints_keep_their_names(void **state)
{
    static const char *const cases[][2] = {
        { "_ZN7seastar6futureIvE4thenITkSt9invocableZ4mainE3$_0S1_EET0_OT_", "seastar::future::then" },
        { "_ZN7seastar6repeatITk6ActionZ4mainE3$_1EENS_6futureIvEEOT_.llvm.12", "seastar::repeat" },
        { "_ZN7seastar12continuationIvZNS_6futureIvE4thenITkSt9invocableiEEvvEUlvE_E15run_and_disposeEv",
          "seastar::continuation::run_and_dispose" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scoped_text struct text name = { 0 };
        scoped_text struct text qualified = { 0 };
        demangle(&name, cases[i][0]);
        name_add_qualified(&qualified, text_string(&name));
        assert_string_equal(text_string(&qualified), cases[i][1]);
    }
}

static void symbols_are_demangled(void **state)
{
    static const char *const cases[][2] = {
        { "_ZN7seastar7reactor6do_runEv", "seastar::reactor::do_run" },
        { "_ZN7seastar7reactor6do_runEv.cold", "seastar::reactor::do_run" },
        { "_Z3maxIiET_S0_S0_", "max<int>" },
        { "_Z4dutyi.resume", "duty [coroutine]" },
        { "_ZNSt6chrono3_V212steady_clock3nowEv@@GLIBCXX_3.4.19", "std::chrono::_V2::steady_clock::now" },
        { "_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place" },
        { "_RNvC7mycrate3foo", "mycrate::foo" },
        { "_Znonsense", "_Znonsense" },
    };
    check_names(demangle, cases, COUNT_OF(cases));
    scoped_text struct text symbol = { 0 };
    scoped_text struct text name = { 0 };
    text_add(&symbol, "_ZN");
    for (int i = 0; i < 300; i++)
        text_add(&symbol, "5scope");
    text_add(&symbol, "4leafEv");
    demangle(&name, symbol.data);
    assert_true(ends_with(name.data, "scope::scope::leaf"));
}

static void a_thread_name_may_hold_anything(void **state)
{
    struct task_stat stat;
    assert_true(task_parse_stat("7 (a) R 1 (\nb) S 3 7 7 0 -1 4194304 11 0 12 0 13 14 0 0 20 0 5 0 999 1 2", &stat));
    assert_string_equal(stat.name, "a) R 1 (\nb");
    assert_true(stat.state == 'S' && stat.parent == 3 && stat.user_ticks == 13 && stat.system_ticks == 14 &&
                stat.start_ticks == 999);
    assert_false(task_parse_stat("7 (cut) S 3", &stat));
}

static void flags_are_found_in_every_spelling(void **state)
{
    static const char line[] = "scylla\0--prometheus_port\0"
                               "1\0--prometheus-port=9999\0-c2\0--overprovisioned\0--smp-extra\0"
                               "5";
    const struct text arguments = { .data = (char *)line, .length = sizeof line };
    assert_string_equal(arguments_find(&arguments, "--prometheus-port"), "9999");
    assert_string_equal(arguments_find(&arguments, "-c"), "2");
    assert_string_equal(arguments_find(&arguments, "--overprovisioned"), "");
    assert_null(arguments_find(&arguments, "--smp"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_agree_with_fnmatch),
        cmocka_unit_test(names_are_qualified_without_their_return_type),
        cmocka_unit_test(symbols_with_constraints_keep_their_names),
        cmocka_unit_test(cpu_lists_agree_with_hwloc),
        cmocka_unit_test(a_bad_cpu_list_is_refused_by_its_bad_part),
        cmocka_unit_test(a_map_holds_what_an_array_holds),
        cmocka_unit_test(text_from_the_target_cannot_act_on_a_terminal),
        cmocka_unit_test(names_lose_only_their_own_parameters),
        cmocka_unit_test(short_names_drop_template_arguments),
        cmocka_unit_test(symbols_are_demangled),
        cmocka_unit_test(a_thread_name_may_hold_anything),
        cmocka_unit_test(flags_are_found_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
