#include "driver/watch.h"

#include "base/clock.h"
#include "base/number.h"
#include "driver/accounting.h"
#include "ledger/ledger.h"
#include "metrics/endpoint.h"

#define LONGEST_INTERVAL_SECONDS 2.0
#define SILENCE_NS (1500 * NS_PER_MS)
#define BLOCKED_PERCENT 10.0

/* A shard that runs this much more than it counts as busy is spinning when idle, and so has no reason to sleep. */
#define SPINNING_POINTS 20.0

struct streak {
    uint64_t since_ns; /* 0 for none */
    uint64_t last_ns;
};

struct watcher {
    const sk_target *target;
    const struct watch_options *options;
    struct observation *observation;
    struct accounting accounting;
    struct endpoint *endpoint;
    struct streak *streaks; /* by thread */
    uint64_t hung_since_ns;
};

static void read_counters(struct watcher *watcher)
{
    struct observation *observation = watcher->observation;
    const struct readings oldest = observation->before;
    observation->before = observation->after;
    observation->after = oldest;
    sk_error cause = { 0 };
    /* A program opens its port some time after it starts. */
    if (!watcher->endpoint &&
        endpoint_find(watcher->target, watcher->options->metrics, &watcher->endpoint, &cause) == 0 && watcher->endpoint)
        endpoint_want_load_only(watcher->endpoint);
    const struct http_limits limits = { .silence_ns = SILENCE_NS, .deadline_ns = now_ns() + 3 * SILENCE_NS };
    if (watcher->endpoint)
        endpoint_read(watcher->endpoint, &limits, &observation->strings, &observation->after, &cause);
    if (cause.status != SK_OK && cause.status != SK_TIMED_OUT && target_is_running(watcher->target))
        watcher->options->remark(cause.message);
    observation->start_ns = observation->end_ns;
    array_each (thread, &observation->threads)
        thread->before = thread->after;
}

static const char *trouble_of(const struct shard_ledger *shard, double threshold)
{
    if (shard->load_source != LOAD_GAUGE && shard->load >= threshold)
        return "pegged";
    const bool spins = shard->running >= shard->counter_load + SPINNING_POINTS;
    return shard->time[STATE_BLOCKED] >= BLOCKED_PERCENT ||
                   (spins && fmin(shard->time[STATE_SLEEPING], shard->counter_load) >= BLOCKED_PERCENT)
               ? "blocked"
               : NULL;
}

/* Returns 1 once trouble has lasted. */
static int judge(struct watcher *watcher, struct text *reason, sk_error *error)
{
    const struct observation *observation = watcher->observation;
    const struct watch_options *options = watcher->options;
    const uint64_t for_ns = ns_of(options->for_seconds * 0.95);
    watcher->hung_since_ns = observation->after.outcome != SCRAPE_HUNG ? 0
                             : watcher->hung_since_ns                  ? watcher->hung_since_ns
                                                                       : observation->end_ns - SILENCE_NS;
    if (watcher->hung_since_ns && observation->end_ns - watcher->hung_since_ns >= for_ns) {
        text_add(reason, "the metrics have hung for %.0f s, as they do when a shard is stuck",
                 seconds_of(observation->end_ns - watcher->hung_since_ns));
        return 1;
    }
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(observation, watcher->target->runtime, error);
    if (!ledger)
        return -1;
    array_each (shard, &ledger->shards) {
        const char *trouble = shard->thread->profiled ? trouble_of(shard, options->threshold) : NULL;
        struct streak *streak = &watcher->streaks[shard->thread - observation->threads.items];
        if (!trouble) {
            /* Blocking comes in episodes, so one quiet interval between two does not end it. */
            streak->since_ns = streak->last_ns == observation->start_ns ? streak->since_ns : 0;
            continue;
        }
        streak->since_ns = streak->since_ns ? streak->since_ns : observation->start_ns;
        streak->last_ns = equal(trouble, "blocked") ? observation->end_ns : 0;
        if (observation->end_ns - streak->since_ns >= for_ns) {
            text_add(reason, "%s %d has been %s for %.0f s", shard->thread->shard < 0 ? "thread" : "shard",
                     shard->thread->shard < 0 ? shard->thread->tid : shard->thread->shard, trouble,
                     seconds_of(observation->end_ns - streak->since_ns));
            return 1;
        }
    }
    return 0;
}

static int run(struct watcher *watcher, struct text *reason, sk_error *error)
{
    const struct watch_options *options = watcher->options;
    const uint64_t interval_ns = ns_of(clamp(options->for_seconds / 3, 0.5, LONGEST_INTERVAL_SECONDS));
    for (bool first = true; !options->should_stop(); first = false) {
        read_counters(watcher);
        if (!accounting_extend_window(&watcher->accounting))
            return WATCH_TARGET_GONE;
        const int verdict = first ? 0 : judge(watcher, reason, error);
        if (verdict)
            return verdict < 0 ? -1 : WATCH_TRIGGERED;
        if (!watcher->hung_since_ns)
            sleep_until(watcher->observation->end_ns + interval_ns);
    }
    return WATCH_STOPPED;
}

int watch_until_trouble(const sk_target *target, const struct watch_options *options, struct text *reason,
                        sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    scoped(observation_free_scoped) struct observation *observation = observation_new(error);
    if (!observation || target_check_reactor(target, error) < 0 ||
        plan_make(&plan, target, &(sk_profile_options){ .shards = options->shards, .threshold = options->threshold },
                  NULL, error) < 0)
        return -1;
    plan.take_samples = false;
    if (accounting_add_threads(target, &plan, observation, error) < 0)
        return -1;
    scoped_free struct streak *streaks = allocated(calloc(observation->threads.count, sizeof *streaks), error);
    struct watcher watcher = { .target = target,
                               .options = options,
                               .observation = observation,
                               .accounting = { .target = target, .observation = observation },
                               .streaks = streaks };
    const int outcome = streaks ? run(&watcher, reason, error) : -1;
    endpoint_free(watcher.endpoint);
    accounting_free(&watcher.accounting);
    return outcome;
}
