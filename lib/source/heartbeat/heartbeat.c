/* Stalls: finds the loops and their heartbeat, has a watcher time them, and gives each stall its samples. */
#include "source/source.h"

#include "base/clock.h"
#include "base/number.h"
#include "source/heartbeat/evidence.h"
#include "source/heartbeat/loops.h"
#include "source/sampling.h"

#include <stdio.h>

/* A stall is seen within this of its start, so older samples belong to none that is yet to come. */
#define RECENT_NS (100 * NS_PER_MS)
#define RECENT_LIMIT 16384
#define SEARCH_NS (3 * NS_PER_SECOND)

/* How far the trace has a loop's figures. */
struct counted {
    uint64_t watched_ns, age_ns[AGE_BUCKETS];
};

struct heartbeat {
    struct sampling *sampling;
    struct word_search search;
    size_t searched_rows;
    uint64_t search_began_ns, counted_ns;
    bool has_given_up;
    sk_error bpf_fault; /* once it has failed */
    struct watch watch;
    const struct watcher *watcher;
    void *watching; /* the watcher's state, or NULL */
    struct counted *counted;
};

static void drop_watcher(struct heartbeat *heartbeat, struct trace *trace)
{
    if (heartbeat->watching)
        heartbeat->watcher->close(take(heartbeat->watching));
    array_free(&heartbeat->watch.loops);
    array_free(&heartbeat->watch.stalls);
    array_free(&heartbeat->watch.recent);
    free(take(heartbeat->counted));
    heartbeat->watch = (struct watch){ 0 };
    if (!trace)
        return;
    heartbeat->sampling->ingest.recent = NULL;
    trace->least_stall_ns = 0;
    trace->origin.stall_source = NULL;
}

static void start_watcher(struct heartbeat *heartbeat, struct run *run)
{
    heartbeat->counted_ns = now_ns();
    heartbeat->watcher->start(heartbeat->watching, run);
}

static bool open_watcher(struct heartbeat *heartbeat, struct run *run, const struct watcher *watcher, sk_error *error)
{
    heartbeat->watcher = watcher;
    heartbeat->watching = watcher->open(&heartbeat->watch, run, error);
    return heartbeat->watching;
}

static int begin_watch(struct heartbeat *heartbeat, struct run *run, const struct word_search *search)
{
    struct trace *trace = run->trace;
    struct watch *watch = &heartbeat->watch;
    sk_error *fault = &heartbeat->bpf_fault;
    const bool is_forbidden = run->plan->options.flags & SK_PROFILE_NO_BPF;
    const double least_ms =
        fmax(run->plan->options.stall_ms,
             run->sampling->spares_large_program ? run->plan->settings.heartbeat.large_stall_ms : 0);
    watch->least_ns = ns_of(least_ms / 1000);
    if (!loops_list(run, search, watch) ||
        !(heartbeat->counted = calloc(watch->loops.count + 1, sizeof *heartbeat->counted)))
        return fail_memory(run->error);
    if (is_forbidden)
        error_set(fault, SK_DENIED, "--no-bpf is given");
    if (!watch->loops.count || fault->status != SK_OK || !open_watcher(heartbeat, run, &bpf_watcher, fault)) {
        run_log(run, "BPF is not used: %s", fault->message);
        heartbeat->has_given_up = !search || !watch->loops.count;
        if (heartbeat->has_given_up) {
            trace->no_heartbeat = pool_format(&trace->strings, "its waits are timed by BPF, and %s", fault->message);
            return 0;
        }
        run->plan->extras.budget->lacks_bpf |= fault->status == SK_NO_MEMORY;
        if (!open_watcher(heartbeat, run, &reader_watcher, run->error))
            return -1;
    }
    trace->no_heartbeat = NULL;
    trace->least_stall_ns = watch->least_ns;
    trace->origin.stall_source = heartbeat->watcher->name;
    run_log(run, "%zu threads are timed by %s, through %s; looking for stalls from %g ms", watch->loops.count,
            search ? "their heartbeat" : "their waits", heartbeat->watcher->name, least_ms);
    run->sampling->ingest.recent = &watch->recent;
    return 0;
}

static int search(struct heartbeat *heartbeat, struct run *run)
{
    const size_t rows = run->reactor ? run->reactor->row_count : 0;
    if (rows != heartbeat->searched_rows) {
        drop_watcher(heartbeat, run->trace);
        word_search_free(&heartbeat->search);
        heartbeat->searched_rows = rows;
        heartbeat->search_began_ns = now_ns();
        heartbeat->has_given_up = false;
    }
    if (heartbeat->watching || heartbeat->has_given_up)
        return 0;
    if (!loops_have_words(run))
        return loops_have_waits(run) ? begin_watch(heartbeat, run, NULL) : 0;
    if (word_search_step(&heartbeat->search, run->reactor))
        return begin_watch(heartbeat, run, &heartbeat->search);
    heartbeat->has_given_up = now_ns() - heartbeat->search_began_ns > SEARCH_NS;
    run->trace->no_heartbeat =
        heartbeat->search.fault ? heartbeat->search.fault : "no word of its shards was seen to follow the clock";
    return 0;
}

