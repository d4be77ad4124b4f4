/* Which threads are the shards: the busiest on each CPU of those that are pinned, or else those that keep running. */
#include "analysis/proposal.h"

#include "analysis/parts.h"
#include "base/number.h"

#include <ctype.h>

#define SPINNING_PERCENT 40.0
/* With its key, it then fits a line of a description. */
#define PATTERN_BYTES 150

typedef ARRAY(const struct trace_thread *) thread_list;

const char *proposal_pattern(struct proposal *proposal, const char *name, size_t length)
{
    char pattern[PATTERN_BYTES + 2];
    size_t used = 0;
    for (; used < length && used < PATTERN_BYTES; used++) {
        const bool is_edge = name[used] == ' ' && (!used || used + 1 == length);
        pattern[used] =
            (char)(isprint((unsigned char)name[used]) && !strchr("#;\"'%", name[used]) && !is_edge ? name[used] : '*');
    }
    if (used < length)
        pattern[used++] = '*';
    return pool_substring(&proposal->strings, pattern, used);
}

/* Whether two names differ only in their numbers. */
static bool is_kin(const char *a, const char *b)
{
    while (*a && (*a == *b || (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)))) {
        a += most_of(strspn(a, DIGITS), 1);
        b += most_of(strspn(b, DIGITS), 1);
    }
    return !*a && !*b;
}

/* Where two ran alike, as idle ones may, the older is the shard and the other its helper. */
static bool leads_its_cpu(const struct window *window, const struct trace_thread *thread)
{
    const double own = or_zero(thread_running(window, thread));
    array_each (other, &window->threads) {
        const double others = or_zero(thread_running(window, other));
        if (other != thread && cpus_only(other->cpus) == cpus_only(thread->cpus) &&
            (fabs(others - own) < NEGLIGIBLE_PERCENT ? other->tid < thread->tid : others > own))
            return false;
    }
    return cpus_only(thread->cpus) >= 0;
}

/* Of the family that has most of the leaders; NULL when only the main thread leads. */
static const struct trace_thread *find_model(const struct window *window, const thread_list *leaders)
{
    const struct trace_thread *model = NULL;
    double best = 0;
    array_each (leader, leaders) {
        double weight = 0;
        array_each (other, leaders)
            weight += is_kin((*leader)->name, (*other)->name) ? 100 + or_zero(thread_running(window, *other)) : 0;
        if ((*leader)->tid != window->trace->pid && weight > best) {
            model = *leader;
            best = weight;
        }
    }
    return model;
}

/* Where the first number is that no two of the family share; or NULL. */
static const char *find_number(const struct window *window, const struct trace_thread *model)
{
    for (const char *number = model->name; *(number += strcspn(number, DIGITS)); number += strspn(number, DIGITS)) {
        scoped_array id_array seen = { 0 };
        const size_t before = (size_t)(number - model->name);
        size_t count = 0;
        array_each (thread, &window->threads) {
            const char *digits = thread->name + least_of(before, strlen(thread->name));
            uint64_t value;
            count += is_kin(model->name, thread->name);
            if (is_kin(model->name, thread->name) && strncmp(model->name, thread->name, before) == 0 &&
                scan_decimal(&digits, &value) && value < CPUS_MAX)
                ids_add_once(&seen, (int32_t)value);
        }
        if (seen.count == count)
            return number;
    }
    return NULL;
}

static void propose_pattern(const struct window *window, const struct trace_thread *model, struct proposal *proposal)
{
    const char *number = find_number(window, model);
    scoped_text struct text pattern = { 0 };
    for (const char *next = model->name; *next;) {
        const size_t digits = strspn(next, DIGITS);
        const size_t length = digits ? digits : strcspn(next, DIGITS);
        text_add(&pattern, "%s",
                 next == number                         ? "%shard"
                 : digits && (!number || next > number) ? "*"
                                                        : proposal_pattern(proposal, next, length));
        next += length;
    }
    proposal->threads = pool_string(&proposal->strings, text_string(&pattern));
    proposal->is_numbered = number;
}

int propose_shards(const struct window *window, struct proposal *proposal, sk_error *error)
{
    scoped_array thread_list leaders = { 0 };
    scoped_array id_array numbers = { 0 };
    array_each (thread, &window->threads)
        if (leads_its_cpu(window, thread) && !array_add(&leaders, thread))
            return fail_memory(error);
    proposal->are_pinned = leaders.count;
    array_each (thread, &window->threads)
        if (!proposal->are_pinned && thread_running(window, thread) >= SPINNING_PERCENT && !array_add(&leaders, thread))
            return fail_memory(error);
    if (!leaders.count)
        return fail(error, SK_NOT_FOUND,
                    "no thread of %s is pinned or keeps running, so it needs no description; profile it as it is",
                    window->trace->name);
    const struct trace_thread *model = find_model(window, &leaders);
    if (model)
        propose_pattern(window, model, proposal);
    array_each (thread, &window->threads) {
        int32_t shard;
        if (!model || !thread_matches(&(string_array){ &proposal->threads, 1, 1 }, thread->name, &shard))
            continue;
        ids_add_once(&numbers, shard < 0 ? (int32_t)proposal->shard_count : shard);
        proposal->shard_count++;
    }
    proposal->main_shard = -1;
    array_each (leader, &leaders) {
        if ((*leader)->tid != window->trace->pid || (model && is_kin(model->name, (*leader)->name)))
            continue;
        /* Those without a number then count from 1. */
        for (proposal->main_shard = 0; proposal->is_numbered && array_find_id(&numbers, proposal->main_shard);)
            proposal->main_shard++;
        proposal->main_name = proposal_pattern(proposal, (*leader)->name, strlen((*leader)->name));
        proposal->shard_count++;
    }
    return proposal->strings.exhausted ? fail_memory(error) : 0;
}

void proposal_free(struct proposal *proposal)
{
    array_free(&proposal->frames);
    array_free(&proposal->wait_calls);
    pool_free(&proposal->strings);
}
