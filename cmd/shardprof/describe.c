/* Proposes a runtime description. It is made in two steps: the shards, and with those known, their polling. */
#include "shardprof/request.h"

#include "source/sampling.h"

#include "analysis/proposal.h"
#include "base/number.h"

#include <sys/mman.h>

#define SURVEY_SECONDS 0.5
#define SAMPLING_SECONDS 3.0
/* Fast enough for a short task to be met twice; and the usual limit for all shards together. */
#define MOST_FREQUENCY_HZ 4999
#define LEFT_OUT_SHOWN 8
#define SHARDS_SHOWN 16
#define SHOWN_PERCENT 0.5

static void add_shards(struct text *text, struct proposal *proposal, const sk_target *target)
{
    scoped_text struct text name = { 0 };
    for (const char *next = target->name; *next; next++)
        text_add(&name, "%c",
                 strchr("abcdefghijklmnopqrstuvwxyz0123456789", *next | 0x20) && *next > ' ' ? *next : '-');
    text_add(text, "[runtime]\nformat = 1\nname = my-%s\n", text_string(&name));
    text_add(text, "process = %s\n", proposal_pattern(proposal, target->name, strlen(target->name)));
    text_add(text, "\n[shards]\n# %zu thread%s: %s.\n", proposal->shard_count, plural(proposal->shard_count),
             proposal->are_pinned ? "the busiest of those pinned to each CPU, and any of the same name"
                                  : "those that keep running; none is pinned");
    if (proposal->threads)
        text_add(text, "%s = %s\n", proposal->is_numbered ? "thread" : "unnumbered", proposal->threads);
    else
        text_add(text, "marker = %s\n", proposal->main_name);
    if (proposal->main_shard >= 0)
        text_add(text, "main_thread = %d\n%s", proposal->main_shard,
                 proposal->threads && !proposal->is_numbered ? "first = 1\n" : "");
    if (!proposal->are_pinned)
        text_add(text, "\n[placement]\npinning_optional = yes\n");
}

static void add_evidence(struct text *text, const struct proposal *proposal, const struct ledger *ledger)
{
    size_t shown = 0;
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled && shown++ < SHARDS_SHOWN)
            text_add(text, "# Shard %d ran %.0f%% of the time, in %llu samples%s.\n", shard->thread->shard,
                     or_zero(shard->running), (unsigned long long)shard->samples,
                     shard == proposal->teacher ? ", and is taken to be idle" : "");
    if (!proposal->teacher)
        text_add(text, "# No shard spins, so only functions that are named like polling are taken for it.\n");
    if (ledger->unnamed >= SHOWN_PERCENT)
        text_add(text,
                 "# %.0f%% of the samples have no name. A frame such as MODULE+0x1234 holds for this build alone.\n",
                 ledger->unnamed);
}

static void add_polling(struct text *text, const struct proposal *proposal, const struct ledger *ledger)
{
    size_t taken = 0;
    size_t left_out = 0;
    array_each (call, &proposal->wait_calls)
        text_add(text, "%scall = %s\n",
                 call == proposal->wait_calls.items ? "\n[sleeping]\n# Where its shards were asleep.\n" : "", *call);
    array_each (frame, &proposal->frames)
        taken += !frame->left_out_as;
    text_add(text, "\n[polling]\n");
    add_evidence(text, proposal, ledger);
    text_add(
        text, "%s",
        taken
            ? "# A sample is polling if the program's deepest function is one of these, and else work.\nmode = leaves\n"
            : "mode = never\n");
    array_each (frame, &proposal->frames)
        if (!frame->left_out_as)
            text_add(text, "# %.2f%% of a shard\nframe = %s\n", frame->percent, frame->pattern);
    array_each (frame, &proposal->frames)
        if (frame->left_out_as && frame->percent >= SHOWN_PERCENT && left_out++ < LEFT_OUT_SHOWN)
            text_add(text, "# %.2f%% of a shard, left out because %s:\n#   %s\n", frame->percent, frame->left_out_as,
                     frame->pattern);
}

