#include "log/log_findings.h"

#include "analysis/ledger.h"
#include "base/clock_time.h"
#include "base/name.h"

#include <inttypes.h>

#define GROUPS_AS_FINDINGS 3
#define NAMES_IN_A_LINE 8
#define TICKET_ADVICE "send this stack to the program's makers, with its version and the log's lines before the stack"
#define STALL_ADVICE "send this stack to the program's makers; if it happens now, shardprof says what causes it"
#define LOG_ADVICE "give the log to shardstall, with -e BINARY for functions and lines"

/* The deepest of the first `count`. */
static void add_functions(struct text *line, const char *const *functions, size_t count)
{
    for (size_t shown = 0; shown < FUNCTIONS_IN_A_LINE && shown < count; shown++) {
        text_add(line, shown ? " <- " : ": ");
        name_add_short(line, functions[count - 1 - shown]);
    }
}

void add_deepest_functions(struct text *line, struct logged_stacks *logged, uint32_t stack)
{
    const struct simple_stack *simple = logged_stacks_simplify(logged, stack);
    scoped_array string_array functions = { 0 };
    array_each (frame, &simple->frames)
        if (!frame->is_heading && (frame->role != FRAME_KERNEL || !frame->location->unnamed))
            (void)array_add(&functions, frame->function);
    add_functions(line, functions.items, functions.count);
    text_add(line, "%s", simple->frames.count ? "" : ": the log has no trace");
}

void add_some_names(struct text *line, const char *before, const string_array *names)
{
    for (size_t i = 0; i < names->count && i < NAMES_IN_A_LINE; i++)
        text_add(line, "%s%s", i ? ", " : before, names->items[i]);
    if (names->count > NAMES_IN_A_LINE)
        text_add(line, " and %zu more", names->count - NAMES_IN_A_LINE);
}

void add_report_count(struct text *line, enum report_kind kind, uint64_t count)
{
    text_add(line, "%" PRIu64 " %s", count, count == 1 ? report_kind_names[kind].one : report_kind_names[kind].many);
}

void describe_group(struct text *line, enum report_kind kind, const struct trace_group *group)
{
    if (kind == REPORT_STALL)
        text_add(line, "%" PRIu64 " ms in ", group->total);
    add_report_count(line, kind, group->count);
    if (*group->detail)
        text_add(line, ": %s", group->detail);
    if (report_kind_names[kind].unit && (group->largest || kind == REPORT_STALL))
        text_add(line, ", the %s %" PRIu64 " %s",
                 kind == REPORT_MEMORY_DUMP                          ? "largest site"
                 : kind == REPORT_STALL || kind == REPORT_LONG_QUEUE ? "longest"
                                                                     : "largest",
                 group->largest, report_kind_names[kind].unit);
    if (group->most_listed)
        text_add(line, ", %" PRIu64 " of them of one kind", group->most_listed);
    array_each (shard, &group->shards)
        text_add(line, shard == group->shards.items ? "; shard%s %d" : ",%.0s%d", plural(group->shards.count), *shard);
    add_some_names(line, "; in ", &group->scheduling_groups);
}

const char *shared_function(const struct trace_group *group)
{
    return group->shared.count ? *array_last(&group->shared) : NULL;
}

/* The kinds that become findings. One without advice is about its stack. */
static const struct told_kind {
    enum report_kind kind;
    sk_severity severity;
    const char *id, *advice;
} told_kinds[] = {
    { REPORT_CRASH, SK_CRITICAL, "crash", NULL },
    { REPORT_FAILED_ALLOCATION, SK_WARNING, "logged-memory", NULL },
    { REPORT_SEMAPHORE_TIMEOUT, SK_WARNING, "logged-timeouts",
      "see what that table's reads wait for: its disk, or a costly query" },
    { REPORT_TOMBSTONES, SK_WARNING, "logged-tombstones",
      "have the queries skip deleted rows; a compaction of that table drops old tombstones" },
    { REPORT_STALL, SK_WARNING, "stalls", NULL },
    { REPORT_LARGE_PARTITION, SK_NOTE, "logged-large-data",
      "split such partitions, and page the queries that read them" },
    { REPORT_LARGE_COLLECTION, SK_NOTE, "logged-large-data", "keep such data in clustering rows" },
};

static void describe_finding(struct text *message, enum report_kind kind, const struct trace_group *group,
                             const struct log_wording *wording)
{
    text_add(message, "%s", wording->in_verdict ? "the log has " : "");
    describe_group(message, kind, group);
    add_some_names(message, "; on ", &group->hosts);
    if (wording->in_verdict && group->period.last_ms) {
        text_add(message, group->count > 1 ? "; the last at " : "; at ");
        text_add_time(message, "%F %T %Z", group->period.last_ms);
    }
    if (group->shared.count && (wording->has_names || !wording->in_verdict))
        add_functions(message, group->shared.items, group->shared.count);
    else if (!is_of_table(kind))
        add_deepest_functions(message, wording->logged, group->stack);
    text_add(message, "%s", wording->in_verdict ? "." : "");
}

static void add_finding(const struct told_kind *told, const struct trace_group *group,
                        const struct log_wording *wording, struct findings *findings)
{
    const bool is_stall = told->kind == REPORT_STALL;
    const char *detail =
        *group->detail && is_of_table(told->kind) ? pool_string(&findings->strings, group->detail) : NULL;
    scoped_text struct text message = { 0 };
    describe_finding(&message, told->kind, group, wording);
    struct finding *added = findings_add(
        findings,
        (struct finding){ .id = is_stall && wording->in_verdict ? "logged-stalls" : told->id,
                          .traits = { .course = is_stall && !wording->in_verdict ? COURSE_STALLS : COURSE_NONE },
                          .severity = is_stall && wording->in_verdict && (double)group->largest < LONG_STALL_MS
                                          ? SK_NOTE
                                          : told->severity,
                          .shard = -1,
                          .message = pool_string(&findings->strings, text_string(&message)),
                          .advice = told->advice          ? told->advice
                                    : wording->has_names  ? (is_stall ? STALL_ADVICE : TICKET_ADVICE)
                                    : wording->in_verdict ? LOG_ADVICE
                                                          : NAMES_ADVICE });
    finding_add_text(added, detail ? "table" : "function",
                     detail || !shared_function(group) ? detail
                                                       : pool_string(&findings->strings, shared_function(group)));
    const struct finding finding = *added;
    const struct finding *milder =
        array_find(other, &findings->list, !other->depth && other->severity < finding.severity);
    if (added == &findings->overflow || !milder)
        return;
    const size_t place = (size_t)(milder - findings->list.items);
    findings->list.count--;
    (void)array_insert(&findings->list, place, finding);
}

void add_log_findings(const struct trace_groups *groups, const struct log_wording *wording, struct findings *findings)
{
    for (const struct told_kind *told = told_kinds; told < told_kinds + COUNT_OF(told_kinds); told++) {
        const trace_group_array *list = &groups->of_kind[told->kind];
        for (size_t i = 0; i < list->count && i < (wording->in_verdict ? 1 : GROUPS_AS_FINDINGS); i++)
            add_finding(told, &list->items[i], wording, findings);
    }
}
