/* The functions of shardkit.h that read a recorder's folder. */
#include "api/sized.h"
#include "session/archive.h"

struct sk_history {
    struct archive archive;
    string_array shard_lists; /* of each incident */
    struct pool strings;
};

DEFINE_SCOPED(sk_history, sk_history_free)

sk_history *sk_history_open(const char *path, sk_error *error)
{
    scoped(sk_history_free_scoped) sk_history *history = allocated(calloc(1, sizeof *history), error);
    scoped(budget_close_scoped) struct budget *budget = history ? budget_open(0, false, error) : NULL;
    if (!budget || archive_open(&history->archive, pool_string(&history->strings, path),
                                &(struct replay_options){ .budget = budget }, error) < 0)
        return NULL;
    array_each (incident, &history->archive.incidents) {
        scoped_text struct text list = { 0 };
        const char *shards = pool_string(&history->strings, cpus_format(&list, incident->shards, CPUS_KERNEL));
        history->strings.exhausted |= !array_add(&history->shard_lists, shards);
    }
    return allocated(history->strings.exhausted ? NULL : take(history), error);
}

void sk_history_free(sk_history *history)
{
    if (!history)
        return;
    archive_close(&history->archive);
    array_free(&history->shard_lists);
    pool_free(&history->strings);
    free(history);
}

int sk_history_coverage(const sk_history *history, size_t index, sk_coverage *coverage)
{
    if (index >= history->archive.covered.count)
        return -1;
    const struct coverage *part = &history->archive.covered.items[index];
    const sk_coverage own = {
        .start_unix_ms = part->start_ms,
        .end_unix_ms = part->end_ms,
        .name = part->digest->name,
        .pid = part->digest->pid,
    };
    return copy_out(coverage, &own, sizeof own);
}

int sk_history_incident(const sk_history *history, size_t index, sk_incident *incident)
{
    if (index >= history->archive.incidents.count)
        return -1;
    const struct incident *found = &history->archive.incidents.items[index];
    const sk_incident own = { .start_unix_ms = found->start_ms,
                              .end_unix_ms = found->end_ms,
                              .worst_unix_ms = found->worst_ms,
                              .id = found->id,
                              .cause = found->cause,
                              .shards = history->shard_lists.items[index],
                              .longest_ms = found->longest_ms,
                              .severity = found->severity };
    return copy_out(incident, &own, sizeof own);
}

const char *sk_history_remark(const sk_history *history, size_t index)
{
    return index < history->archive.remarks.count ? history->archive.remarks.items[index] : NULL;
}

/* On the period, or else on the incident at its start. */
static sk_report *report_on(const sk_history *history, int64_t from_ms, int64_t to_ms, bool is_period,
                            const sk_open_options *options, sk_error *error)
{
    sk_open_options given;
    if (copy_in(&given, sizeof given, options, error) < 0)
        return NULL;
    if (given.from_seconds != 0 || given.to_seconds != 0 || from_ms < 0 || to_ms > LAST_UNIX_MS ||
        (is_period && to_ms <= from_ms))
        return fail_null(
            error, SK_BAD_INPUT,
            "that is no period; give Unix times in ms, the earlier first, and no from_seconds or to_seconds");
    scoped(budget_close_scoped) struct budget *budget = budget_open(given.memory_bytes, false, error);
    const struct replay_options replay = { .runtime = given.runtime, .budget = budget };
    const sk_profile_options view = {
        .shards = given.shards, .threshold = given.threshold, .latency_ms = given.latency_ms, .flags = given.flags
    };
    if (!budget)
        return NULL;
    if (is_period)
        return archive_report_between(&history->archive, from_ms, to_ms, &replay, &view, error);
    const struct clock_time second = { .unix_ms = from_ms, .precision_ms = 1000 };
    return archive_report_at(&history->archive, second, &replay, &view, NULL, error);
}

sk_report *sk_history_report(const sk_history *history, int64_t from_unix_ms, int64_t to_unix_ms,
                             const sk_open_options *options, sk_error *error)
{
    return report_on(history, from_unix_ms, to_unix_ms, true, options, error);
}

sk_report *sk_history_report_at(const sk_history *history, int64_t unix_ms, const sk_open_options *options,
                                sk_error *error)
{
    return report_on(history, unix_ms, unix_ms, false, options, error);
}
