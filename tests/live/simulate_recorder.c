/* Fills a folder as shardprof record would, in simulated time: simulate_recorder DIR SHARDS MINUTES MAX_KIB [EVERY]
 * It starts at 2026-03-04 00:00 UTC. Each shard polls for 40% of its time, and spreads the rest over 3,000 stacks.
 * Every EVERY minutes, by default 16, the next shard stalls for 80 ms in rebuild_index, 20 s past the minute.
 * After each hour, it prints its peak memory in KiB. */
#include "base/clock.h"
#include "base/number.h"
#include "recording/rotation.h"
#include "runtime/catalog.h"

#include <stdio.h>
#include <sys/resource.h>

#define FIRST_UNIX_MS UINT64_C(1772582400000)
#define WORK_STACKS 3000
#define FUNCTIONS 1500
#define STALL_NS (80 * NS_PER_MS)

struct simulation {
    const struct runtime *runtime;
    int32_t shards;
    uint64_t stall_minutes, random;
    struct trace *trace;
    uint32_t stacks[WORK_STACKS], polling_stack, stall_stack;
};

static uint64_t draw(uint64_t *state, uint64_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 24) % bound;
}

static uint64_t moment_ns(uint64_t second)
{
    return (1000 + second) * NS_PER_SECOND;
}

static void push_frame(struct stacks *stacks, struct stack *stack, uint64_t offset, const char *function)
{
    const uint32_t location = stacks_add_location(stacks, stacks_add_module(stacks, "/bin/scylla", "", false), offset);
    if (!stacks->locations.items[location].frame_count)
        stacks_name(stacks, location, &(struct source_frame){ .function = function, .file = "" }, 1, false);
    stack->locations[stack->depth++] = location;
}

/* `leaf` is under a task; or NULL, for polling. Further functions come from the seed, each with several call sites. */
static uint32_t add_stack(struct stacks *stacks, const char *leaf, uint64_t seed, uint32_t further)
{
    union stack_buffer buffer = { 0 };
    for (uint32_t i = 0; i < further; i++) {
        const uint64_t function = draw(&seed, 1 + FUNCTIONS / (1 + i));
        char name[96];
        snprintf(name, sizeof name, "db::table_%llx::read<row_%u, mutation_%llx>",
                 (unsigned long long)hash_bytes(&function, sizeof function), (unsigned)function,
                 (unsigned long long)hash_bytes(&function, 3));
        push_frame(stacks, &buffer.stack, 0x100000 + function * 1237 + draw(&seed, 4) * 53, name);
    }
    if (leaf) {
        push_frame(stacks, &buffer.stack, 0x1000 + strlen(leaf), leaf);
        push_frame(stacks, &buffer.stack, 0x200, "seastar::reactor::run_tasks");
    }
    push_frame(stacks, &buffer.stack, 0x100, "seastar::reactor::do_run");
    return stacks_add(stacks, &buffer.stack);
}

static void add_counter(struct simulation *simulation, const struct metric *metric, int32_t id,
                        const struct labels *labels, uint64_t second, double rate)
{
    const double jitter = (double)draw(&simulation->random, 1000) / 1e5;
    const double value = rate * ((double)second + jitter);
    trace_add_point(simulation->trace, metric, id, labels, moment_ns(second),
                    rate > 1 ? round(value) : round(value * 1000) / 1000);
}

