/* Each stall's cause, and the function to blame, from the stacks within it. */
#include "analysis/parts.h"

#include "analysis/callers.h"
#include "analysis/culprits.h"
#include "base/clock.h"
#include "base/number.h"

#define FRAMES_SHOWN 8
/* A scrape of ours takes no longer than this on a shard. */
#define SCRAPE_STALL_MS 50.0
/* With this much of a shard's time in stalls that its samples deny, the word is no heartbeat. */
#define INVALID_PERCENT 10.0
#define OTHER_POLLERS_NS 10e6
#define STEAL_PERCENT 0.05
#define MARKED_FRACTION (1.0 / 3)
#define LEAST_WATCHED_PERCENT 50.0
/* A look at a sleep is up to this late. */
#define LEAST_SEEN_SLEEP_MS 20.0
/* A thread is a worker, and no loop, if it sleeps this much in other calls that could bring it a job; or this much on a
 * futex. */
#define WORKER_SLEEP_PERCENT 50.0
#define WORKER_FUTEX_PERCENT 5.0

const char *stall_cause_name(enum stall_cause cause)
{
    static const char *const names[] = {
        [STALL_TASK] = "task",       [STALL_FLOOD] = "flood",         [STALL_POLLER] = "poller",
        [STALL_KERNEL] = "kernel",   [STALL_FAULT] = "fault",         [STALL_BLOCKED] = "blocked",
        [STALL_STARVED] = "starved", [STALL_THROTTLED] = "throttled", [STALL_STEAL] = "steal",
        [STALL_UNKNOWN] = "unknown"
    };
    return names[cause];
}

const struct stall *longest_stall(const struct shard_ledger *shard)
{
    const struct stall *longest = NULL;
    array_each (stall, &shard->stalls)
        longest = !longest || stall->length_ms > longest->length_ms ? stall : longest;
    return longest;
}

bool longest_stalls(const struct shard_ledger *shard, size_t limit, stall_list *stalls)
{
    scoped_array ARRAY(double) lengths = { 0 };
    array_each (stall, &shard->stalls)
        if (!array_add(&lengths, stall->length_ms))
            return false;
    array_sort(&lengths, compare_doubles);
    const size_t first_kept = less_or_zero(lengths.count, limit);
    /* Stalls as long as the shortest that is kept must not take the room of longer ones. */
    size_t ties = 0;
    while (first_kept + ties < lengths.count && lengths.items[first_kept + ties] == lengths.items[first_kept])
        ties++;
    for (size_t i = 0; i < lengths.count; i++) {
        const struct stall *stall = &shard->stalls.items[i];
        const bool fits_tie = ties && stall->length_ms == lengths.items[first_kept];
        ties -= fits_tie;
        if ((fits_tie || stall->length_ms > lengths.items[first_kept]) && !array_add(stalls, stall))
            return false;
    }
    return true;
}

/* A stack's frames, as the loop sees them. */
struct entry {
    const char *callee;  /* what the loop called; the loop itself at the leaf */
    const char *task;    /* where its task begins, or NULL */
    bool in_loop_poller; /* no task is under way */
    bool answers_scrape;
};

static struct entry entry_of(const struct ledger *ledger, uint32_t stack)
{
    const struct stack_class *class = &ledger->classes[stack];
    struct entry entry = { .in_loop_poller = class->rule && class->rule->purpose == PURPOSE_POLLING };
    uint32_t depth = 0;
    for (struct walk walk = walk_begin(&ledger->trace->stacks, stack); walk_next(&walk); depth++) {
        if (!walk.kernel && (!entry.callee || depth < class->rule_depth))
            entry.callee = walk.frame->function;
        if (depth == class->task_depth && class->rule && class->rule->purpose == PURPOSE_WORK)
            entry.task = walk.frame->function;
        entry.answers_scrape |=
            ledger->runtime && matches_any(&ledger->runtime->overhead_frames[OVERHEAD_METRICS], walk.frame->function);
    }
    return entry;
}

static enum stall_cause cause_of(const struct stack_class *class, const struct entry *entry)
{
    if (class->cause == CAUSE_FAULT)
        return STALL_FAULT;
    if (class->cause != CAUSE_NONE)
        return STALL_KERNEL;
    return entry->in_loop_poller ? STALL_POLLER : STALL_TASK;
}

