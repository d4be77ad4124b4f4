/* The kinds of task. None may be inlined or left by a tail call: a profile is checked by their names. */
#include "demo.h"

#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))

static _Thread_local volatile uint64_t sink;

NAMED static void hash_rows(uint64_t duration_ns)
{
    const uint64_t end_ns = now_ns() + duration_ns;
    uint64_t hash = sink;
    do {
        for (uint64_t row = 0; row < 10000; row++)
            hash = (hash ^ row) * 0x100000001b3ULL;
    } while (now_ns() < end_ns);
    sink = hash;
}

NAMED static void serve_query(uint64_t duration_ns)
{
    hash_rows(duration_ns);
    sink++;
}

NAMED static void read_entropy(uint64_t duration_ns)
{
    static _Thread_local int fd = -1;
    static _Thread_local char buffer[16384];
    if (fd < 0)
        fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    const uint64_t end_ns = now_ns() + duration_ns;
    do
        require(read(fd, buffer, sizeof buffer) > 0, "reading /dev/urandom");
    while (now_ns() < end_ns);
}

NAMED static void use_large_frame(uint64_t duration_ns)
{
    volatile char scratch[48 * 1024];
    /* The kernel stops copying a stack at the first page that was never touched. */
    for (size_t i = 0; i < sizeof scratch; i += 1024)
        scratch[i] = 1;
    hash_rows(duration_ns);
    sink += (uint64_t)scratch[0];
}

const struct load_kind load_kinds[] = {
    { .name = "work", .help = "=PERCENT  computes", .task = serve_query },
    { .name = "upkeep", .help = "=PERCENT  computes in the background group", .task = serve_query, .upkeep = true },
    { .name = "kernel", .help = "=PERCENT  reads /dev/urandom", .task = read_entropy },
    { .name = "deep", .help = "=PERCENT  computes under a 48 KiB stack frame", .task = use_large_frame },
    { .name = "stall",
      .help = "=MS       after each second, one task computes this long",
      .task = serve_query,
      .paused = true },
    { .name = NULL },
};