static void add_scrape(struct simulation *simulation, int32_t shard, uint64_t second)
{
    static const char *const groups[] = { "main", "statement", "compaction", "memtable", "streaming", "gossip" };
    add_counter(simulation, SHARD_BUSY, shard, NULL, second, 0.6);
    add_counter(simulation, SHARD_TASKS, shard, NULL, second, 60000);
    add_counter(simulation, SHARD_REQUESTS, shard, NULL, second, 9000);
    add_counter(simulation, SHARD_DATA, shard, NULL, second, 9000);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const struct labels group = { { { "group", groups[i] } } };
        const struct labels class = { { { "class", groups[i] }, { "mountpoint", "/data" } } };
        add_counter(simulation, GROUP_RUNTIME, shard, &group, second, 0.1);
        add_counter(simulation, GROUP_TASKS, shard, &group, second, 10000);
        add_counter(simulation, IO_OPERATIONS, shard, &class, second, 500);
        add_counter(simulation, IO_BYTES, shard, &class, second, 2e6);
        add_counter(simulation, IO_QUEUE_TIME, shard, &class, second, 0.05);
        add_counter(simulation, IO_DISK_TIME, shard, &class, second, 0.1);
    }
}

static void add_readings(struct simulation *simulation, uint64_t second)
{
    for (int32_t shard = 0; shard < simulation->shards; shard++) {
        add_counter(simulation, THREAD_RUN, shard, NULL, second, 0.99e9);
        add_counter(simulation, THREAD_WAIT, shard, NULL, second, 2e6);
        add_counter(simulation, THREAD_TIMESLICES, shard, NULL, second, 40);
        add_counter(simulation, THREAD_USER, shard, NULL, second, 95);
        add_counter(simulation, THREAD_SYSTEM, shard, NULL, second, 4);
        add_counter(simulation, THREAD_WATCHED, shard, NULL, second, 1e9);
        add_counter(simulation, THREAD_BEAT_AGE, shard, &(struct labels){ { { "le", "500" } } }, second, 1e8);
        add_counter(simulation, CPU_TASKS, shard, NULL, second, 1e9);
        if (second % 5 == 0)
            add_scrape(simulation, shard, second);
    }
    if (second % 5 == 0)
        trace_add_point(simulation->trace, SCRAPE_OUTCOME, 0, NULL, moment_ns(second), SCRAPE_READ);
}

static void begin_chunk(struct simulation *simulation, uint64_t second)
{
    struct trace *trace = simulation->trace = trace_new(NULL);
    trace->origin = (struct origin){ .host = "db3",
                                     .started_unix_ms = FIRST_UNIX_MS + second * 1000,
                                     .started_monotonic_ns = moment_ns(second) };
    trace->pid = trace->ns_pid = 100;
    trace->name = "scylla";
    trace->endpoint = "http://127.0.0.1:9180/metrics";
    trace->frequency_hz = (uint32_t)clamp(1600 / simulation->shards | 1, 19, 49);
    trace->least_stall_ns = 18 * NS_PER_MS;
    for (int32_t shard = 0; shard < simulation->shards; shard++) {
        const struct trace_thread thread = { .pid = 100,
                                             .tid = 100 + shard,
                                             .shard = shard,
                                             .role = ROLE_SHARD,
                                             .name = "scylla",
                                             .sampled = true,
                                             .profiled = true };
        hwloc_bitmap_set(trace_add_thread(trace, &thread)->cpus, (unsigned)shard);
    }
    memset(simulation->stacks, 0, sizeof simulation->stacks);
    simulation->polling_stack = add_stack(&trace->stacks, NULL, 0, 0);
    simulation->stall_stack = add_stack(&trace->stacks, "rebuild_index", 0, 0);
    trace_begin_segment(trace, moment_ns(second));
    add_readings(simulation, second);
}

/* A few are common, and most are rare. */
static uint32_t draw_stack(struct simulation *simulation)
{
    if (draw(&simulation->random, 100) < 40)
        return simulation->polling_stack;
    const size_t rank = (size_t)pow(WORK_STACKS, (double)draw(&simulation->random, 1 << 20) / (1 << 20));
    if (!simulation->stacks[rank])
        simulation->stacks[rank] = add_stack(&simulation->trace->stacks, "serve", rank, 20);
    return simulation->stacks[rank];
}

