/* The application's own counters: when to scrape them. Each request makes every shard collect all its metrics without
 * yielding, so there are few. */
#include "source/source.h"

#include "base/number.h"

#define REQUEST_LIMIT 4
/* For a scrape that the run does not wait for. */
#define BRIEF_SCRAPE_NS (500 * NS_PER_MS)
/* A program that started under us may end at any time. It is asked again after this fraction of its life so far. */
#define LIFE_FRACTION 8
/* A shard of a database took 10 to 18 ms to collect its metrics. The rest of a longer scrape is taken to be waiting. */
#define COLLECTION_NS (20 * NS_PER_MS)
/* The most that one tick of the loop takes. */
#define TICK_SLACK_NS (250 * NS_PER_MS)

/* Two scrapes' counts of partitions, with room to grow and to sort them, take a quarter of the budget at most. */
#define BUDGET_BYTES_PER_PARTITION (20 * sizeof(struct partition_count))
#define PARTITION_LIMIT 500000

struct scraper {
    struct readings readings;
    partition_count_array partitions; /* at the last scrape of this stretch */
    uint64_t partitions_ns;
    struct pool strings;
    enum scrape_outcome first; /* of the stretch */
    bool asked_again;
    uint64_t opened_ns, asked_ns, spent_ns;
};

static int find_endpoint(struct run *run, sk_error *error)
{
    struct plan *plan = run->plan;
    return plan->endpoint
               ? 0
               : endpoint_find(run->reactor ? run->reactor : run->target, &plan->options, &plan->endpoint, error);
}

static int open_scraper(void *state, struct run *run)
{
    struct scraper *scraper = state;
    sk_error cause;
    scraper->opened_ns = now_ns();
    if (run->trace->whole_tree)
        return access_read(&run->plan->options, &(struct credentials){ 0 }, run->error);
    if (find_endpoint(run, &cause) == 0) {
        if (!run->plan->endpoint)
            run_log(run, "%s",
                    run->plan->options.metrics ? "--metrics is none"
                                               : "no runtime description names any for this process");
        return 0;
    }
    if (cause.status == SK_BAD_INPUT)
        return fail(run->error, cause.status, "%s", cause.message);
    trace_remark(run->trace, "%s", cause.message);
    return 0;
}

static int read_once(struct scraper *scraper, struct run *run, bool brief, struct readings *readings, sk_error *error)
{
    const struct plan *plan = run->plan;
    const struct metrics_settings *settings = &plan->settings.metrics;
    const uint64_t limit_ns = settings->limit_ns          ? settings->limit_ns
                              : brief || run->interrupted ? BRIEF_SCRAPE_NS
                                                          : SCRAPE_LIMIT_NS;
    const struct deadline deadline = { .silence_ns = settings->limit_ns ? limit_ns : SCRAPE_SILENCE_NS,
                                       .deadline_ns = now_ns() + limit_ns + NS_PER_MS,
                                       .cancelled = run->interrupted || settings->limit_ns ? NULL : run_should_stop,
                                       .context = run };
    readings->partitions.before = &scraper->partitions;
    readings->before_ns = scraper->partitions_ns;
    readings->partitions.most_counts =
        settings->with_partitions
            ? least_of(PARTITION_LIMIT, budget_room(plan->extras.budget) / BUDGET_BYTES_PER_PARTITION)
            : 0;
    /* How long it takes is a measurement, which long rests of ours would spoil. */
    const struct gentleness gentleness = pacer_set_gentleness(NOT_GENTLE);
    scraper->asked_ns = now_ns();
    const int result = endpoint_read(plan->endpoint, run, &deadline, &scraper->strings, readings, error);
    const uint64_t took_ns = now_ns() - scraper->asked_ns;
    pacer_set_gentleness(gentleness);
    scraper->spent_ns += took_ns;
    array_each (thread, &run->trace->threads)
        thread->imposed_ns += thread->role == ROLE_SHARD ? least_of(took_ns, COLLECTION_NS) : 0;
    return result;
}

static void add_readings(struct scraper *scraper, struct run *run, struct readings *readings)
{
    struct trace *trace = run->trace;
    trace_add_point(trace, SCRAPE_OUTCOME, 0, NULL, readings->outcome == SCRAPE_READ ? readings->time_ns : now_ns(),
                    readings->outcome);
    if (readings->outcome != SCRAPE_READ)
        return;
    trace->endpoint = pool_string(&trace->strings, endpoint_name(run->plan->endpoint));
    trace_add_point(trace, SCRAPE_DELAY, 0, NULL, readings->time_ns, (double)readings->took_ns);
    trace_add_point(trace, SCRAPE_LENGTH, 0, NULL, readings->time_ns, (double)readings->lasted_ns);
    readings_add_to_trace(readings, trace);
    array_free(&scraper->partitions);
    scraper->partitions = readings->partitions.counts;
    scraper->partitions_ns = readings->time_ns;
    readings->partitions.counts = (partition_count_array){ 0 };
}

/* A slow reply was held up by some shard, and so mixes moments; the next one usually is not. */
static void repeat_if_slow(struct scraper *scraper, struct run *run, unsigned reserved)
{
    const struct plan *plan = run->plan;
    struct readings again = { 0 };
    if (!plan->settings.metrics.repeats_slow || endpoint_request_count(plan->endpoint) + reserved >= REQUEST_LIMIT ||
        percent_of(seconds_of(scraper->readings.took_ns), plan->options.seconds) <= SLOW_SCRAPE_PERCENT)
        return;
    const bool read = read_once(scraper, run, false, &again, NULL) == 0;
    readings_free(read ? &scraper->readings : &again);
    scraper->readings = read ? again : scraper->readings;
}

