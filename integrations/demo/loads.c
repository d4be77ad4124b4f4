/* The kinds of task. None may be inlined or left by a tail call: a profile is checked by their names. */
#include "demo.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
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

NAMED static void tidy_up(uint64_t duration_ns)
{
    hash_rows(duration_ns);
    sink += 2;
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

NAMED static void touch_fresh_memory(uint64_t duration_ns)
{
    const size_t size = (size_t)256 << 10;
    const uint64_t end_ns = now_ns() + duration_ns;
    do {
        volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(memory != MAP_FAILED, "mapping memory");
        for (size_t offset = 0; offset < size; offset += 4096)
            memory[offset] = 1;
        munmap((void *)memory, size);
    } while (now_ns() < end_ns);
}

NAMED static void wait_for_lock(uint64_t duration_ns)
{
    nanosleep(&(struct timespec){ .tv_sec = (time_t)(duration_ns / SECOND), .tv_nsec = (long)(duration_ns % SECOND) },
              NULL);
    sink++;
}

NAMED static void take_naps(uint64_t duration_ns)
{
    const uint64_t end_ns = now_ns() + duration_ns;
    prctl(PR_SET_TIMERSLACK, 1);
    do
        wait_for_lock(50000);
    while (now_ns() < end_ns);
}

NAMED static void read_schema(uint64_t duration_ns)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    hash_rows(duration_ns);
    pthread_mutex_unlock(&mutex);
    sink++;
}

NAMED static void write_log(uint64_t duration_ns)
{
    const uint64_t end_ns = now_ns() + duration_ns;
    do
        fputs("sharddemo: this line only fills the log\n", stderr);
    while (now_ns() < end_ns);
}

static atomic_flag token = ATOMIC_FLAG_INIT;

NAMED static void await_token(void)
{
    while (atomic_flag_test_and_set_explicit(&token, memory_order_acquire))
        continue;
}

NAMED static void use_token(uint64_t duration_ns)
{
    await_token();
    hash_rows(duration_ns);
    atomic_flag_clear_explicit(&token, memory_order_release);
}

const struct load_kind load_kinds[] = {
    { .name = "work", .help = "=PERCENT  computes", .task = serve_query },
    { .name = "upkeep", .help = "=PERCENT  computes in the background group", .task = tidy_up, .upkeep = true },
    { .name = "kernel", .help = "=PERCENT  reads /dev/urandom", .task = read_entropy },
    { .name = "deep", .help = "=PERCENT  computes under a 48 KiB stack frame", .task = use_large_frame },
    { .name = "fault", .help = "=PERCENT  touches fresh memory", .task = touch_fresh_memory },
    { .name = "naps", .help = "=PERCENT  sleeps 50 us at a time", .task = take_naps },
    { .name = "log", .help = "=PERCENT  writes lines to standard error", .task = write_log },
    { .name = "mutex", .help = "=PERCENT  computes under a mutex that all shards share", .task = read_schema },
    { .name = "spin", .help = "=PERCENT  computes under a spin lock that all shards share", .task = use_token },
    { .name = "block",
      .help = "=MS       after each second, one task sleeps this long",
      .task = wait_for_lock,
      .paused = true },
    { .name = "stall",
      .help = "=MS       after each second, one task computes this long",
      .task = serve_query,
      .paused = true },
    { .name = "grow",
      .help = "=MS       after each second, one task touches fresh memory this long",
      .task = touch_fresh_memory,
      .paused = true },
    { .name = "burst",
      .help = "=MS       after each second, short tasks run for this long",
      .task = serve_query,
      .bursts = true },
    { .name = "sweep",
      .help = "=MS       the same in the background group",
      .task = tidy_up,
      .bursts = true,
      .upkeep = true },
    { .name = NULL },
};