static void add_samples(struct simulation *simulation, uint64_t second)
{
    const uint64_t count = (uint64_t)simulation->shards * simulation->trace->frequency_hz;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t time_ns = moment_ns(second) + i * NS_PER_SECOND / count + draw(&simulation->random, 20000);
        const uint32_t shard = (uint32_t)(i % (uint64_t)simulation->shards);
        trace_add_event(simulation->trace, (struct event){ .kind = EVENT_SAMPLE,
                                                           .start_ns = time_ns,
                                                           .end_ns = time_ns,
                                                           .count = 1,
                                                           .thread = shard,
                                                           .cpu = (int32_t)shard,
                                                           .stack = draw_stack(simulation) });
    }
}

static void add_stall(struct simulation *simulation, uint64_t second, incident_array *incidents)
{
    struct trace *trace = simulation->trace;
    struct event event = { .kind = EVENT_STALL,
                           .start_ns = moment_ns(second),
                           .end_ns = moment_ns(second) + STALL_NS,
                           .longest_ns = STALL_NS,
                           .count = 1,
                           .thread = (uint32_t)(second / 60 / simulation->stall_minutes % (uint64_t)simulation->shards),
                           .stack = simulation->stall_stack };
    trace_add_event(trace, event);
    event.kind = EVENT_STALL_STACK;
    event.count = STALL_NS;
    trace_add_event(trace, event);
    const struct report_options view = { .runtime = simulation->runtime };
    scoped(sk_report_free_scoped) sk_report *report = report_build(trace, &view, NULL);
    if (!report || !incidents_add_report(incidents, report, true, 0))
        abort();
}

/* Returns the second at which it ended, or 0. */
static uint64_t record_chunk(struct simulation *simulation, struct rotation *rotation, uint64_t second,
                             uint64_t last_second, sk_error *error)
{
    const sk_profile_options options = { .threshold = 90 };
    scoped(incidents_free) incident_array incidents = { 0 };
    begin_chunk(simulation, second);
    scoped(trace_free_scoped) struct trace *trace = simulation->trace;
    int result = 0;
    for (; !result && second < last_second; second++) {
        add_samples(simulation, second);
        add_readings(simulation, second + 1);
        trace_extend(trace, moment_ns(second + 1));
        if (second % (60 * simulation->stall_minutes) == 20)
            add_stall(simulation, second, &incidents);
        result = rotation_write(rotation, trace, simulation->runtime, &options, &incidents, false, error);
        trace_begin_segment(trace, trace_end_ns(trace));
    }
    return result < 0 || rotation_write(rotation, trace, simulation->runtime, &options, &incidents, true, error) < 0
               ? 0
               : second;
}

int main(int argc, char **argv)
{
    static struct simulation simulation;
    scoped(rotation_close) struct rotation rotation = { .fd = -1 };
    sk_error error;
    if (argc < 5)
        return 2;
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load("scylla", &error);
    simulation.runtime = catalog->chosen;
    simulation.shards = (int32_t)strtol(argv[2], NULL, 10);
    simulation.stall_minutes = argc > 5 ? strtoull(argv[5], NULL, 10) : 16;
    const uint64_t seconds = strtoull(argv[3], NULL, 10) * 60;
    const uint64_t limit_bytes = strtoull(argv[4], NULL, 10) << 10;
    const uint64_t chunk_seconds = (uint64_t)rotation_chunk_seconds((size_t)simulation.shards);
    bool fine =
        rotation_open(&rotation, argv[1], limit_bytes ? limit_bytes : DEFAULT_ROTATION_BYTES, KEEP_CHUNKS, &error) == 0;
    for (uint64_t second = 0; fine && second < seconds;) {
        const uint64_t hour = second / 3600;
        struct rusage usage;
        second = record_chunk(&simulation, &rotation, second, least_of(second + chunk_seconds, seconds), &error);
        fine = second;
        if (second / 3600 > hour && getrusage(RUSAGE_SELF, &usage) == 0)
            printf("%ld\n", usage.ru_maxrss);
    }
    if (!fine)
        fprintf(stderr, "%s\n", error.message);
    return !fine;
}