/* With `shards` as its description. */
static sk_report *profile_shards(struct request *request, const struct text *shards, size_t count, sk_error *error)
{
    scoped_fd const int fd = memfd_create("description", MFD_CLOEXEC);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (fd < 0 || write(fd, shards->data, shards->length) != (ssize_t)shards->length)
        return fail_errno_null(error, "cannot hold the description in memory");
    scoped(sk_targets_free_scoped) sk_targets *targets = sk_find(
        &(sk_find_options){ .size = sizeof(sk_find_options), .pid = request->selection.pid, .runtime = path }, error);
    sk_profile_options *options = &request->selection.profile;
    options->seconds = options->seconds > 0 ? options->seconds : SAMPLING_SECONDS;
    if (!options->frequency_hz)
        options->frequency_hz = (uint32_t)least_of(MOST_FREQUENCY_HZ, SAMPLE_BUDGET_HZ / most_of(count, 1) | 1);
    options->stall_ms = -1;
    return targets ? profile_with_progress(request, sk_targets_get(targets, 0), error) : NULL;
}

static void remark_if_known(const sk_target *target)
{
    scoped(sk_targets_free_scoped) sk_targets *targets =
        sk_find(&(sk_find_options){ .size = sizeof(sk_find_options), .pid = sk_target_pid(target) }, NULL);
    const char *runtime = targets ? sk_target_runtime(sk_targets_get(targets, 0)) : NULL;
    if (runtime)
        remark("the description '%s' already applies; this one would take its place, and has no metrics or heartbeat",
               runtime);
}

static int run_describe(struct request *request)
{
    if (!request->selection.pid && !request->selection.name)
        return trouble("describe needs a process; give -p PID or -n NAME");
    request->selection.runtime = NO_RUNTIME;
    scoped(sk_targets_free_scoped) sk_targets *targets = find_one_target(&request->selection);
    if (!targets)
        return EXIT_TROUBLE;
    const sk_target *target = sk_targets_get(targets, 0);
    scoped(proposal_free) struct proposal proposal = { 0 };
    scoped_text struct text text = { 0 };
    sk_error error;
    catch_interrupts();
    scoped(sk_report_free_scoped) sk_report *threads =
        report_measure(FOR_LOAD, target, &(sk_profile_options){ .seconds = SURVEY_SECONDS }, &request->extras, &error);
    if (!threads || propose_shards(threads->window, &proposal, &error) < 0)
        return trouble("%s", error.message);
    request->selection.pid = (uint32_t)sk_target_pid(target);
    add_shards(&text, &proposal, target);
    scoped(sk_report_free_scoped) sk_report *report = profile_shards(request, &text, proposal.shard_count, &error);
    if (!report || propose_polling(report->ledger, &proposal, &error) < 0)
        return trouble("%s", error.message);
    print_remarks(report);
    if (!report->ledger->trace->frequency_hz)
        return trouble("no samples could be taken, so its polling cannot be learnt; run it as root");
    if (proposal.may_be_busy)
        remark(
            "even its most idle shard is nearly always in one function, which may be work; if so, try at a quiet time");
    remark_if_known(target);
    add_polling(&text, &proposal, report->ledger);
    printf(
        "# A proposal, which holds only if the program was idle or lightly loaded. Save it, and check it under load:\n"
        "#   shardprof -p %d --runtime FILE --explain\n"
        "# Then keep it as " SITE_RUNTIMES "/NAME.ini.\n\n%s",
        sk_target_pid(target), text_string(&text));
    return command_finish(EXIT_DONE);
}

// clang-format off
static const struct command_option options[] = {
    HEADING("Target"), PROCESS_OPTIONS, SHARDS_OPTION,
    HEADING("Sampling"), SAMPLING_OPTIONS("how long to sample (default 3 s)", "4999"),
    SYMBOL_OPTIONS, HEADING("General"), VERBOSE_OPTION, LAST_OPTIONS,
};
// clang-format on

const struct command describe_form = {
    .name = "shardprof describe",
    .word = "describe",
    .usage = "shardprof describe (-n NAME | -p PID) [OPTION]...",
    .summary = "Propose a runtime description for an unknown reactor.",
    .examples = "  shardprof describe -p 1234 > mine.ini  # while the program is idle\n"
                "  shardprof describe -n mydb -s 0 -d 10  # learn from shard 0 alone, for 10 s\n",
    .options = options,
    .operand_advice = NAME_THE_PROCESS,
    .run = run_describe,
};
