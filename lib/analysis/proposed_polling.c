/* Which functions are polling. An idle shard that spins runs nothing else; the task is to leave out a light load. */
#include "analysis/proposal.h"

#include "analysis/ranking.h"
#include "base/name.h"
#include "base/number.h"

/* A shard that sleeps less than this spins. */
#define SPINNER_SLEEP_PERCENT 20.0
/* A frame that is under more of a spinning shard than this is its loop, whatever it is called. */
#define LOOP_PERCENT 60.0
/* A turn of the loop is far shorter than the time between two samples, so these are as if drawn by lot. A task may last
 * from one to the next. This is how much of the way from chance to certainty it takes. */
#define STRETCH_FRACTION 0.3
/* An empty poll goes through several functions. */
#define ONE_FUNCTION_PERCENT 90.0
#define LEAST_PAIRS 20
#define LEAST_PERCENT 0.02
#define WAIT_CALL_PERCENT 20.0

/* The samples of one shard that have one function as the program's deepest. */
struct leaf {
    const char *function;
    double samples, in_tasks;
    double pairs, repeats; /* how often another sample came straight after, and how often that was here again */
};

struct survey {
    ARRAY(struct leaf) leaves;
    struct map leaf_by_name, leaf_by_stack;
    double polling_by_name, in_tasks;
};

static void survey_free(struct survey *survey)
{
    array_free(&survey->leaves);
    map_free(&survey->leaf_by_name);
    map_free(&survey->leaf_by_stack);
}

static bool has_word(const char *function, const char *const *words)
{
    scoped_text struct text name = { 0 };
    name_add_qualified(&name, function);
    while (*words && !strcasestr(text_string(&name), *words))
        words++;
    return *words;
}

static bool sounds_like_polling(const char *function)
{
    return has_word(function,
                    (const char *const[]){ "poll", "idle", "spin", "yield", "pause", "relax", "::now", "rdtsc", NULL });
}

static bool sounds_like_task(const char *function)
{
    return has_word(function,
                    (const char *const[]){ "task", "handle", "dispatch", "execute", "callback", "coroutine", NULL });
}

static double percent_under(const struct ledger *ledger, const struct shard_ledger *shard, const char *function)
{
    double samples = 0;
    shard_each_count (counted, shard)
        samples += stack_has_function(&ledger->trace->stacks, counted->stack, function) ? (double)counted->count : 0;
    return percent_of(samples, (double)shard->samples);
}

static bool survey_shard(const struct ledger *ledger, const struct shard_ledger *shard, struct survey *survey)
{
    scoped(map_free) struct map runs_tasks = { 0 };
    shard_each_count (counted, shard) {
        const char *function = NULL;
        bool is_in_task = false;
        for (struct walk walk = walk_begin(&ledger->trace->stacks, counted->stack); !is_in_task && walk_next(&walk);) {
            const char *caller = walk.frame->function;
            if (!frame_is_programs(&walk))
                continue;
            if (function && map_get(&runs_tasks, (uintptr_t)caller) == NO_INDEX)
                map_put(&runs_tasks, (uintptr_t)caller,
                        sounds_like_task(caller) && percent_under(ledger, shard, caller) < LOOP_PERCENT);
            is_in_task = function && map_get(&runs_tasks, (uintptr_t)caller) == 1;
            function = function ? function : caller;
        }
        if (!function)
            continue;
        if (map_get(&survey->leaf_by_name, (uintptr_t)function) == NO_INDEX &&
            (!array_add(&survey->leaves, (struct leaf){ .function = function }) ||
             !map_put(&survey->leaf_by_name, (uintptr_t)function, survey->leaves.count - 1)))
            return false;
        const uint32_t index = map_get(&survey->leaf_by_name, (uintptr_t)function);
        if (index >= survey->leaves.count || !map_put(&survey->leaf_by_stack, counted->stack, index))
            return false;
        survey->leaves.items[index].samples += (double)counted->count;
        survey->leaves.items[index].in_tasks += is_in_task ? (double)counted->count : 0;
        survey->in_tasks += is_in_task ? (double)counted->count : 0;
        survey->polling_by_name += sounds_like_polling(function) ? (double)counted->count : 0;
    }
    return true;
}

static void count_repeats(const struct ledger *ledger, const struct shard_ledger *shard, struct survey *survey)
{
    const uint64_t period_ns = 1000000000 / most_of(ledger->trace->frequency_hz, 1);
    const struct event *previous = NULL;
    trace_each_event (event, ledger->trace) {
        if (event->kind != EVENT_SAMPLE || &ledger->window->threads.items[event->thread] != shard->thread ||
            event->count != 1)
            continue;
        const uint32_t index = previous ? map_get(&survey->leaf_by_stack, previous->stack) : NO_INDEX;
        if (previous && index < survey->leaves.count && event->start_ns - previous->start_ns < period_ns * 3 / 2) {
            survey->leaves.items[index].pairs++;
            survey->leaves.items[index].repeats += index == map_get(&survey->leaf_by_stack, event->stack);
        }
        previous = event;
    }
}

