#include "driver/watch.h"

#include "base/clock.h"
#include "base/number.h"
#include "diagnose/profile.h"
#include "driver/vigil.h"
#include "ledger/ledger.h"

#define LONGEST_INTERVAL_SECONDS 2.0

/* Scrapes may take this much of the time, within the longest pause. */
#define SCRAPING_PERCENT 2.0
#define SLOWEST_INTERVAL_SECONDS 30.0
#define RECENT_SCRAPES 4

/* Higher than a profile's, since without looks at the sleeps it is only inferred. */
#define BLOCKED_PERCENT 10.0
/* Workers are replaced, and a reactor that is starting may not have had all its shards. */
#define RECOUNT_INTERVAL_NS (10 * NS_PER_SECOND)

/* A shard that runs this much more than it counts as busy is spinning when idle, and so has no reason to sleep. */
#define SPINNING_POINTS 20.0

struct streak {
    uint64_t since_ns; /* 0 for none */
    uint64_t last_ns;
};

struct watcher {
    const sk_targets *targets;
    const struct watch_options *options;
    struct vigil vigil;
    struct streak *streaks; /* by thread */
    uint64_t hung_since_ns;
    uint64_t scrape_ns[RECENT_SCRAPES];
    size_t scrapes;
};

static struct patience patience_from_now(void)
{
    return (struct patience){ .silence_ns = SCRAPE_SILENCE_NS, .deadline_ns = now_ns() + SCRAPE_LIMIT_NS };
}

static const char *trouble_of(const struct shard_ledger *shard, double threshold)
{
    if (shard->load_source != LOAD_GAUGE && shard->load >= threshold && !is_harmless_background(shard))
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
    const struct observation *observation = watcher->vigil.observation;
    const struct watch_options *options = watcher->options;
    const uint64_t for_ns = ns_of(options->for_seconds * 0.95);
    watcher->hung_since_ns = observation->after.outcome != SCRAPE_HUNG ? 0
                             : watcher->hung_since_ns                  ? watcher->hung_since_ns
                                                                       : observation->end_ns - SCRAPE_SILENCE_NS;
    if (watcher->hung_since_ns && observation->end_ns - watcher->hung_since_ns >= for_ns) {
        text_add(reason, "the metrics have hung for %.0f s, as they do when a shard is stuck",
                 seconds_of(observation->end_ns - watcher->hung_since_ns));
        return 1;
    }
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(observation, watcher->vigil.target->runtime, error);
    if (!ledger)
        return -1;
    watcher->vigil.load_only = true;
    array_each (shard, &ledger->shards) {
        /* Only the groups tell whether that is harmless. */
        watcher->vigil.load_only &= !(shard->load >= options->threshold);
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

static bool has_changed(const struct watcher *watcher)
{
    const sk_targets *targets = watcher->targets;
    scoped(target_free_scoped) sk_target *now =
        target_read(targets->host, targets->catalog, watcher->vigil.target->pid, true, NULL);
    return !now || !target_has_same_rows(now, watcher->vigil.target);
}

/* By the quickest of the last few scrapes, since one that met a stall says nothing of their cost. */
static uint64_t next_interval_ns(struct watcher *watcher)
{
    const struct readings *latest = &watcher->vigil.observation->after;
    const double usual = clamp(watcher->options->for_seconds / 3, 0.5, LONGEST_INTERVAL_SECONDS);
    watcher->scrape_ns[watcher->scrapes++ % RECENT_SCRAPES] = latest->outcome == SCRAPE_READ ? latest->lasted_ns : 0;
    uint64_t quickest_ns = UINT64_MAX;
    for (size_t i = 0; i < RECENT_SCRAPES; i++)
        quickest_ns = least_of(quickest_ns, watcher->scrape_ns[i]);
    const double seconds = clamp(seconds_of(quickest_ns) * 100 / SCRAPING_PERCENT, usual, SLOWEST_INTERVAL_SECONDS);
    if (seconds > 2 * usual)
        watcher->options->remark("the metrics are slow to collect, so they are read less often, and trouble is noticed "
                                 "later; --metrics none watches the kernel's counters alone");
    return ns_of(seconds);
}

static int run(struct watcher *watcher, struct text *reason, sk_error *error)
{
    const struct watch_options *options = watcher->options;
    struct vigil *vigil = &watcher->vigil;
    for (uint64_t counted_ns = now_ns();;) {
        sk_error cause = vigil->metrics_trouble;
        if (cause.status != SK_OK && cause.status != SK_TIMED_OUT && target_is_running(vigil->target))
            options->remark(cause.message);
        const uint64_t due_ns = vigil->observation->end_ns + next_interval_ns(watcher);
        while (!watcher->hung_since_ns && !options->should_stop() && now_ns() < due_ns)
            sleep_until(due_ns);
        if (options->should_stop())
            return WATCH_STOPPED;
        const bool recounts = now_ns() - counted_ns >= RECOUNT_INTERVAL_NS;
        const struct patience patience = patience_from_now();
        if ((recounts && has_changed(watcher)) || vigil_advance(vigil, &patience, NULL) < 0)
            return WATCH_TARGET_CHANGED;
        if (recounts && budget_look(options->budget, NULL) < 0)
            options->remark("memory is too short for a recording; free some, or run it from outside that cgroup");
        counted_ns = recounts ? now_ns() : counted_ns;
        if (vigil_export(vigil, &cause) < 0)
            options->remark(cause.message);
        const int verdict = now_ns() < options->quiet_until_ns ? 0 : judge(watcher, reason, error);
        if (verdict)
            return verdict < 0 ? -1 : WATCH_TRIGGERED;
    }
}

int watch_until_trouble(const sk_targets *targets, const struct watch_options *options, struct text *reason,
                        sk_error *error)
{
    struct watcher watcher = { .targets = targets,
                               .options = options,
                               .vigil = { .target = targets->found.items[0],
                                          .access = options->access,
                                          .shards = options->shards,
                                          .threshold = options->threshold,
                                          .textfile = options->textfile,
                                          .load_only = true } };
    const struct patience patience = patience_from_now();
    if (target_check_reactor(watcher.vigil.target, error) == 0 && vigil_start(&watcher.vigil, &patience, error) == 0)
        watcher.streaks = allocated(calloc(watcher.vigil.observation->threads.count, sizeof *watcher.streaks), error);
    const int outcome = watcher.streaks ? run(&watcher, reason, error) : -1;
    free(watcher.streaks);
    vigil_free(&watcher.vigil);
    return outcome;
}
