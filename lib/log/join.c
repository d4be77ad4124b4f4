#include "log/join.h"

#include "base/number.h"
#include "base/text.h"
#include "log/order.h"

/* Deep traces are cut at the root, and then share nothing there. */
#define CUT_DEPTH 64
/* How far from a cut report we look for what it lacks. */
#define MENDING_REACH 4096

static uint32_t shared_callers(const struct stack *a, const struct stack *b)
{
    uint32_t shared = 0;
    while (shared < a->depth && shared < b->depth &&
           a->locations[a->depth - 1 - shared] == b->locations[b->depth - 1 - shared])
        shared++;
    return shared;
}

/* A trace stops short of the callers in a library that has no unwind table, wherever the task is in it. */
static bool given_up_in_one_library(const struct stacks *stacks, const struct stack *a, const struct stack *b)
{
    const uint32_t module = stacks->locations.items[a->locations[a->depth - 1]].module;
    return module == stacks->locations.items[b->locations[b->depth - 1]].module && *stacks->modules.items[module].path;
}

/* The task moves on between two reports, but stays under the same callers. Within a second, one is enough. */
static bool could_be_one_task(const struct stacks *stacks, const struct log_entry *earlier,
                              const struct log_entry *later)
{
    const struct stack *a = stacks_get(stacks, earlier->stack);
    const struct stack *b = stacks_get(stacks, later->stack);
    const uint32_t shorter = a->depth < b->depth ? a->depth : b->depth;
    const uint32_t shared = shared_callers(a, b);
    /* The log may end within a trace. */
    return memcmp(a->locations, b->locations, shorter * sizeof *a->locations) == 0 || shared * 3 >= shorter ||
           shared >= (later->stamp.kind ? 1 : 5) || a->depth >= CUT_DEPTH || b->depth >= CUT_DEPTH || later->is_cut ||
           (!shared && given_up_in_one_library(stacks, a, b));
}

enum verdict {
    TIMES_CANNOT_TELL,
    TIMES_SAME,
    TIMES_APART,
};

/* The drift is how much later the second report's stall began. Within a stall it is about 0, and between two it is at
 * least the first one's length. Any other means that the stamps were put on late, as by a shipper that reads in
 * batches. */
static enum verdict judge_by_times(const struct log_entry *earlier, const struct log_entry *later)
{
    if (!later->stamp.kind)
        return TIMES_CANNOT_TELL;
    const double earlier_us = (double)earlier->amount * US_PER_MS;
    const double growth_us = (double)later->amount * US_PER_MS - earlier_us;
    const double drift_us = (double)(later->stamp.us - earlier->stamp.us) - growth_us;
    const double blur_us = fmax(earlier->stamp.precision_us, later->stamp.precision_us);
    if (drift_us - blur_us >= 0.9 * earlier_us)
        return TIMES_APART;
    const bool is_close = fabs(drift_us) <= blur_us + fmin(0.75 * earlier_us, 0.5 * growth_us);
    return is_close && drift_us + blur_us < 0.9 * earlier_us ? TIMES_SAME : TIMES_CANNOT_TELL;
}

static int compare_places(const struct log_entry *a, const struct log_entry *b)
{
    return a->report != b->report           ? COMPARE(a->report, b->report)
           : a->origin != b->origin         ? COMPARE(a->origin, b->origin)
           : a->shard != b->shard           ? COMPARE(a->shard, b->shard)
           : a->stamp.kind != b->stamp.kind ? COMPARE(a->stamp.kind, b->stamp.kind)
           : a->stamp.kind != STAMP_UNIX    ? COMPARE(a->file, b->file)
                                            : 0;
}