static int open_heartbeat(void *state, struct run *run)
{
    struct heartbeat *heartbeat = state;
    const struct plan *plan = run->plan;
    heartbeat->sampling = run->sampling;
    run->trace->no_heartbeat = "the runtime's description names none";
    if (plan->options.stall_ms < 0)
        run->trace->no_heartbeat = "--stalls is off";
    else if (!run->sampling || plan->extras.event)
        run->trace->no_heartbeat = "it is read only along with samples";
    else
        return search(heartbeat, run);
    run_log(run, "not read: %s", run->trace->no_heartbeat);
    return SOURCE_UNUSED;
}

/* Of a very long stall, half the samples go now and then. */
static void forget_samples(struct watch *watch, const struct trace *trace, uint64_t from_ns)
{
    const bool thins = watch->recent.count > RECENT_LIMIT;
    scoped(map_free) struct map late = { 0 }; /* by thread, and by CPU above those */
    uint64_t earliest_ns = from_ns;
    array_each (loop, &watch->loops)
        if (loop->ongoing.start_ns && map_put(&late, loop->thread, 0) &&
            map_put(&late, key_of_pair(1, (uint32_t)cpus_only(trace->threads.items[loop->thread].cpus)), 0))
            earliest_ns = least_of(earliest_ns, loop->ongoing.start_ns);
    size_t kept = 0;
    array_each (event, &watch->recent) {
        const uint64_t key = event->kind == EVENT_CPU_TASK ? key_of_pair(1, (uint32_t)event->cpu) : event->thread;
        const uint64_t draw[] = { event->start_ns, from_ns };
        const bool of_late = event->start_ns >= earliest_ns && map_get(&late, key) != NO_INDEX;
        if (event->start_ns >= from_ns || (of_late && (!thins || (hash_bytes(draw, sizeof draw) >> 20 & 1))))
            watch->recent.items[kept++] = *event;
    }
    watch->recent.count = kept;
}

static void add_record(const struct watch *watch, struct trace *trace, const struct stall_record *record, bool ongoing)
{
    add_stall(trace, &trace->threads.items[watch->loops.items[record->loop].thread], record, ongoing, &watch->recent);
}

/* Those that ended before the samples were last collected. */
static void take_stalls(struct watch *watch, struct run *run)
{
    uint64_t needed_ns = run->moment_ns - most_of(RECENT_NS, watch->least_ns);
    array_each (record, &watch->stalls)
        if (record->end_ns > run->moment_ns)
            needed_ns = least_of(needed_ns, record->start_ns);
        else if (record->end_ns > run->trace->segments.items[0].start_ns)
            add_record(watch, run->trace, record, false);
    array_keep(record, &watch->stalls, record->end_ns > run->moment_ns);
    forget_samples(watch, run->trace, needed_ns);
}

/* One look of the reader's may have caught it on its way out of its own wait. */
static void add_ongoing(const struct watch *watch, struct run *run, struct stall_record record)
{
    record.end_ns = record.seen_ns = least_of(record.seen_ns, run->gone ? trace_end_ns(run->trace) : run->moment_ns);
    if (record.start_ns && (record.followed_ns || record.looks >= 2) &&
        record.end_ns >= record.start_ns + watch->least_ns)
        add_record(watch, run->trace, &record, true);
}

static void take_ongoing(const struct watch *watch, struct run *run)
{
    array_each (record, &watch->stalls)
        add_ongoing(watch, run, *record);
    array_each (loop, &watch->loops)
        if (!array_find(record, &watch->stalls, &watch->loops.items[record->loop] == loop))
            add_ongoing(watch, run, loop->ongoing);
}

static void add_gain(struct run *run, const struct metric *metric, const struct labels *labels, uint32_t thread,
                     uint64_t from_ns, uint64_t total, uint64_t *known)
{
    if (total > *known)
        trace_add_rise(run->trace, metric, (int32_t)thread, labels, from_ns, run->moment_ns, (double)(total - *known));
    *known = total;
}

