#include "analysis/ledger.h"

#include "analysis/learn.h"
#include "analysis/parts.h"
#include "base/number.h"

/* Of a process without shards, a thread gets a row from this much CPU time. */
#define BUSY_THREAD_PERCENT 1.0

/* With this much of a shard's samples matching no rule, the rules cannot see its functions. */
#define BLIND_PERCENT 50.0

#define AGREEMENT_POINTS 5.0

const char *load_source_name(enum load_source source)
{
    static const char *const names[] = {
        [LOAD_COUNTER] = "counter", [LOAD_SAMPLES] = "samples", [LOAD_GAUGE] = "gauge"
    };
    return names[source];
}

const char *method_name(enum method method)
{
    static const char *const names[] = { [METHOD_NONE] = "none",
                                         [METHOD_RULES] = "rules",
                                         [METHOD_COUNTERS] = "counters",
                                         [METHOD_LEARNED] = "learned",
                                         [METHOD_BLIND] = "none" };
    return names[method];
}

static int compare_counts(const void *left, const void *right)
{
    const struct event *a = left;
    const struct event *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->stack != b->stack || a->cpu != b->cpu)
        return a->stack != b->stack ? COMPARE(a->stack, b->stack) : COMPARE(a->cpu, b->cpu);
    return strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

static int compare_rows(const void *left, const void *right)
{
    const struct shard_ledger *a = left;
    const struct shard_ledger *b = right;
    if (a->thread->shard != b->thread->shard)
        return COMPARE(a->thread->shard, b->thread->shard);
    if (or_zero(a->load) != or_zero(b->load))
        return COMPARE(or_zero(b->load), or_zero(a->load));
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->thread->tid, b->thread->tid);
}

static const struct trace_thread *busiest_thread(const struct window *window)
{
    const struct trace_thread *busiest = NULL;
    array_each (thread, &window->threads)
        if (!busiest || busiest->role == ROLE_HELPER ||
            (thread->role != ROLE_HELPER &&
             or_zero(thread_running(window, thread)) > or_zero(thread_running(window, busiest))))
            busiest = thread;
    return busiest;
}

static void add_rows(struct ledger *ledger)
{
    const struct window *window = ledger->window;
    const bool sharded = trace_has_shards(window->trace);
    const struct trace_thread *busiest = busiest_thread(window);
    size_t next = 0;
    for (uint32_t index = 0; busiest && index < window->threads.count; index++) {
        const struct trace_thread *thread = &window->threads.items[index];
        struct shard_ledger row = { .thread = thread,
                                    .classes = ledger->classes,
                                    .method = ledger->method,
                                    .never_spins = ledger->method == METHOD_NONE ||
                                                   runtime_polls(ledger->runtime, POLLING_NEVER) };
        for (; next < ledger->counts.count && ledger->counts.items[next].thread == index; next++) {
            if (!row.counts_length++)
                row.counts = &ledger->counts.items[next];
            row.samples += ledger->counts.items[next].count;
        }
        array_each (look, &window->events[EVENT_LOOK])
            row.looks += look->thread == index ? look->count : 0;
        const bool busy = window_is_timed(window)
                              ? thread == busiest || thread->members || has_timed_loop(window, thread) ||
                                    thread_running(window, thread) >= BUSY_THREAD_PERCENT
                              : row.counts_length > 0;
        if (sharded ? thread->role == ROLE_SHARD : busy && thread->role == ROLE_PLAIN)
            ledger_add(ledger, &ledger->shards, row);
    }
}

static void account_quality(struct ledger *ledger)
{
    double samples = 0;
    double truncated = 0;
    double unnamed = 0;
    scoped_ranking struct ranking modules = { 0 };
    array_each (shard, &ledger->shards)
        shard_each_count (counted, shard) {
            const double count = shard->thread->profiled ? (double)counted->count : 0;
            samples += count;
            truncated += shard->classes[counted->stack].truncated ? count : 0;
            unnamed += shard->classes[counted->stack].unnamed ? count : 0;
            const struct module_info *module = shard->classes[counted->stack].module;
            if (shard->classes[counted->stack].unnamed && count > 0 && module && *module->path)
                ranking_add(&modules, module->path, 0, module, count);
        }
    const struct window *window = ledger->window;
    double taken = 0;
    array_each (counted, &ledger->counts)
        taken += (double)counted->count;
    const double lost = or_zero(window_rise(window, LOST_SAMPLES, 0));
    /* An input of names alone does not tell what its profiler lost or cut short. */
    ledger->samples = (uint64_t)taken;
    ledger->sample_weight = weight_of_sample(ledger);
    ledger->lost = window_ns(window) > 0 ? percent_of(lost, taken + lost) : (double)NAN;
    ledger->truncated = window->trace->stack_bytes ? percent_of(truncated, samples) : (double)NAN;
    ledger->unnamed = percent_of(unnamed, samples);
    ledger_rank(ledger, &modules);
    array_each (entry, &modules.entries)
        ledger_add(ledger, &ledger->unnamed_modules,
                   (struct unnamed_share){ .module = entry->detail, .percent = percent_of(entry->weight, samples) });
}