struct tallies {
    struct ranking causes, functions, tasks, pollers, activities;
    double total, polling, scraping;
};

static void tallies_free(struct tallies *tallies)
{
    ranking_free(&tallies->causes);
    ranking_free(&tallies->functions);
    ranking_free(&tallies->tasks);
    ranking_free(&tallies->pollers);
    ranking_free(&tallies->activities);
}

static bool tally(const struct ledger *ledger, struct stall_stacks stacks, struct tallies *tallies)
{
    array_each (seen, &stacks) {
        const struct stack_class *class = &ledger->classes[seen->stack];
        const struct entry entry = entry_of(ledger, seen->stack);
        const double weight = (double)seen->count;
        /* A fault's time is partly in the code that takes it, so it wins a tie. */
        ranking_add(&tallies->causes, NULL, cause_of(class, &entry), seen,
                    weight * (class->cause == CAUSE_FAULT ? 2.5 : 1));
        ranking_add(&tallies->functions, stack_caller(ledger, seen->stack), 0, seen, weight);
        ranking_add(&tallies->activities, NULL, class->activity, class, weight);
        if (entry.task)
            ranking_add(&tallies->tasks, entry.task, 0, NULL, weight);
        if (entry.in_loop_poller)
            ranking_add(&tallies->pollers, entry.callee, 0, NULL, weight);
        tallies->total += weight;
        tallies->polling += entry.in_loop_poller ? weight : 0;
        tallies->scraping += entry.answers_scrape || !ledger->classes[seen->stack].rule ? weight : 0;
    }
    return ranking_finish(&tallies->causes) && ranking_finish(&tallies->functions) && ranking_finish(&tallies->tasks) &&
           ranking_finish(&tallies->pollers) && ranking_finish(&tallies->activities);
}

/* A loop that stands still is in one poller, or in tasks. One that turns may spend most of its time in one poller too,
 * such as its clock, but then several others take more than a single turn could give them. */
static bool shows_loop_turning(const struct tallies *tallies, size_t stack_count)
{
    if (stack_count < 4 || tallies->polling <= tallies->total / 4)
        return false;
    const double largest_ns = tallies->pollers.entries.items[0].weight;
    return largest_ns < tallies->total * 0.75 ||
           (tallies->pollers.entries.count > 2 &&
            tallies->polling - largest_ns >= fmax(tallies->total / 20, OTHER_POLLERS_NS));
}

/* From each request to the end of its reply, on the monotonic clock and in order. */
typedef ARRAY(struct time_range) scrape_array;

static void add_scrape(struct ledger *ledger, scrape_array *scrapes, struct point delay, double length_ns)
{
    if (!(delay.value >= 0 && delay.value < 1e12 && length_ns >= 0 && length_ns < 1e12))
        return;
    const uint64_t start_ns = less_or_zero(delay.time_ns, (uint64_t)delay.value);
    ledger_add(ledger, scrapes,
               (struct time_range){ less_or_zero(start_ns, NS_PER_MS), start_ns + (uint64_t)length_ns + NS_PER_MS });
}

static void list_scrapes(struct ledger *ledger, scrape_array *scrapes)
{
    const struct trace *trace = ledger->trace;
    const uint32_t delays = series_find(&trace->series, SCRAPE_DELAY, 0, NULL);
    const uint32_t lengths = series_find(&trace->series, SCRAPE_LENGTH, 0, NULL);
    if (delays == NO_INDEX || lengths == NO_INDEX)
        return;
    struct point delay = trace->series.list.items[delays].base;
    add_scrape(ledger, scrapes, delay, trace->series.list.items[lengths].base.value);
    array_each (segment, &trace->segments)
        array_each (point, &segment->points) {
            delay = point->series == delays ? *point : delay;
            if (point->series == lengths)
                add_scrape(ledger, scrapes, delay, point->value);
        }
}

static bool began_in_scrape(const scrape_array *scrapes, const struct stall *stall)
{
    const struct time_range *scrape = array_floor(scrapes, stall->start_ns);
    return scrape && stall->start_ns <= scrape->to_ns && stall->length_ms < SCRAPE_STALL_MS;
}

