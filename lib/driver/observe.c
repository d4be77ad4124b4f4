#include "driver/observe.h"

#include "base/clock.h"
#include "base/number.h"
#include "driver/accounting.h"
#include "driver/naming.h"
#include "driver/sampling.h"
#include "driver/spare_cpus.h"

#define TICK_NS (250 * NS_PER_MS)
#define COMMAND_TICK_NS (100 * NS_PER_MS) /* how soon the end of what we launched is seen */
#define SWITCH_TICK_NS (10 * NS_PER_MS)   /* when the user switches sampling on and off */
#define RECORD_INTERVAL_NS (700 * NS_PER_MS)

/* The kernel's counters move in ticks of up to 10 ms. */
#define LEAST_WINDOW_NS (100 * NS_PER_MS)

/* The counters are read along the way, so that a target that exits still leaves a window. Many threads, less often. */
#define REFRESH_NS (200 * NS_PER_MS)
#define REFRESH_NS_PER_THREAD (5 * NS_PER_MS)

/* Each request makes every shard collect all its metrics without yielding. */
#define REQUEST_LIMIT 4
#define HEADROOM_INTERVAL_NS (450 * NS_PER_MS)

#define INTERRUPTED_SCRAPE_NS (500 * NS_PER_MS)

struct run {
    const sk_target *target;
    const struct plan *plan;
    struct observation *observation;
    struct endpoint *endpoint; /* or NULL */
    struct accounting accounting;
    struct sampling *sampling; /* or NULL */
    uint64_t window_ns;
    struct observer *observer;
    uint64_t recorded_ns;
    struct pacer_usage at_start; /* of the window */
    uint64_t looked_ns;          /* at the headroom */
    bool out_of_memory;
    bool paused;
    bool interrupted;
    bool target_gone;
};

static bool should_stop(void *context)
{
    struct run *run = context;
    const sk_profile_options *options = &run->plan->options;
    const double elapsed = clamp(seconds_of(now_ns() - run->observation->start_ns), 0, options->seconds);
    if (!run->interrupted && options->progress)
        run->interrupted = options->progress(options->context, elapsed, options->seconds) != 0;
    return run->interrupted;
}

static bool is_slow(const struct run *run, const struct readings *readings)
{
    return percent_of((double)readings->took_ns, (double)run->window_ns) > SLOW_SCRAPE_PERCENT;
}

/* A slow reply was held up by some shard, and so mixes moments; the next one usually is not. */
static bool scrape(struct run *run, struct readings *readings)
{
    struct observation *observation = run->observation;
    const struct patience patience = { .silence_ns = SCRAPE_SILENCE_NS,
                                       .deadline_ns =
                                           now_ns() + (run->interrupted ? INTERRUPTED_SCRAPE_NS : SCRAPE_LIMIT_NS),
                                       .cancelled = run->interrupted || !run->plan ? NULL : should_stop,
                                       .context = run };
    sk_error error;
    if (!run->endpoint)
        return false;
    if (endpoint_read(run->endpoint, &patience, &observation->strings, readings, &error) < 0) {
        if (!run->interrupted && target_is_running(run->target))
            observation_remark(observation, "%s", error.message);
        return false;
    }
    observation->endpoint = pool_string(&observation->strings, endpoint_name(run->endpoint));
    struct readings again = { 0 };
    const bool may_repeat = run->plan && !run->plan->load_only &&
                            endpoint_request_count(run->endpoint) + (readings == &observation->before) < REQUEST_LIMIT;
    if (may_repeat && is_slow(run, readings) &&
        endpoint_read(run->endpoint, &patience, &observation->strings, &again, NULL) == 0) {
        array_free(&readings->values);
        *readings = again;
    } else {
        array_free(&again.values);
    }
    return true;
}

static int find_endpoint(struct run *run, struct access access, sk_error *error)
{
    sk_error cause;
    if (run->endpoint || endpoint_find(run->target, &access, &run->endpoint, &cause) == 0)
        return 0;
    if (cause.status == SK_BAD_INPUT)
        return fail(error, cause.status, "%s", cause.message);
    observation_remark(run->observation, "%s", cause.message);
    return 0;
}