/* NULL for one that is taken for polling. */
static const char *judge(const struct leaf *leaf, const struct shard_ledger *shard, bool is_teacher)
{
    const double share = leaf->samples / (double)shard->samples;
    if (leaf->in_tasks > leaf->samples / 2)
        return "it runs under a task";
    if (sounds_like_polling(leaf->function))
        return NULL;
    if (!is_teacher)
        return "no idle shard spins in it";
    return leaf->pairs >= LEAST_PAIRS && share < 0.5 &&
                   leaf->repeats / leaf->pairs - share > STRETCH_FRACTION * (1 - share)
               ? "it runs in long stretches, as work does"
               : NULL;
}

static void add_frames(const struct ledger *ledger, const struct shard_ledger *shard, struct proposal *proposal)
{
    scoped(survey_free) struct survey survey = { 0 };
    proposal->strings.exhausted |= !survey_shard(ledger, shard, &survey);
    count_repeats(ledger, shard, &survey);
    array_each (leaf, &survey.leaves) {
        scoped_text struct text name = { 0 };
        name_add_qualified(&name, leaf->function);
        const struct proposed_frame frame = { .pattern = proposal_pattern(proposal, text_string(&name), name.length),
                                              .percent = leaf->samples * shard->per_sample,
                                              .left_out_as = judge(leaf, shard, shard == proposal->teacher) };
        struct proposed_frame *known = NULL;
        proposal->may_be_busy |= shard == proposal->teacher && !sounds_like_polling(leaf->function) &&
                                 percent_of(leaf->samples, (double)shard->samples) >= ONE_FUNCTION_PERCENT;
        array_each (other, &proposal->frames)
            known = other->pattern == frame.pattern ? other : known;
        if (known)
            known->percent = fmax(known->percent, frame.percent);
        else if (name.length && frame.percent >= LEAST_PERCENT)
            proposal->strings.exhausted |= !array_add(&proposal->frames, frame);
    }
}

static void choose_teacher(const struct ledger *ledger, struct proposal *proposal)
{
    double best = -INFINITY;
    array_each (shard, &ledger->shards) {
        scoped(survey_free) struct survey survey = { 0 };
        if (!shard->thread->profiled || !shard->samples ||
            !(shard->time[STATE_SLEEPING] + or_zero(shard->time[STATE_BLOCKED]) < SPINNER_SLEEP_PERCENT))
            continue;
        proposal->strings.exhausted |= !survey_shard(ledger, shard, &survey);
        const double idleness = (survey.polling_by_name - survey.in_tasks) / (double)shard->samples;
        proposal->teacher = idleness > best ? shard : proposal->teacher;
        best = fmax(best, idleness);
    }
}

static void add_wait_calls(const struct ledger *ledger, struct proposal *proposal)
{
    array_each (shard, &ledger->shards) {
        scoped_ranking struct ranking calls = { 0 };
        array_each (sleep, &ledger->window->events[EVENT_SLEEP])
            if (sleep->call && &ledger->window->threads.items[sleep->thread] == shard->thread)
                ranking_add(&calls, sleep->call, 0, NULL, (double)sleep->count);
        ranking_finish(&calls);
        array_each (call, &calls.entries)
            if (percent_of(call->weight, (double)shard->looks) >= WAIT_CALL_PERCENT)
                proposal->strings.exhausted |= !strings_add_once(
                    &proposal->wait_calls, proposal_pattern(proposal, call->name, strlen(call->name)));
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct proposed_frame *a = left;
    const struct proposed_frame *b = right;
    return a->percent != b->percent ? COMPARE(b->percent, a->percent) : strcmp(a->pattern, b->pattern);
}

int propose_polling(const struct ledger *ledger, struct proposal *proposal, sk_error *error)
{
    choose_teacher(ledger, proposal);
    add_wait_calls(ledger, proposal);
    /* The first verdict on a function stands, so the teacher goes first. */
    if (proposal->teacher)
        add_frames(ledger, proposal->teacher, proposal);
    array_each (shard, &ledger->shards)
        if (shard != proposal->teacher && shard->thread->profiled)
            add_frames(ledger, shard, proposal);
    array_sort(&proposal->frames, largest_first);
    return proposal->strings.exhausted ? fail_memory(error) : 0;
}
