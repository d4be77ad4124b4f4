/* Stalls, from the word that each shard's loop writes at every turn. */
#include "source/source.h"

#include "base/clock.h"
#include "base/number.h"
#include "source/heartbeat/evidence.h"
#include "source/heartbeat/search.h"
#include "source/sampling.h"

#include <stdio.h>

#define OWN_SHARE_PERCENT 4.5
#define BORROWED_SHARE_PERCENT 2.2
/* A stall is seen within this of its start, so older samples belong to none that is yet to come. */
#define RECENT_NS (100 * NS_PER_MS)
/* At a lower rate, a short stall would get no sample without a boost. */
#define ENOUGH_HZ 450
#define RECENT_LIMIT 16384
#define SEARCH_NS (3 * NS_PER_SECOND)

struct watched {
    uint32_t thread;
    uint64_t watched_ns, age_ns[AGE_BUCKETS]; /* as far as the trace has them */
};

struct heartbeat {
    struct sampling *sampling;
    struct word_search search;
    size_t searched_rows;
    uint64_t search_began_ns, counted_ns;
    struct beat_reader *reader; /* once the word is known */
    ARRAY(struct watched) shards;
    event_array recent;
};

static bool add_shard(struct heartbeat *heartbeat, struct run *run, const struct target_thread *row)
{
    const struct trace_thread *thread = trace_find_thread(run->trace, row->tid);
    struct beat_reader *reader = heartbeat->reader;
    if (!thread)
        return true;
    if (!array_reserve(&reader->beats, 1) ||
        !array_add(&heartbeat->shards, (struct watched){ .thread = (uint32_t)trace_thread_id(run->trace, thread) }))
        return false;
    struct beat *beat = memset(&reader->beats.items[reader->beats.count++], 0, sizeof *beat);
    beat->address = heartbeat->search.blocks.items[row - run->reactor->threads.items].start + heartbeat->search.offset;
    beat->boost_fd = thread->sampled
                         ? sampler_open_boost(run->sampling->sampler, thread->tid, cpus_only(thread->cpus), ENOUGH_HZ)
                         : -1;
    task_files_open(&beat->files, run->reactor->host, row->pid, row->tid);
    return true;
}

static void drop_reader(struct heartbeat *heartbeat)
{
    struct beat_reader *reader = take(heartbeat->reader);
    if (!reader)
        return;
    beat_reader_stop(reader);
    array_each (beat, &reader->beats) {
        task_files_close(&beat->files);
        release_fd(&beat->boost_fd);
    }
    array_free(&reader->beats);
    free(reader);
    heartbeat->sampling->ingest.recent = NULL;
    heartbeat->shards.count = heartbeat->recent.count = 0;
}

static void start_reader(struct heartbeat *heartbeat, struct run *run)
{
    heartbeat->counted_ns = now_ns();
    if (heartbeat->reader && !heartbeat->reader->running &&
        beat_reader_start(heartbeat->reader, run->plan->extras.pacer) != 0)
        run->trace->no_heartbeat = "no thread could be started to read it; check 'ulimit -u'";
}

static int search(struct heartbeat *heartbeat, struct run *run, sk_error *error)
{
    const sk_target *reactor = run->reactor;
    struct trace *trace = run->trace;
    if (!reactor || !reactor->runtime->has_heartbeat || !reactor->runtime->wait_calls.count)
        return 0;
    if (reactor->row_count != heartbeat->searched_rows) {
        drop_reader(heartbeat);
        word_search_free(&heartbeat->search);
        trace->least_stall_ns = 0;
        heartbeat->searched_rows = reactor->row_count;
        heartbeat->search_began_ns = now_ns();
    }
    if (heartbeat->reader || now_ns() - heartbeat->search_began_ns > SEARCH_NS)
        return 0;
    if (!word_search_step(&heartbeat->search, reactor)) {
        trace->no_heartbeat =
            heartbeat->search.fault ? heartbeat->search.fault : "no word of its shards was seen to follow the clock";
        return 0;
    }
    if (!(heartbeat->reader = allocated(calloc(1, sizeof *heartbeat->reader), error)))
        return -1;
    struct beat_reader *reader = heartbeat->reader;
    reader->pid = reactor->pid;
    reader->clock_offset_ns = heartbeat->search.clock_offset_ns;
    reader->least_ns = trace->least_stall_ns = ns_of(run->plan->options.stall_ms / 1000);
    reader->own_waits = &reactor->runtime->wait_calls;
    const double chosen_percent = run->plan->settings.heartbeat.cpu_percent;
    reader->share_percent = chosen_percent > 0 ? chosen_percent
                            : run->plan->extras.pacer->tenancy == TENANCY_OWN || reactor->row_count > 1
                                ? OWN_SHARE_PERCENT
                                : BORROWED_SHARE_PERCENT;
    row_each (row, reactor)
        if (!add_shard(heartbeat, run, row))
            return fail_memory(error);
    trace->no_heartbeat = NULL;
    run_log(run, "found in the thread-local storage of %zu shards; looking for stalls from %g ms",
            heartbeat->shards.count, run->plan->options.stall_ms);
    run->sampling->ingest.recent = &heartbeat->recent;
    if (!run->paused)
        start_reader(heartbeat, run);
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
        return search(heartbeat, run, run->error);
    run_log(run, "not read: %s", run->trace->no_heartbeat);
    return SOURCE_UNUSED;
}