static void account_time(struct ledger *ledger, struct shard_ledger *shard)
{
    shard->blocks.count = shard->groups.count = 0;
    shard->background = 0;
    for (size_t state = 0; state < STATE_COUNT; state++)
        shard->time[state] = NAN;
    account_off_cpu(ledger, shard);
    account_on_cpu(ledger, shard);
    account_load(ledger, shard);
}

/* A stack that was cut short is unknown for another reason than a lack of names, and has another remedy. */
static bool is_blind(const struct shard_ledger *shard)
{
    double unmatched = 0;
    shard_each_count (counted, shard)
        unmatched += shard->classes[counted->stack].state == STATE_UNKNOWN && !shard->classes[counted->stack].truncated
                         ? (double)counted->count
                         : 0;
    return percent_of(unmatched, (double)shard->samples) >= BLIND_PERCENT && !isnan(shard->counter_load) &&
           !isnan(shard->time[STATE_SLEEPING]);
}

/* Where the rules see nothing: what an idle shard teaches, if the counter bears it out, and else the counter alone. */
static void account_without_names(struct ledger *ledger, struct shard_ledger *shard)
{
    if (!ledger->learned_classes)
        ledger->learned_classes = learn_classes(ledger);
    if (ledger->learned_classes) {
        shard->classes = ledger->learned_classes;
        shard->method = METHOD_LEARNED;
        account_time(ledger, shard);
        if (fabs(shard->sampled_load - shard->counter_load) <= AGREEMENT_POINTS)
            return;
        shard->classes = ledger->classes;
    }
    shard->method = METHOD_COUNTERS;
    account_time(ledger, shard);
    split_by_counter(shard);
}

static void account_sleeper(struct ledger *ledger, struct shard_ledger *shard)
{
    if (!ledger->sleeper_classes)
        ledger->sleeper_classes = classes_without_polling(ledger->classes, stacks_count(&ledger->trace->stacks));
    ledger->strings.exhausted |= !ledger->sleeper_classes;
    shard->classes = ledger->sleeper_classes ? ledger->sleeper_classes : ledger->classes;
    shard->never_spins = true;
    account_time(ledger, shard);
}

/* Spinning is a setting of the whole process, and a saturated shard never sleeps either way. */
static bool is_set_to_sleep(const struct ledger *ledger)
{
    array_each (shard, &ledger->shards)
        if (shard->time[STATE_SLEEPING] > (isnan(shard->time[STATE_BLOCKED]) ? SLEEPER_PERCENT : 0))
            return runtime_polls(ledger->runtime, POLLING_OPTIONAL);
    return false;
}

/* Goes over a shard's time again where the rules alone are not the way to split it. */
static void apply_method(struct ledger *ledger, struct shard_ledger *shard, bool sleeps)
{
    if (sleeps) {
        account_sleeper(ledger, shard);
    } else if (runtime_polls(ledger->runtime, POLLING_COUNTERS)) {
        shard->method = isnan(shard->counter_load) ? METHOD_BLIND : METHOD_COUNTERS;
        if (shard->method == METHOD_COUNTERS && shard->samples && !isnan(shard->time[STATE_SLEEPING]))
            split_by_counter(shard);
    } else if (is_blind(shard)) {
        account_without_names(ledger, shard);
    }
}

/* Where no sample could be told to be either, their zeros are no measurement. */
static void blank_untold_states(struct shard_ledger *shard)
{
    double *time = shard->time;
    if (time[STATE_UNKNOWN] - shard->hidden_system >= NEGLIGIBLE_PERCENT && time[STATE_WORK] == 0 &&
        time[STATE_POLLING] == 0)
        time[STATE_WORK] = time[STATE_POLLING] = NAN;
}

