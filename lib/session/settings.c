#include "session/settings.h"

#include "rules/incidents.h"
#include "source/sampling.h"

#define COUNTERS (WITH(THREAD_COUNTERS) | WITH(CPUS) | WITH(METRICS))
#define WITNESSES \
    (WITH(THREADS) | WITH(OWN_CPUS) | COUNTERS | WITH(CGROUP) | WITH(READERS) | WITH(ORIGIN) | WITH(OWN_COST))
#define REQUESTS (WITH(SOCKETS) | WITH(DISKS))
#define STACKS (WITH(SAMPLES) | WITH(HEARTBEAT))

/* The kernel's counters move in ticks of up to 10 ms, so a shorter window says nothing. */
#define TICKING .tick_ns = 250 * NS_PER_MS, .least_window_ns = 100 * NS_PER_MS
#define FULL_RATE                                                                                     \
    .budget_hz = SAMPLE_BUDGET_HZ, .survey_hz = SURVEY_FREQUENCY_HZ, .probe_hz = SURVEY_FREQUENCY_HZ, \
    .probe_budget_hz = 2000, .upkeep_ns = 450 * NS_PER_MS

// clang-format off
#define ONE_WINDOW \
    .loop = { .retained = RETAIN_PARTS, TICKING, .reads_within = true }, \
    .thread_counters = { .needs_all_shards = true, .accounts_for_others = true }, \
    .cpus = { .with_interrupts = true, .steers_pacer = true }, \
    .sockets = { .cpu_parts = 400, .reads_within = true }

/* For months on end, so all is done to spare the shards. It ticks only while the heartbeat is being looked for.
 * The arguments are further settings of the samples. */
#define UNATTENDED(...) \
    .sources = WITNESSES | REQUESTS | STACKS, \
    .loop = { .retained = RETAIN_WINDOWS, TICKING, .ticking_ns = 3 * NS_PER_SECOND }, \
    .thread_counters = { .needs_all_shards = true }, \
    .cpus = { .with_interrupts = true }, \
    .sockets = { .cpu_parts = 1500 }, \
    .metrics = { .schedule = SCRAPE_EACH_END, .restart = RESTART_NEVER }, \
    .samples = { .survey_hz = LEAST_FREQUENCY_HZ, .probe_hz = 11, .probe_budget_hz = 320, \
                 .upkeep_ns = 3 * NS_PER_SECOND, .is_read_seldom = true, .naming = NAME_FOR_RECORDING, __VA_ARGS__ }, \
    .own_cost.span = COST_OF_TRACE

static const struct settings table[] = {
    [FOR_PROFILE] = { .sources = WITNESSES | REQUESTS | STACKS, ONE_WINDOW,
                      .metrics = { .schedule = SCRAPE_BOTH_ENDS, .restart = RESTART_IF_ANSWERED, .with_partitions = true, .repeats_slow = true },
                      .samples = { FULL_RATE, .large_hz = 249, .naming = NAME_AT_END },
                      .heartbeat.large_stall_ms = 4,
                      .own_cost = { .span = COST_OF_RUN, .pace = PACE_STRICT } },
    [FOR_SURVEY] = { .sources = WITNESSES | STACKS, ONE_WINDOW,
                     .metrics = { .schedule = SCRAPE_BOTH_ENDS, .restart = RESTART_IF_ANSWERED, .with_partitions = true },
                     .samples = { FULL_RATE, .naming = NAME_BETWEEN } },
    [FOR_LOAD] = { .sources = WITNESSES | REQUESTS | WITH(HEARTBEAT), ONE_WINDOW,
                   .metrics = { .schedule = SCRAPE_BOTH_ENDS, .restart = RESTART_IF_ANSWERED, .with_partitions = true, .repeats_slow = true },
                   .own_cost.span = COST_OF_RUN },
    [FOR_TOP] = { .sources = WITNESSES | REQUESTS | STACKS,
                  .loop = { .retained = RETAIN_TABLES, TICKING, .reads_within = true, .renewal_ns = 60 * NS_PER_SECOND },
                  .thread_counters = { .needs_all_shards = true },
                  .cpus = { .with_interrupts = true },
                  .sockets = { .cpu_parts = 400 },
                  .metrics = { .schedule = SCRAPE_EACH_END, .restart = RESTART_IF_ANSWERED },
                  .samples = { FULL_RATE, .naming = NAME_BETWEEN },
                  .own_cost.span = COST_OF_WINDOW },
    /* Waking is most of what it costs. The heartbeat is read just often enough to meet each stall of 20 ms. */
    [FOR_RECORD] = { UNATTENDED(.borrowed_hz = 49, .large_hz = LEAST_FREQUENCY_HZ), .heartbeat = { .cpu_percent = 2 },
                     .agent = { .verb = "recording", .scraping_percent = 0.2, .sample_budget_hz = 1600, .stall_ms = 17 } },
    [FOR_WATCH] = { UNATTENDED(),
                    .agent = { .verb = "watching", .scraping_percent = 2, .sample_budget_hz = 3200,
                               .stall_ms = RECURRING_STALL_MS } },
    /* Lock wait is sampled at each tick. */
    [FOR_SHARDSTAT] = { .sources = WITH(PROCESS_TREE) | COUNTERS | WITH(LOCK_WAIT),
                        .loop = { .retained = RETAIN_LIVE_THREADS, .tick_ns = 47 * NS_PER_MS },
                        .thread_counters = { .with_switches = true },
                        .sockets = { .cpu_parts = 400 },
                        .metrics = { .schedule = SCRAPE_EACH_END, .restart = RESTART_ALWAYS, .load_only = true } },
    [FOR_GAUGES] = { .sources = WITH(METRICS), .metrics = { .schedule = SCRAPE_EACH_END, .restart = RESTART_NEVER, .load_only = true } },
};
// clang-format on

struct settings settings_for(enum session_kind kind, const sk_profile_options *options,
                             const struct plan_extras *extras)
{
    struct settings settings = table[kind];
    /* Only a default run takes its time. Whoever chooses the length or the samples has chosen the cost. */
    if (kind == FOR_PROFILE && (options->seconds != 0 || options->frequency_hz ||
                                (options->flags & SK_PROFILE_HOTTEST) || extras->event || extras->period)) {
        settings.own_cost.pace = PACE_BRISK;
        settings.samples.large_hz = 0;
    }
    if (options->frequency_hz)
        settings.samples.budget_hz = settings.samples.borrowed_hz = settings.samples.large_hz = 0;
    if (options->stall_ms != 0)
        settings.heartbeat.large_stall_ms = 0;
    if (extras->event)
        settings.sources &= ~(WITH(METRICS) | WITH(SOCKETS));
    if (extras->release) {
        settings.sources &= ~WITH(SOCKETS);
        /* So that the end of what we launched is seen soon. */
        settings.loop.tick_ns = 100 * NS_PER_MS;
    }
    if (extras->is_paused)
        settings.loop.tick_ns = 10 * NS_PER_MS;
    if (extras->release || extras->is_paused)
        settings.metrics.schedule = SCRAPE_WHEN_IT_CAN;
    settings.thread_counters.accounts_for_others &= !extras->release && !extras->is_paused && !extras->event;
    return settings;
}