typedef ARRAY(struct point) point_array;

/* The readings of how long the quota has held the process back. */
static void list_throttling(struct ledger *ledger, point_array *points)
{
    const uint32_t series = ledger->quota.series;
    if (!(ledger->quota.throttled_ns > 0))
        return;
    const struct point base = ledger->trace->series.list.items[series].base;
    if (!isnan(base.value))
        ledger_add(ledger, points, base);
    array_each (segment, &ledger->trace->segments)
        array_each (point, &segment->points)
            if (point->series == series)
                ledger_add(ledger, points, *point);
}

/* Of a stall that waited. Old recordings do not divide it. */
static double off_cpu_fraction(const struct event *stall)
{
    const int percent = stall->waited_percent + stall->throttled_percent;
    return percent ? percent / 100.0 : 1;
}

/* What the quota took between the readings around a stall goes to the longest waits first. NaN without those
 * readings; else how much of this one that covers. */
static double throttled_fraction(const struct window *window, const point_array *readings, const struct event *stall)
{
    const event_array *stalls = &window->events[EVENT_STALL];
    const struct point *before = array_floor(readings, stall->start_ns);
    const struct point *after = before;
    while (after && after < array_last(readings) && after->time_ns < stall->end_ns)
        after++;
    if (!after || after->time_ns < stall->end_ns)
        return NAN;
    double left_ns = after->value - before->value;
    for (const struct event *other = stalls->items; other < stalls->items + stalls->count && left_ns > 0; other++)
        if (other->thread == stall->thread && other->state == STALL_WAITED && other->longest_ns > stall->longest_ns &&
            other->end_ns > before->time_ns && other->end_ns <= after->time_ns)
            left_ns -= (double)other->longest_ns * off_cpu_fraction(other);
    return left_ns / (double)stall->longest_ns;
}

static enum stall_cause cause_off_cpu(const struct window *window, const struct shard_ledger *shard,
                                      const point_array *throttling, const struct event *event)
{
    if (event->state == STALL_UNSEEN)
        return shard->time[STATE_THROTTLED] > or_zero(shard->steal) ? STALL_THROTTLED
               : shard->steal >= STEAL_PERCENT                      ? STALL_STEAL
                                                                    : STALL_UNKNOWN;
    if (event->throttled_percent > event->waited_percent)
        return STALL_THROTTLED;
    const double fraction = throttled_fraction(window, throttling, event);
    const bool is_mostly_throttled = !event->file || shard->time[STATE_THROTTLED] > 2 * shard->queued;
    return shard->time[STATE_THROTTLED] > 0 && (isnan(fraction) ? is_mostly_throttled : fraction >= 0.5)
               ? STALL_THROTTLED
               : STALL_STARVED;
}

static uint64_t marks_of(const struct ledger *ledger, struct stall_stacks stacks, double total)
{
    double weights[MARK_LIMIT] = { 0 };
    uint64_t marks = 0;
    array_each (seen, &stacks)
        for (uint64_t rest = ledger->classes[seen->stack].marks; rest; rest &= rest - 1) {
            const int bit = __builtin_ctzll(rest);
            weights[bit] += (double)seen->count;
            marks |= (uint64_t)(weights[bit] >= total * MARKED_FRACTION) << bit;
        }
    return marks;
}

static void blame(struct ledger *ledger, const struct event *event, const struct tallies *tallies, struct stall *stall)
{
    const struct ranked *function = &tallies->functions.entries.items[0];
    const struct event *shown = function->detail;
    stall->function = function->name;
    stall->activity = activity_of(ledger, tallies->activities.entries.items[0].detail);
    stall->stack = describe_from_caller(ledger, shown->stack, FRAMES_SHOWN);
    if (event->state == STALL_SLEPT)
        return;
    const struct ranked *cause = &tallies->causes.entries.items[0];
    stall->cause = (enum stall_cause)cause->kind;
    if (stall->cause == STALL_KERNEL || stall->cause == STALL_FAULT)
        blame_kernel_time(ledger, ((const struct event *)cause->detail)->stack, stall);
    if (stall->cause == STALL_KERNEL)
        stall->detail = ledger->classes[((const struct event *)cause->detail)->stack].call;
    if (stall->cause == STALL_TASK && tallies->tasks.entries.count > 2 &&
        tallies->tasks.entries.items[0].weight < tallies->total / 2)
        stall->cause = STALL_FLOOD;
}