/* The report's method is the weakest that a profiled shard needed. One that hardly ran needed none. */
static enum method weakest_method(const struct ledger *ledger)
{
    static const enum method weakest_first[] = { METHOD_BLIND, METHOD_COUNTERS, METHOD_LEARNED };
    for (size_t i = 0; i < COUNT_OF(weakest_first); i++)
        array_each (shard, &ledger->shards)
            if (shard->thread->profiled && shard->method == weakest_first[i] &&
                (shard->method != METHOD_BLIND || isnan(shard->load)))
                return shard->method;
    return runtime_polls(ledger->runtime, POLLING_COUNTERS) ? METHOD_BLIND : ledger->method;
}

/* A stack that has lost its root is in a task. But where no stack at all matches a rule, the names may be spelled in a
 * way that we do not know, and only a counter or the clock could show that. */
static void doubt_unmatched_profile(struct ledger *ledger)
{
    if (window_is_timed(ledger->window) || !runtime_tells_by_rules(ledger->runtime) || ledger->trace->event)
        return;
    array_each (counted, &ledger->counts)
        if (ledger->classes[counted->stack].rule)
            return;
    array_each (counted, &ledger->counts)
        ledger->classes[counted->stack].state = state_for(PURPOSE_UNKNOWN, ledger->classes[counted->stack].cause);
}

static void build(struct ledger *ledger)
{
    const struct window *window = ledger->window;
    array_each (counted, &window->events[EVENT_SAMPLE])
        ledger_add(ledger, &ledger->counts, *counted);
    array_sort(&ledger->counts, compare_counts);
    account_machine(ledger);
    add_rows(ledger);
    doubt_unmatched_profile(ledger);
    array_each (shard, &ledger->shards) {
        account_residency(ledger, shard);
        account_time(ledger, shard);
    }
    const bool sleeps = is_set_to_sleep(ledger);
    array_each (shard, &ledger->shards) {
        apply_method(ledger, shard, sleeps);
        account_kernel(ledger, shard);
        account_only_task(ledger, shard);
        account_intruders(ledger, shard);
        account_stalls(ledger, shard);
        account_overheads(ledger, shard);
        if (shard->thread->shard >= 0)
            ledger->strings.exhausted |= !io_list(window, ledger->runtime, shard->thread->shard, &shard->io);
        account_loop_overhead(ledger, shard);
        account_activities(ledger, shard);
        account_loop_delay(ledger, shard);
        blank_untold_states(shard);
    }
    ledger->method = weakest_method(ledger);
    array_sort(&ledger->shards, compare_rows);
    array_each (shard, &ledger->shards)
        ledger->strings.exhausted |= !map_put(&ledger->row_by_thread, (uint64_t)(shard->thread - window->threads.items),
                                              (size_t)(shard - ledger->shards.items));
    account_quality(ledger);
    ledger->connections = connections_account(window);
    ledger->strings.exhausted |= !selection_index_build(&ledger->selection, window);
    requests_account(&ledger->requests, &ledger->selection, ledger->runtime, &ledger->strings);
    account_others(ledger);
    account_peaks(ledger);
}

bool ledger_cache_open(struct ledger_cache *cache, const struct stacks *stacks, const struct runtime *runtime)
{
    *cache = (struct ledger_cache){ classifier_new(stacks, runtime), { .stacks = stacks, .runtime = runtime } };
    return cache->classifier;
}

void ledger_cache_free(struct ledger_cache *cache)
{
    classifier_free(cache->classifier);
    simplifier_free(&cache->simplifier);
    *cache = (struct ledger_cache){ 0 };
}

