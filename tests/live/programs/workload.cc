// A large C++ program whose stacks are deep and awkward to unwind: templates, inlining, callbacks through the C
// library, the PLT, the vdso, a signal handler, and frames that are realigned or sized at run time.
#include <algorithm>
#include <alloca.h>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <sys/time.h>
#include <utility>
#include <vector>

namespace store
{

volatile size_t sink;

[[gnu::always_inline]] inline void inlined_checksum()
{
    for (size_t i = 0; i < 20000; i++)
        sink = sink * 31 + i;
}

[[gnu::noinline]] void verify_rows()
{
    inlined_checksum();
    sink = sink + 1;
}

int compare(const void *a, const void *b)
{
    return std::strcmp(*static_cast<const char *const *>(a), *static_cast<const char *const *>(b));
}

[[gnu::noinline]] void sort_keys(size_t count)
{
    static const char *const words[] = { "pear", "fig", "apple", "quince", "lime" };
    alignas(64) volatile char aligned[64] = {};
    auto keys = static_cast<const char **>(alloca(count * sizeof(char *)));
    for (size_t i = 0; i < count; i++)
        keys[i] = words[(i * 7 + sink) % 5];
    std::qsort(keys, count, sizeof *keys, compare);
    sink = static_cast<size_t>(aligned[sink % 64] + keys[0][0]);
}

[[gnu::noinline]] void match_keys()
{
    static const std::regex pattern("(key|row)-([0-9]+):(a|b)*");
    std::ostringstream key;
    key << "row-" << sink % 1000 << ":abba";
    sink = std::regex_match(key.str(), pattern);
    for (int i = 0; i < 100; i++)
        sink = static_cast<size_t>(std::chrono::steady_clock::now().time_since_epoch().count());
}

template <int Number> struct table {
    std::map<int, std::vector<table *>> rows;

    [[gnu::noinline]] void scan(const std::function<void()> &next)
    {
        rows[static_cast<int>(sink % 8)].assign(4, this);
        if constexpr (Number % 24 == 0) {
            next();
        } else {
            static table<Number - 1> inner;
            inner.scan(next);
        }
        sink = sink + rows.size();
    }
};

template <int... Numbers> void scan_all(std::integer_sequence<int, Numbers...>, const std::function<void()> &leaf)
{
    (table<Numbers * 24 + 23>().scan(leaf), ...);
}

void on_timer(int)
{
    verify_rows();
    sink = sink + 1;
}

} // namespace store

int main()
{
    std::signal(SIGALRM, store::on_timer);
    const itimerval often = { { 0, 1300 }, { 0, 1300 } };
    setitimer(ITIMER_REAL, &often, nullptr);
    std::puts("ready");
    std::fflush(stdout);
    for (;;)
        store::scan_all(std::make_integer_sequence<int, 3>(), [] {
            store::verify_rows();
            store::sort_keys(100 + store::sink % 50);
            store::match_keys();
        });
}