enum verdict_on_stall {
    STALL_COUNTS,
    STALL_IS_OURS,
    STALL_IS_INVALID,
    STALL_IS_POLLING,
    STALL_NO_MEMORY
};

static enum verdict_on_stall explain(struct ledger *ledger, const struct shard_ledger *shard, const struct event *event,
                                     const point_array *throttling, bool in_scrape, struct stall *stall)
{
    const struct stall_stacks stacks = stall->stacks;
    scoped(tallies_free) struct tallies tallies = { 0 };
    if (event->state == STALL_OURS)
        return STALL_IS_OURS;
    if (!tally(ledger, stacks, &tallies))
        return STALL_NO_MEMORY;
    if (event->state == STALL_WAITED || event->state == STALL_UNSEEN) {
        stall->cause = cause_off_cpu(ledger->window, shard, throttling, event);
        stall->detail = stall->cause == STALL_STARVED ? event->file : NULL;
        stall->culprit = (struct culprit){ .name = stall->detail, .pid = stall->detail ? event->pid : 0 };
        const struct event *shown = stacks.count ? tallies.functions.entries.items[0].detail : NULL;
        stall->stack = shown ? describe_from_caller(ledger, shown->stack, FRAMES_SHOWN) : NULL;
        return STALL_COUNTS;
    }
    if (shows_loop_turning(&tallies, stacks.count))
        return STALL_IS_INVALID;
    if (event->state == STALL_RAN && tallies.scraping * 2 >= tallies.total && in_scrape)
        return STALL_IS_OURS;
    stall->cause = event->state == STALL_SLEPT ? STALL_BLOCKED : STALL_UNKNOWN;
    stall->detail = event->call;
    stall->marks = marks_of(ledger, stacks, tallies.total);
    if (stacks.count)
        blame(ledger, event, &tallies, stall);
    return event->state == STALL_RAN && stall->activity && section_value(stall->activity, "polls") ? STALL_IS_POLLING
                                                                                                   : STALL_COUNTS;
}

static struct stall stall_of(const struct trace *trace, const struct event *event)
{
    const double length_ms = (double)event->longest_ns / (double)NS_PER_MS;
    const bool is_divided =
        event->ran_percent || event->slept_percent || event->waited_percent || event->throttled_percent;
    const double point_ms = is_divided ? length_ms / 100 : (double)NAN;
    return (struct stall){ .start_ns = event->end_ns - event->longest_ns,
                           .length_ms = length_ms,
                           .running_ms = event->ran_percent * point_ms,
                           .blocked_ms = event->slept_percent * point_ms,
                           .waiting_ms = event->waited_percent * point_ms,
                           .throttled_ms =
                               trace_has_switches(trace) ? event->throttled_percent * point_ms : (double)NAN,
                           .ongoing = event->ongoing };
}

static const char *why_stalls_hide(struct ledger *ledger, const struct shard_ledger *shard)
{
    if (percent_of(thread_rise(ledger->window, shard->thread, THREAD_WATCHED), window_ns(ledger->window)) <
        LEAST_WATCHED_PERCENT)
        return "its loop was watched for under half of the time";
    array_each (block, &shard->blocks)
        if (ledger->runtime && block->longest_ms >= LEAST_SEEN_SLEEP_MS &&
            matches_any(&ledger->runtime->wait_calls, block->call))
            return pool_format(
                &ledger->strings,
                "a task blocks for up to %.0f ms in %s, which the heartbeat takes for the loop's own sleep",
                block->longest_ms, block->call);
    return NULL;
}