static int start_sampling(struct run *run, sk_error *error)
{
    struct observation *observation = run->observation;
    sk_error cause;
    run->sampling = sampling_start(run->target, run->plan, observation, &cause);
    if (run->sampling)
        return 0;
    /* These runs have no other witness. */
    if (observation->event || observation->whole_tree || run->plan->extras.is_paused)
        return fail(error, cause.status, "%s", cause.message);
    if (cause.status == SK_NO_MEMORY)
        for (enum sacrifice sacrifice = SACRIFICE_NAMES; sacrifice <= SACRIFICE_SAMPLES; sacrifice++)
            budget_sacrifice(run->plan->extras.budget, sacrifice);
    else
        observation_remark(observation, "%s", cause.message);
    observation->frequency_hz = observation->stack_bytes = 0;
    array_each (thread, &observation->threads)
        thread->sampled = false;
    return 0;
}

static void extend_window(struct run *run)
{
    run->target_gone =
        run->target_gone || !(run->paused ? target_is_running(run->target) || run->observation->whole_tree
                                          : accounting_extend_window(&run->accounting));
}

static int collect(struct run *run, uint64_t end_ns, sk_error *error)
{
    return run->sampling ? sampling_collect(run->sampling, end_ns, error) : 0;
}

static int name_early(struct run *run, sk_error *error)
{
    return run->sampling ? name_during_window(sampling_symbolizer(run->sampling), run->observation,
                                              run->plan->extras.pacer, error)
                         : 0;
}

static int record_part(struct run *run, sk_error *error)
{
    struct observer *observer = run->observer;
    extend_window(run);
    run->recorded_ns = now_ns();
    if (collect(run, UINT64_MAX, error) < 0 || name_early(run, error) < 0)
        return -1;
    array_each (recorder, &observer->recorders) {
        run->interrupted |= recorder_write(*recorder, run->observation, run->accounting.launched.rules, false,
                                           &observer->recording_fault) < 0;
        if (!run->plan->extras.with_timeline)
            recorder_rewind(*recorder);
    }
    if (!run->plan->extras.with_timeline)
        run->observation->timeline.count = 0;
    return 0;
}

/* Memory may get short after we have begun. The report needs about as much again as the stacks take. */
static void check_memory(struct run *run)
{
    struct budget *budget = run->plan->extras.budget;
    const struct observation *observation = run->observation;
    const uint64_t needed = observation_bytes(observation) + observation->timeline.count * sizeof(struct timed_sample);
    run->looked_ns = now_ns();
    budget_look(budget, NULL);
    if (budget_room(budget) > needed)
        return;
    if (run->sampling && symbolizer_drop_inlines(sampling_symbolizer(run->sampling)))
        budget_sacrifice(budget, SACRIFICE_INLINES);
    else
        run->interrupted = run->out_of_memory = true;
}

/* The window is the phases laid end to end. */
static void follow_pauses(struct run *run)
{
    if (!run->plan->extras.is_paused || run->plan->extras.is_paused() == run->paused)
        return;
    extend_window(run);
    run->paused = !run->paused;
    if (!run->paused)
        run->target_gone = run->target_gone || !accounting_skip_gap(&run->accounting);
    sampling_pause(run->sampling, run->paused);
}

static int run_until(struct run *run, uint64_t end_ns, sk_error *error)
{
    struct observation *observation = run->observation;
    for (uint64_t now; !run->target_gone && (now = now_ns()) < end_ns && !should_stop(run);) {
        if (collect(run, run->paused ? 0 : UINT64_MAX, error) < 0)
            return -1;
        follow_pauses(run);
        if (now - run->looked_ns >= HEADROOM_INTERVAL_NS)
            check_memory(run);
        if (!run->out_of_memory && name_early(run, error) < 0)
            return -1;
        pacer_yield();
        if (now >= observation->end_ns + REFRESH_NS + observation->threads.count * REFRESH_NS_PER_THREAD) {
            extend_window(run);
            if (run->sampling && !run->paused)
                sampling_adapt(run->sampling);
            if (run->sampling)
                sampling_set_rules(run->sampling, run->accounting.launched.rules);
        }
        if (run->observer->recorders.count && observation->end_ns > run->recorded_ns &&
            now - run->recorded_ns >= RECORD_INTERVAL_NS && record_part(run, error) < 0)
            return -1;
        const uint64_t tick_ns = run->plan->extras.is_paused ? SWITCH_TICK_NS
                                 : observation->whole_tree   ? COMMAND_TICK_NS
                                                             : TICK_NS;
        sleep_until(now + tick_ns < end_ns ? now + tick_ns : end_ns);
    }
    return 0;
}