static void take_sleeps(struct heartbeat *heartbeat, struct run *run)
{
    struct beat_reader *reader = heartbeat->reader;
    for (; reader->sleep_tail != reader->sleep_head; reader->sleep_tail++) {
        const struct sleep_copy *copy = &reader->sleeps[reader->sleep_tail % SLEEP_QUEUE];
        const struct event sleep = { .kind = EVENT_SLEEP,
                                     .start_ns = copy->time_ns,
                                     .thread = heartbeat->shards.items[copy->shard].thread,
                                     .call = pool_string(&run->trace->strings, copy->wait.call),
                                     .stack = sampling_add_sleep(run->sampling, reader->pid, &copy->wait, copy->stack,
                                                                 copy->stack_bytes) };
        if (sleep.stack != NO_INDEX)
            (void)array_add(&heartbeat->recent, sleep);
    }
}

/* Of a very long stall, half the samples go now and then. */
static void forget_samples(struct heartbeat *heartbeat, const struct trace *trace, uint64_t from_ns)
{
    const struct beat_reader *reader = heartbeat->reader;
    const bool thins = heartbeat->recent.count > RECENT_LIMIT;
    scoped(map_free) struct map late = { 0 }; /* by thread, and by CPU above those */
    uint64_t earliest_ns = from_ns;
    array_each (beat, &reader->beats) {
        const uint64_t since_ns = beat->late_since_ns;
        const uint32_t thread = heartbeat->shards.items[beat - reader->beats.items].thread;
        if (since_ns && map_put(&late, thread, 0) &&
            map_put(&late, key_of_pair(1, (uint32_t)cpus_only(trace->threads.items[thread].cpus)), 0))
            earliest_ns = least_of(earliest_ns, since_ns);
    }
    size_t kept = 0;
    array_each (event, &heartbeat->recent) {
        const uint64_t key = event->kind == EVENT_CPU_TASK ? key_of_pair(1, (uint32_t)event->cpu) : event->thread;
        const uint64_t draw[] = { event->start_ns, from_ns };
        const bool of_late = event->start_ns >= earliest_ns && map_get(&late, key) != NO_INDEX;
        if (event->start_ns >= from_ns ||
            (of_late && (!thins || event->kind == EVENT_SLEEP || (hash_bytes(draw, sizeof draw) >> 20 & 1))))
            heartbeat->recent.items[kept++] = *event;
    }
    heartbeat->recent.count = kept;
}

/* Those that ended before the samples were last collected. */
static void take_stalls(struct heartbeat *heartbeat, struct run *run)
{
    struct beat_reader *reader = heartbeat->reader;
    struct trace *trace = run->trace;
    uint64_t needed_ns = run->moment_ns - RECENT_NS;
    take_sleeps(heartbeat, run);
    for (; reader->stall_tail != reader->stall_head; reader->stall_tail++) {
        const struct stall_record *record = &reader->stalls[reader->stall_tail % STALL_QUEUE];
        if (record->end_ns > run->moment_ns)
            break;
        if (record->end_ns > trace->segments.items[0].start_ns)
            add_stall(trace, &trace->threads.items[heartbeat->shards.items[record->shard].thread], record, false,
                      &heartbeat->recent);
    }
    for (size_t i = reader->stall_tail; i != reader->stall_head; i++)
        needed_ns = least_of(needed_ns, reader->stalls[i % STALL_QUEUE].start_ns);
    forget_samples(heartbeat, trace, needed_ns);
}