/* One long sleep may be a loop that is stuck, unless it is on a futex. */
bool has_timed_loop(const struct window *window, const struct trace_thread *thread)
{
    static const char job_calls[] = "futex*, *sleep, read, readv, recv*, accept*, wait*, *sigtimedwait, *sigsuspend, "
                                    "pause, msgrcv, sem*op, mq_timedreceive, *poll, *select*, *getevents";
    double slept_ns = 0;
    double longest_ns = 0;
    double futex_ns = 0;
    if (!window->trace->least_stall_ns || !(thread_rise(window, thread, THREAD_WATCHED) > 0))
        return false;
    if (thread->role == ROLE_SHARD)
        return true;
    array_each (event, &window->events[EVENT_STALL])
        if (event->state == STALL_SLEPT && &window->threads.items[event->thread] == thread &&
            (!event->call || pattern_list_matches(job_calls, event->call))) {
            slept_ns += (double)event->longest_ns;
            longest_ns = fmax(longest_ns, (double)event->longest_ns);
            futex_ns += event->call && after_prefix(event->call, "futex") ? (double)event->longest_ns : 0;
        }
    return percent_of(futex_ns, window_ns(window)) < WORKER_FUTEX_PERCENT &&
           (slept_ns - longest_ns) * 100 <= (window_ns(window) - longest_ns) * WORKER_SLEEP_PERCENT + 1;
}

/* A stall's events of one kind. They are in the order of their stalls, so the cursor only moves on. */
static struct stall_stacks events_of(const struct window *window, enum event_kind kind, const struct event *stall,
                                     size_t cursors[EVENT_KIND_COUNT])
{
    const event_array *all = &window->events[kind];
    size_t *next = &cursors[kind];
    while (*next < all->count &&
           (all->items[*next].thread != stall->thread || all->items[*next].start_ns < stall->start_ns))
        ++*next;
    const size_t first = *next;
    while (*next < all->count && all->items[*next].thread == stall->thread &&
           all->items[*next].start_ns == stall->start_ns)
        ++*next;
    return (struct stall_stacks){ *next > first ? &all->items[first] : NULL, *next - first };
}

void account_stalls(struct ledger *ledger, struct shard_ledger *shard)
{
    const struct window *window = ledger->window;
    const uint32_t thread = (uint32_t)(shard->thread - window->threads.items);
    double invalid_ms = 0;
    size_t cursors[EVENT_KIND_COUNT] = { 0 };
    scoped_array scrape_array scrapes = { 0 };
    scoped_array point_array throttling = { 0 };
    if (window->events[EVENT_STALL].count) {
        list_scrapes(ledger, &scrapes);
        list_throttling(ledger, &throttling);
    }
    shard->has_heartbeat = has_timed_loop(window, shard->thread);
    array_each (event, &window->events[EVENT_STALL]) {
        if (event->thread != thread || !shard->has_heartbeat)
            continue;
        struct stall stall = stall_of(ledger->trace, event);
        stall.stacks = events_of(window, EVENT_STALL_STACK, event, cursors);
        const enum verdict_on_stall verdict =
            blame_sleep(ledger, events_of(window, EVENT_STALL_SLEEP, event, cursors).items,
                        events_of(window, EVENT_STALL_WAKER, event, cursors).items, &stall)
                ? explain(ledger, shard, event, &throttling, began_in_scrape(&scrapes, &stall), &stall)
                : STALL_IS_OURS;
        if (verdict == STALL_COUNTS)
            ledger_add(ledger, &shard->stalls, stall);
        ledger->strings.exhausted |= verdict == STALL_NO_MEMORY;
        shard->polls_unseen |= verdict == STALL_IS_POLLING;
        ledger->own_stalls += verdict == STALL_IS_OURS;
        invalid_ms += verdict == STALL_IS_INVALID ? stall.length_ms : 0;
    }
    if (percent_of(invalid_ms, window_seconds(window) * 1000) >= INVALID_PERCENT) {
        shard->has_heartbeat = false;
        shard->stalls.count = 0;
    }
    array_each (stall, &shard->stalls)
        shard->stalled += stall->length_ms / window_seconds(window) / 10;
    shard->hidden_stalls = shard->has_heartbeat ? why_stalls_hide(ledger, shard) : NULL;
    /* A stall is timed more closely than a sleep, and no sleep is longer than its stall. */
    array_each (block, &shard->blocks) {
        double longest_ms = 0;
        array_each (stall, &shard->stalls)
            if (stall->cause == STALL_BLOCKED && stall->detail && equal(stall->detail, block->call))
                longest_ms = fmax(longest_ms, stall->length_ms);
        if (longest_ms > 0 && !shard->hidden_stalls)
            block->longest_ms = fmin(block->longest_ms, longest_ms);
    }
}
