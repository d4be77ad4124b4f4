#include "log/order.h"

#include "base/number.h"
#include "base/scoped.h"

struct votes {
    uint64_t forward, backward;
};

static bool is_stall(const struct log_entry *entry)
{
    return entry->kind == MESSAGE_HEADING && entry->report == REPORT_STALL;
}

/* The entry before this one with the same key, or NULL. */
static const struct log_entry *swap_latest(struct map *latest, uint64_t key, const struct log_entry *entries,
                                           size_t index)
{
    const uint32_t previous = map_get(latest, key);
    map_put(latest, key, index);
    return previous == NO_INDEX ? NULL : &entries[previous];
}

static struct votes vote_by_stamps(const struct log_entry *entries, size_t count)
{
    scoped(map_free) struct map latest = { 0 };
    struct votes votes = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct log_entry *previous =
            entries[i].stamp.kind ? swap_latest(&latest, entries[i].stamp.kind, entries, i) : NULL;
        const struct log_entry *own =
            entries[i].stamp.kind
                ? swap_latest(&latest, key_of_pair(entries[i].origin + 1, entries[i].stamp.kind), entries, i)
                : NULL;
        previous = own ? own : previous;
        votes.forward += previous && previous->stamp.us < entries[i].stamp.us;
        votes.backward += previous && previous->stamp.us > entries[i].stamp.us;
    }
    return votes;
}

/* "Backtrace:" stands after its heading and before its frames. */
static struct votes vote_by_traces(const struct log_entry *entries, size_t count)
{
    scoped(map_free) struct map latest = { 0 };
    struct votes votes = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct log_entry *previous = swap_latest(&latest, entries[i].origin, entries, i);
        if (!previous || previous->line == entries[i].line)
            continue;
        votes.forward += previous->kind == MESSAGE_TRACE_START && entries[i].kind == MESSAGE_FRAMES;
        votes.backward += previous->kind == MESSAGE_FRAMES && entries[i].kind == MESSAGE_TRACE_START;
    }
    return votes;
}

/* A stall's first report is near the threshold, so a longer one wants a report of half its length before it. Each that
 * lacks one is a vote for the other direction. */
static struct votes vote_by_lengths(const struct log_entry *entries, size_t count)
{
    scoped(map_free) struct map latest = { 0 };
    struct votes votes = { 0 };
    uint64_t least_ms = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        least_ms = is_stall(&entries[i]) ? least_of(least_ms, entries[i].amount) : least_ms;
    for (size_t i = 0; i < count; i++) {
        const struct log_entry *entry = &entries[i];
        if (!is_stall(entry))
            continue;
        const struct log_entry *previous =
            swap_latest(&latest, key_of_pair(entry->origin, (uint32_t)entry->shard), entries, i);
        const bool is_long = entry->amount * 2 > least_ms * 3;
        votes.forward += is_long;
        votes.forward -=
            previous && previous->amount * 2 > least_ms * 3 && has_doubled(entry->amount, previous->amount);
        votes.backward += is_long && !(previous && has_doubled(previous->amount, entry->amount));
    }
    return votes;
}

/* Frames without a stamp are the rest of the line before them, unless the file starts with them. */
static bool has_wrapped_lines(const struct log_entry *entries, size_t count)
{
    for (size_t i = 1; i < count && entries[0].kind != MESSAGE_FRAMES; i++)
        if (entries[i].kind == MESSAGE_FRAMES && entries[i].line != entries[i - 1].line && !entries[i].stamp.kind)
            return true;
    return false;
}

struct log_order log_order_of(const struct log_entry *entries, size_t count)
{
    const struct votes stamps = vote_by_stamps(entries, count);
    const struct votes traces = vote_by_traces(entries, count);
    struct log_order order = { .lines_reversed = traces.backward > traces.forward };
    order.newest_first = order.lines_reversed || stamps.backward > stamps.forward;
    if (!order.newest_first && stamps.forward == stamps.backward) {
        const struct votes lengths = vote_by_lengths(entries, count);
        const bool leans_back = lengths.backward > 2 * lengths.forward;
        order.newest_first = order.is_guessed = leans_back && lengths.backward >= lengths.forward + 2;
        order.is_in_doubt = leans_back && !order.is_guessed;
    }
    if (traces.forward == traces.backward)
        order.lines_reversed = order.newest_first && !has_wrapped_lines(entries, count);
    return order;
}