static int run_window(struct run *run, sk_error *error)
{
    struct observation *observation = run->observation;
    /* Sampling has begun and does not wait for the scrape. But if the answer comes, the window starts with it. */
    if (scrape(run, &observation->before) && observation->before.time_ns > observation->start_ns + run->window_ns / 200)
        accounting_open_window(&run->accounting);
    const uint64_t end_ns = observation->start_ns + run->window_ns;
    /* An endpoint that hung gets its second chance within the window, so that it costs no time. */
    const bool hung = observation->before.outcome == SCRAPE_HUNG;
    if (hung && run_until(run, end_ns > SCRAPE_SILENCE_NS ? end_ns - SCRAPE_SILENCE_NS : 0, error) < 0)
        return -1;
    if (hung && !run->target_gone && !run->interrupted && now_ns() + SCRAPE_SILENCE_NS / 2 <= end_ns)
        scrape(run, &observation->after);
    /* With no time left to ask again, the first silence covered most of the window. */
    if (hung &&
        (observation->after.outcome == SCRAPE_NONE || (run->interrupted && observation->after.outcome != SCRAPE_READ)))
        observation->after.outcome = SCRAPE_HUNG;
    if (run_until(run, end_ns, error) < 0)
        return -1;
    if (collect(run, run->paused ? 0 : UINT64_MAX, error) < 0)
        return -1;
    extend_window(run);
    if (!run->target_gone && observation->before.outcome == SCRAPE_READ && scrape(run, &observation->after))
        accounting_extend_window(&run->accounting);
    return 0;
}

static const char *describe_end(const struct run *run)
{
    const sk_target *target = run->target;
    struct pool *strings = &run->observation->strings;
    struct task_stat stat;
    if (run->accounting.lost_shard && target_is_running(target))
        return pool_format(strings, "shard %d of %s (pid %d) exited or was replaced", run->accounting.lost_shard->shard,
                           target->name, target->pid);
    const bool lives = process_read_stat(target->host, target->pid, &stat) && stat.start_ticks == target->start_ticks &&
                       stat.stack_start;
    return pool_format(strings, "%s (pid %d) %s", target->name, target->pid, lives ? "called exec" : "exited");
}

static int close_window(struct run *run, sk_error *error)
{
    struct observation *observation = run->observation;
    accounting_close_window(&run->accounting);
    if (run->plan->extras.is_paused)
        observation_drop_ends(observation);
    observation->cut_short = run->interrupted || run->target_gone;
    if (run->plan->extras.is_paused && observation->end_ns == observation->start_ns)
        return fail(error, SK_NOT_FOUND, "it was paused throughout; send shardprof SIGUSR1 to start sampling");
    if (observation->cut_short && !observation->whole_tree &&
        observation->end_ns - observation->start_ns < LEAST_WINDOW_NS)
        return run->target_gone
                   ? fail(error, SK_NOT_FOUND, "%s%s; see its log", describe_end(run),
                          run->observer->on_window ? "" : " before anything was measured")
                   : fail(error, SK_TIMED_OUT, "interrupted before anything was measured; let it run for a moment");
    if (run->target_gone)
        observation_remark(observation, "%s after %.1f s, and the report covers that much; see its log",
                           describe_end(run), seconds_of(observation->end_ns - observation->start_ns));
    const struct plan_extras *extras = &run->plan->extras;
    scoped_text struct text line = { 0 };
    if (run->out_of_memory) {
        budget_add_cause(extras->budget, &line);
        observation_remark(observation, "%s, so the run ended after %.1f s; %s", text_string(&line),
                           observation_window_ns(observation) / 1e9, budget_remedy(extras->budget));
    }
    if (run->sampling && !run->observer->on_window)
        sampling_stop(run->sampling);
    if (collect(run, run->paused ? 0 : observation->end_ns, error) < 0 ||
        (run->sampling && name_after_window(sampling_symbolizer(run->sampling), observation, extras->pacer,
                                            run->observer->on_window || run->plan->load_only, error) < 0))
        return -1;
    text_cut(&line, 0);
    if (budget_take_remark(extras->budget, &line))
        observation_remark(observation, "%s", text_string(&line));
    if (!run->plan->load_only)
        take_own_cost(extras->pacer, extras->budget, run->target->host, extras->is_paused ? NULL : &run->at_start,
                      observation);
    return 0;
}