/* `reserved` requests are still to come. */
static enum scrape_outcome scrape(struct scraper *scraper, struct run *run, unsigned reserved)
{
    sk_error cause;
    if (!run->plan->endpoint || run->gone)
        return SCRAPE_NONE;
    if (read_once(scraper, run, false, &scraper->readings, &cause) == 0)
        repeat_if_slow(scraper, run, reserved);
    else if (!run->interrupted && (!run->target->host->live || target_is_running(run->target)))
        trace_remark(run->trace, "%s", cause.message);
    add_readings(scraper, run, &scraper->readings);
    return scraper->readings.outcome;
}

/* Of a program that may be starting or ending, or at the edge of a pause: a failure says nothing of its shards. */
static bool try_scrape(struct scraper *scraper, struct run *run)
{
    scraper->asked_ns = now_ns();
    if (run->gone || !run->reactor || find_endpoint(run, NULL) < 0 || !run->plan->endpoint)
        return false;
    if (read_once(scraper, run, true, &scraper->readings, NULL) == 0) {
        add_readings(scraper, run, &scraper->readings);
        return true;
    }
    /* It may have opened some of its ports, and not yet the right one. */
    if (!run->trace->endpoint)
        endpoint_free(take(run->plan->endpoint));
    return false;
}

static void poll_window(struct scraper *scraper, struct run *run, enum moment moment)
{
    const struct metrics_settings *settings = &run->plan->settings.metrics;
    const bool hung = scraper->first == SCRAPE_HUNG;
    const uint64_t left_ns = less_or_zero(run->due_ns, run->moment_ns);
    if (moment == MOMENT_STARTED) {
        scraper->first = scrape(scraper, run, 1);
        /* Sampling has begun and does not wait for the scrape. But if the answer comes, the window starts with it. */
        run->restarts = settings->restart >= (scraper->first == SCRAPE_READ ? RESTART_IF_ANSWERED : RESTART_ALWAYS) &&
                        seconds_of(now_ns() - run->moment_ns) > run->plan->options.seconds / 200;
    } else if (settings->schedule == SCRAPE_EACH_END && moment == MOMENT_ENDING) {
        sk_error cause;
        /* A program opens its port some time after it starts. */
        if (!run->gone && find_endpoint(run, &cause) < 0)
            trace_remark(run->trace, "%s", cause.message);
        scrape(scraper, run, 0);
    } else if (moment == MOMENT_TICK && hung && settings->schedule == SCRAPE_BOTH_ENDS && !scraper->asked_again &&
               left_ns <= SCRAPE_SILENCE_NS + TICK_SLACK_NS && left_ns >= SCRAPE_SILENCE_NS / 2) {
        /* Its second chance is within the window, so that it costs no time. */
        scraper->asked_again = scrape(scraper, run, 0) == SCRAPE_READ || !run->interrupted;
    } else if (moment == MOMENT_ENDING && hung && !scraper->asked_again) {
        /* With no time left to ask again, the first silence covered most of the window. */
        add_readings(scraper, run, &(struct readings){ .outcome = SCRAPE_HUNG });
    } else if (moment == MOMENT_ENDING && scraper->first == SCRAPE_READ) {
        scrape(scraper, run, 0);
    }
}

static void poll_unsteady(struct scraper *scraper, struct run *run, enum moment moment)
{
    const uint64_t life_ns = run->moment_ns - scraper->opened_ns;
    const bool affordable =
        !scraper->spent_ns || percent_of((double)scraper->spent_ns, (double)life_ns) <= SLOW_SCRAPE_PERCENT;
    const bool is_due =
        moment == MOMENT_TICK && !run->paused && !run->target->runtime &&
        run->moment_ns >= scraper->asked_ns + (run->trace->endpoint ? most_of(BRIEF_SCRAPE_NS, life_ns / LIFE_FRACTION)
                                                                    : life_ns / LIFE_FRACTION);
    if (moment == MOMENT_STARTED)
        scraper->first = SCRAPE_NONE;
    if ((is_due || (moment == MOMENT_STARTED && affordable)) && try_scrape(scraper, run))
        scraper->first = SCRAPE_READ;
    /* A pause does not wait for it. */
    if (moment == (run->paused ? MOMENT_END : MOMENT_ENDING) && scraper->first == SCRAPE_READ)
        try_scrape(scraper, run);
}

static int poll_scraper(void *state, struct run *run, enum moment moment)
{
    if (moment == MOMENT_STARTED)
        array_free(&((struct scraper *)state)->partitions);
    const enum scrape_schedule schedule = run->plan->settings.metrics.schedule;
    const bool steady = schedule == SCRAPE_EACH_END || (schedule == SCRAPE_BOTH_ENDS && run->target->runtime);
    (steady ? poll_window : poll_unsteady)(state, run, moment);
    return 0;
}

static void close_scraper(void *state)
{
    struct scraper *scraper = state;
    readings_free(&scraper->readings);
    array_free(&scraper->partitions);
    pool_free(&scraper->strings);
}

const struct source metrics_source = { .name = "metrics",
                                       .state_bytes = sizeof(struct scraper),
                                       .open = open_scraper,
                                       .poll = poll_scraper,
                                       .close = close_scraper };