struct ledger *ledger_build(const struct window *window, const struct runtime *runtime, struct ledger_cache *cache,
                            sk_error *error)
{
    scoped(ledger_free_scoped) struct ledger *ledger = allocated(calloc(1, sizeof *ledger), error);
    if (!ledger)
        return NULL;
    ledger->window = window;
    ledger->trace = window->trace;
    ledger->runtime = runtime;
    ledger->method = runtime_knows_polling(runtime) ? METHOD_RULES : METHOD_NONE;
    ledger->classes =
        cache ? classify_stacks(cache->classifier) : classify_stacks_once(&window->trace->stacks, runtime);
    if (!ledger->classes)
        return allocated(NULL, error);
    ledger->own_simplifier = (struct simplifier){ .stacks = &window->trace->stacks, .runtime = runtime };
    ledger->simplifier = cache ? &cache->simplifier : &ledger->own_simplifier;
    build(ledger);
    return allocated(ledger->strings.exhausted || ledger->simplifier->strings.exhausted ? NULL : take(ledger), error);
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    array_each (shard, &ledger->shards) {
        array_free(&shard->functions);
        array_free(&shard->groups);
        array_free(&shard->activities);
        array_free(&shard->intruders);
        array_free(&shard->residency);
        array_free(&shard->blocks);
        array_free(&shard->kernel);
        array_free(&shard->stalls);
        array_free(&shard->io);
    }
    array_free(&ledger->shards);
    map_free(&ledger->row_by_thread);
    array_free(&ledger->others);
    array_free(&ledger->selection.series);
    array_free(&ledger->requests.kinds);
    array_free(&ledger->cpu_usage);
    array_free(&ledger->interrupts);
    array_free(&ledger->unnamed_modules);
    array_free(&ledger->counts);
    free(ledger->classes);
    free(ledger->learned_classes);
    free(ledger->sleeper_classes);
    simplifier_free(&ledger->own_simplifier);
    pool_free(&ledger->strings);
    free(ledger);
}

bool ledger_list_functions(struct ledger *ledger)
{
    array_each (shard, &ledger->shards)
        account_functions(ledger, shard);
    return !ledger->strings.exhausted && !ledger->simplifier->strings.exhausted;
}

bool ledger_show_stalls(struct ledger *ledger)
{
    const double period_ns = 1e9 / (ledger->trace->frequency_hz ? ledger->trace->frequency_hz : 1000);
    scoped(event_merger_free) struct event_merger merger = { 0 };
    array_each (shard, &ledger->shards)
        array_each (stall, &shard->stalls)
            array_each (own, &stall->stacks) {
                const struct event seen = {
                    .thread = own->thread, .stack = own->stack, .cpu = -1, .count = own->count
                };
                ledger->strings.exhausted |= !event_merge(&merger, &seen, 0);
            }
    array_each (counted, &merger.events)
        counted->count = (uint64_t)fmax(1, round((double)counted->count / period_ns));
    array_sort(&merger.events, compare_counts);
    const event_array samples = ledger->counts;
    ledger->counts = merger.events;
    merger.events = samples;
    ledger->shows_stalls = true;
    array_each (shard, &ledger->shards) {
        shard->counts_length = shard->kernel.count = 0;
        array_each (counted, &ledger->counts)
            if (&ledger->window->threads.items[counted->thread] == shard->thread && !shard->counts_length++)
                shard->counts = counted;
        shard->per_sample = percent_of(period_ns, window_ns(ledger->window));
        account_functions(ledger, shard);
    }
    return !ledger->strings.exhausted;
}

bool ledger_show_raw(struct ledger *ledger)
{
    ledger->simplifier->is_raw = true;
    array_each (counted, &ledger->counts)
        ledger->classes[counted->stack].callers = NULL;
    return ledger_list_functions(ledger);
}

void ledger_split_unsampled(struct ledger *ledger)
{
    array_each (shard, &ledger->shards) {
        if (shard->samples || isnan(shard->running) || (!shard->never_spins && isnan(shard->counter_load)))
            continue;
        shard->time[STATE_WORK] = shard->time[STATE_POLLING] = 0;
        if (shard->never_spins) {
            shard->time[STATE_WORK] = shard->running;
            shard->time[STATE_UNKNOWN] = 0;
        } else {
            split_by_counter(shard);
        }
    }
}

const struct shard_ledger *ledger_hottest(const struct ledger *ledger, bool profiled_only)
{
    const struct shard_ledger *hottest = NULL;
    array_each (shard, &ledger->shards)
        if (!isnan(shard->load) && (!profiled_only || shard->thread->profiled) &&
            (!hottest || shard->foreground_load > hottest->foreground_load))
            hottest = shard;
    return hottest;
}

bool may_be_hotter(const struct shard_ledger *shard, const struct shard_ledger *hottest)
{
    return shard->thread->profiled && isnan(shard->load) && shard->most_load > (hottest ? hottest->foreground_load : 0);
}