static int observe_into(struct run *run, sk_error *error)
{
    struct observation *observation = run->observation;
    const struct plan_extras *extras = &run->plan->extras;
    run->looked_ns = now_ns();
    if (budget_look(extras->budget, error) < 0 || (run->plan->take_samples && start_sampling(run, error) < 0))
        return -1;
    run->paused = extras->is_paused;
    if (run->paused)
        sampling_pause(run->sampling, true);
    for (bool first = true;; first = false) {
        const uint64_t own_start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
        accounting_open_window(&run->accounting);
        run->at_start = pacer_usage(extras->pacer, pacer_allowed(extras->pacer));
        run->recorded_ns = observation->start_ns;
        if (extras->release && !extras->release())
            return fail(error, SK_BAD_INPUT, "%s", "");
        if (run_window(run, error) < 0)
            return -1;
        observation->own_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_start_ns;
        if (close_window(run, error) < 0)
            return !first && observation->cut_short && !run->target_gone ? 0 : -1;
        if (!run->observer->on_window || !run->observer->on_window(run->observer->context, observation) ||
            observation->cut_short)
            return 0;
        observation_restart(observation);
    }
}

struct observation *observe(const sk_target *target, const struct plan *plan, struct observer *observer,
                            sk_error *error)
{
    if (!target->host->live) {
        error_set(error, SK_BAD_INPUT, "a saved tree has no running process to measure; drop --sysroot");
        return NULL;
    }
    const struct plan_extras *extras = &plan->extras;
    /* A counter read at both ends would include the pauses, and a program that is yet to start has none. */
    const bool unbroken = !extras->is_paused && !extras->release && !extras->event;
    scoped(observation_free_scoped) struct observation *observation = observation_new(error);
    struct run run = { .target = target,
                       .plan = plan,
                       .observation = observation,
                       .observer = observer,
                       .endpoint = observer->endpoint,
                       .window_ns = ns_of(plan->options.seconds) };
    if (!observation || roster_add_threads(target, plan, observation, error) < 0)
        return NULL;
    keep_off_shards(extras->pacer, observation);
    if (unbroken && find_endpoint(&run, access_of(&plan->options), error) < 0)
        return NULL;
    observer->endpoint = run.endpoint;
    if (run.endpoint)
        endpoint_want_load_only(run.endpoint, plan->load_only);
    run.accounting = (struct accounting){ .target = target,
                                          .observation = observation,
                                          .launched = { .catalog = extras->catalog, .rules = target->rules },
                                          .counts_exited = unbroken && !observer->on_window };
    const int result = observe_into(&run, error);
    observer->rules = run.accounting.launched.rules;
    accounting_free(&run.accounting);
    sampling_free(run.sampling);
    return result < 0 ? NULL : take(observation);
}

struct observation *observe_gauges(const sk_target *target, const struct access *access, sk_error *error)
{
    scoped(observation_free_scoped) struct observation *observation = observation_new(error);
    struct run run = { .target = target, .observation = observation };
    if (!observation || find_endpoint(&run, *access, error) < 0)
        return NULL;
    if (run.endpoint)
        endpoint_want_load_only(run.endpoint, true);
    scrape(&run, &observation->after);
    endpoint_free(run.endpoint);
    return take(observation);
}