bool report_continues(const struct stacks *stacks, const struct log_entry *earlier, const struct log_entry *later)
{
    if (compare_places(earlier, later) != 0 || later->report != REPORT_STALL || later->shard < 0 ||
        earlier->count != 1 || later->count != 1 || later->amount <= earlier->amount)
        return false;
    const enum verdict verdict = judge_by_times(earlier, later);
    const bool same_group = earlier->group == later->group || !*later->group ||
                            (later->is_cut && after_prefix(earlier->group, later->group));
    return verdict != TIMES_CANNOT_TELL
               ? verdict == TIMES_SAME
               : has_doubled(earlier->amount, later->amount) && same_group && could_be_one_task(stacks, earlier, later);
}

/* A last line that was cut short has the start of a trace, and perhaps half an address. */
static void complete_trace(const struct stacks *stacks, struct log_entry *cut, const struct log_entry *whole)
{
    const struct stack *start = stacks_get(stacks, cut->stack);
    const struct stack *known = stacks_get(stacks, whole->stack);
    if (start->depth > 1 && known->depth >= start->depth && whole->report == cut->report &&
        memcmp(known->locations, start->locations, (start->depth - 1) * sizeof *start->locations) == 0)
        cut->stack = whole->stack;
}

static void mend(const entry_array *reports, const struct stacks *stacks, struct log_entry *cut)
{
    const size_t index = (size_t)(cut - reports->items);
    const uint32_t own_stack = cut->stack;
    const bool has_shard = cut->shard >= 0;
    const size_t first = less_or_zero(index, MENDING_REACH);
    for (size_t i = least_of(reports->count, index + MENDING_REACH); i-- > first;) {
        const struct log_entry *other = &reports->items[i];
        struct log_entry guess = *cut;
        if (other == cut)
            continue;
        if (other->stack == own_stack && stacks_get(stacks, own_stack)->depth > 1) {
            cut->stack = own_stack;
            return;
        }
        if (cut->stack == own_stack)
            complete_trace(stacks, cut, other);
        /* Cut before its shard, it must not count a stall twice, so it is the shard's that it would continue. */
        guess.shard = other->shard;
        if (!has_shard && cut->shard < 0 && report_continues(stacks, other, &guess))
            cut->shard = other->shard;
    }
}

static int compare_reports(const void *left, const void *right)
{
    const struct log_entry *a = left;
    const struct log_entry *b = right;
    const int place = compare_places(a, b);
    return place ? place : a->stamp.us != b->stamp.us ? COMPARE(a->stamp.us, b->stamp.us) : COMPARE(a->line, b->line);
}

static bool is_copy(const struct log_entry *a, const struct log_entry *b)
{
    return a->amount == b->amount && a->stack == b->stack && a->count == b->count;
}

/* Of reports with one stamp: how many at their start the rest only repeat. Those are the reports of another file, or
 * any at all if the stamp is too fine for two stalls. */
static size_t count_originals(const struct log_entry *reports, size_t count)
{
    const bool is_fine =
        (uint64_t)reports->stamp.precision_us <= reports->amount * US_PER_MS && reports->report == REPORT_STALL;
    size_t originals = 1;
    while (originals < count && reports[originals].file == reports->file &&
           !(is_fine && originals == 1 && is_copy(reports, reports + 1)))
        originals++;
    for (size_t i = originals; i < count; i++)
        if (!is_copy(&reports[i], &reports[i % originals]))
            return count;
    return reports->stamp.kind && count % originals == 0 ? originals : count;
}

void reports_arrange(entry_array *reports, const struct stacks *stacks)
{
    size_t kept = 0;
    array_each (report, reports)
        if (report->is_cut)
            mend(reports, stacks, report);
    array_sort(reports, compare_reports);
    for (size_t first = 0, end = 0; first < reports->count; first = end) {
        struct log_entry *run = &reports->items[first];
        while (end < reports->count && compare_places(run, &reports->items[end]) == 0 &&
               reports->items[end].stamp.us == run->stamp.us)
            end++;
        const size_t originals = count_originals(run, end - first);
        for (size_t i = end - first; i-- > originals;)
            run[i - originals].copies += run[i].count + run[i].copies;
        memmove(&reports->items[kept], run, originals * sizeof *run);
        kept += originals;
    }
    reports->count = kept;
}