static void add_ongoing(struct heartbeat *heartbeat, struct run *run, struct stall_record record)
{
    record.end_ns = record.seen_ns = least_of(record.seen_ns, run->gone ? trace_end_ns(run->trace) : run->moment_ns);
    if (record.start_ns && record.looks >= 2 && record.end_ns >= record.start_ns + heartbeat->reader->least_ns)
        add_stall(run->trace, &run->trace->threads.items[heartbeat->shards.items[record.shard].thread], &record, true,
                  &heartbeat->recent);
}

static void take_ongoing(struct heartbeat *heartbeat, struct run *run)
{
    const struct beat_reader *reader = heartbeat->reader;
    for (size_t i = reader->stall_tail; i != reader->stall_head; i++)
        add_ongoing(heartbeat, run, reader->stalls[i % STALL_QUEUE]);
    array_each (beat, &reader->beats)
        add_ongoing(heartbeat, run,
                    (struct stall_record){ .shard = (uint32_t)(beat - reader->beats.items),
                                           .start_ns = beat->late_since_ns,
                                           .seen_ns = beat->late_seen_ns,
                                           .looks = beat->looks,
                                           .asleep_looks = beat->asleep_looks });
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
    array_each (shard, &heartbeat->shards) {
        const struct beat *beat = &heartbeat->reader->beats.items[shard - heartbeat->shards.items];
        for (size_t i = 0; i < AGE_BUCKETS; i++) {
            char limit[24];
            snprintf(limit, sizeof limit, "%u", (unsigned)((FIRST_AGE_NS << i) / 1000));
            add_gain(run, THREAD_BEAT_AGE, &(struct labels){ { { "le", limit } } }, shard->thread, from_ns,
                     beat->age_ns[i], &shard->age_ns[i]);
        }
        add_gain(run, THREAD_WATCHED, NULL, shard->thread, from_ns, beat->watched_ns, &shard->watched_ns);
    }
    heartbeat->counted_ns = run->moment_ns;
}

static void end_stretch(struct heartbeat *heartbeat, struct run *run)
{
    struct beat_reader *reader = heartbeat->reader;
    take_stalls(heartbeat, run);
    take_ongoing(heartbeat, run);
    if (!reader->running)
        reader->stall_tail = reader->stall_head;
    run->was_absent |= atomic_exchange(&reader->was_absent, false);
    if (reader->lacks_priority)
        trace_remark(run->trace, "the heartbeat is read without real-time priority, so short stalls may be missed on "
                                 "a busy CPU; add CAP_SYS_NICE, and run in a cgroup that allows real time");
    if (reader->slowed)
        trace_remark(run->trace,
                     "with so many shards the heartbeat is read less often, and the shortest stalls may be missed");
    /* An exec or an exit takes the word away. */
    if (reader->invalid && !run->gone) {
        run->trace->least_stall_ns = 0;
        run->trace->no_heartbeat = "the word that seemed to be it stopped following the clock";
    }
}

static int poll_heartbeat(void *state, struct run *run, enum moment moment)
{
    struct heartbeat *heartbeat = state;
    if ((moment == MOMENT_STARTED || moment == MOMENT_TICK) && !run->gone && search(heartbeat, run, run->error) < 0)
        return -1;
    if (moment == MOMENT_STOP && run->trace->no_heartbeat)
        run_log(run, "not read: %s", run->trace->no_heartbeat);
    if (!heartbeat->reader)
        return 0;
    if (moment == MOMENT_START)
        start_reader(heartbeat, run);
    if (moment == MOMENT_TICK && !run->paused)
        take_stalls(heartbeat, run);
    if (moment == MOMENT_STOP)
        beat_reader_stop(heartbeat->reader);
    if (moment != MOMENT_START && is_boundary(run, moment))
        take_ages(heartbeat, run);
    if (moment == MOMENT_END)
        end_stretch(heartbeat, run);
    return 0;
}

static void close_heartbeat(void *state)
{
    struct heartbeat *heartbeat = state;
    drop_reader(heartbeat);
    word_search_free(&heartbeat->search);
    array_free(&heartbeat->shards);
    array_free(&heartbeat->recent);
}

const struct source heartbeat_source = { .name = "heartbeat",
                                         .state_bytes = sizeof(struct heartbeat),
                                         .open = open_heartbeat,
                                         .poll = poll_heartbeat,
                                         .close = close_heartbeat };