static void take_ages(struct heartbeat *heartbeat, struct run *run)
{
    const uint64_t from_ns =
        least_of(most_of(heartbeat->counted_ns, array_last(&run->trace->segments)->start_ns), run->moment_ns);
    array_each (loop, &heartbeat->watch.loops) {
        struct counted *counted = &heartbeat->counted[loop - heartbeat->watch.loops.items];
        for (size_t i = 0; i < AGE_BUCKETS; i++) {
            char limit[24];
            if (loop->age_ns[i] == counted->age_ns[i])
                continue;
            snprintf(limit, sizeof limit, "%u", (unsigned)((FIRST_AGE_NS << i) / 1000));
            add_gain(run, THREAD_BEAT_AGE, &(struct labels){ { { "le", limit } } }, loop->thread, from_ns,
                     loop->age_ns[i], &counted->age_ns[i]);
        }
        add_gain(run, THREAD_WATCHED, NULL, loop->thread, from_ns, loop->watched_ns, &counted->watched_ns);
    }
    heartbeat->counted_ns = run->moment_ns;
}

static void end_stretch(struct heartbeat *heartbeat, struct run *run)
{
    struct trace *trace = run->trace;
    take_ongoing(&heartbeat->watch, run);
    if (heartbeat->watcher == &reader_watcher && !(run->plan->options.flags & SK_PROFILE_NO_BPF) &&
        heartbeat->bpf_fault.status != SK_NO_MEMORY)
        trace_remark(trace, "stalls are timed by a thread of ours, which costs more, and not by BPF: %s",
                     heartbeat->bpf_fault.message);
    /* An exec or an exit takes the word away. */
    if (heartbeat->watch.is_word_wrong && !run->gone) {
        trace->least_stall_ns = 0;
        trace->no_heartbeat = "the word that seemed to be it stopped following the clock";
    }
}

/* A stall that goes on keeps its evidence. */
static void carry_stacks(struct watch *watch, struct run *run)
{
    array_keep(event, &watch->recent, event->kind != EVENT_CPU_TASK);
    array_each (event, &watch->recent)
        event->stack = run_carry_stack(run, event->stack);
    array_each (record, &watch->stalls)
        if (record->followed_ns) {
            record->kernel_stack = run_carry_stack(run, record->kernel_stack);
            record->waker_stack = run_carry_stack(run, record->waker_stack);
        }
}

/* The reader takes over from BPF. Nothing takes over from the reader. */
static void give_way(struct heartbeat *heartbeat, struct run *run)
{
    run->trace->no_heartbeat = heartbeat->watch.fault;
    heartbeat->has_given_up = heartbeat->watcher == &reader_watcher;
    error_set(&heartbeat->bpf_fault, SK_SYSTEM, "%s", heartbeat->watch.fault);
    drop_watcher(heartbeat, run->trace);
    word_search_free(&heartbeat->search);
}

static int poll_heartbeat(void *state, struct run *run, enum moment moment)
{
    struct heartbeat *heartbeat = state;
    const void *before = heartbeat->watching;
    const size_t rows_before = heartbeat->searched_rows;
    const bool has_failed = heartbeat->watch.fault;
    if (has_failed)
        give_way(heartbeat, run);
    if ((moment == MOMENT_STARTED || moment == MOMENT_TICK || has_failed) && !run->gone && search(heartbeat, run) < 0)
        return -1;
    if (moment == MOMENT_STOP && run->trace->no_heartbeat)
        run_log(run, "not read: %s", run->trace->no_heartbeat);
    if (!heartbeat->watching)
        return 0;
    if (moment == MOMENT_START || (!run->paused && (!before || has_failed || rows_before != heartbeat->searched_rows)))
        start_watcher(heartbeat, run);
    if (moment == MOMENT_STOP)
        heartbeat->watcher->stop(heartbeat->watching);
    if (moment == MOMENT_CHUNK)
        carry_stacks(&heartbeat->watch, run);
    const bool ends_part = moment != MOMENT_START && is_boundary(run, moment);
    const bool has_samples = (moment == MOMENT_TICK && !run->paused) || moment == MOMENT_END;
    if (ends_part || has_samples || moment == MOMENT_CHUNK)
        heartbeat->watcher->collect(heartbeat->watching, run, moment);
    if (has_samples)
        take_stalls(&heartbeat->watch, run);
    if (ends_part)
        take_ages(heartbeat, run);
    if (moment == MOMENT_END)
        end_stretch(heartbeat, run);
    return 0;
}

static void close_heartbeat(void *state)
{
    struct heartbeat *heartbeat = state;
    if (heartbeat->sampling)
        heartbeat->sampling->ingest.recent = NULL;
    drop_watcher(heartbeat, NULL);
    word_search_free(&heartbeat->search);
}

const struct source heartbeat_source = { .name = "heartbeat",
                                         .state_bytes = sizeof(struct heartbeat),
                                         .open = open_heartbeat,
                                         .poll = poll_heartbeat,
                                         .close = close_heartbeat };
