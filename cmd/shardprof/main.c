/* shardprof: where each shard's time goes, and what is wrong. */
#include "common/command.h"
#include "common/findings.h"
#include "format/profile_json.h"
#include "shardprof/print.h"

struct request {
    struct selection selection;
    sk_profile_options profile;
    bool pegged, polling;
    int fail_level;
};

static int show_progress(void *context, double elapsed_seconds, double total_seconds)
{
    const bool *on_terminal = context;
    if (*on_terminal)
        fprintf(stderr, "\r\033[Ksampling: %.1f of %.1f s (Ctrl-C reports what there is)", elapsed_seconds,
                total_seconds);
    return interrupted();
}

static int present(const struct request *request, const sk_report *report, const char *source)
{
    array_each (line, &report->observation->remarks)
        remark("%s", *line);
    const struct print_options options = { .source = source,
                                           .chosen = request->profile.shards || request->profile.cpus,
                                           .others = request->profile.cpus };
    if (!request->selection.json)
        print_report(report, &options);
    else if (print_json(profile_json(report->ledger, &report->findings, request->polling)) != EXIT_DONE)
        return EXIT_TROUBLE;
    return command_finish(findings_status(&report->findings, request->fail_level));
}

static int profile_live(struct request *request)
{
    scoped(targets_free_scoped) sk_targets *targets = find_one_target(&request->selection);
    if (!targets)
        return EXIT_TROUBLE;
    bool on_terminal = isatty(STDERR_FILENO);
    sk_profile_options options = request->profile;
    options.progress = show_progress;
    options.context = &on_terminal;
    raise_file_limit();
    catch_interrupts();
    sk_error error;
    scoped(report_free_scoped) sk_report *report = report_profile(targets->found.items[0], &options, true, &error);
    if (on_terminal)
        fputs("\r\033[K", stderr);
    return report ? present(request, report, NULL) : trouble("%s", error.message);
}

static int report_file(const struct request *request, int count, char **operands)
{
    if (count != 1)
        return trouble("report takes one file; see 'shardprof --help'");
    const struct selection *selection = &request->selection;
    if (selection->name || selection->pid || selection->metrics || request->profile.cpus ||
        request->profile.frequency_hz || request->profile.seconds > 0)
        return trouble("report reads a file, so -n, -p, -C, -F, -d and --metrics do not apply; drop them");
    sk_error error;
    scoped(report_free_scoped) sk_report *report =
        report_read(operands[0], selection->runtime, &request->profile, &error);
    return report ? present(request, report, operands[0]) : trouble("%s", error.message);
}

int main(int argc, char **argv)
{
    struct request request = { .fail_level = LEVEL_NEVER };
    const struct command_option options[] = {
        PROCESS_OPTIONS(&request.selection),
        { 0, "pegged", NULL, OPTION_FLAG, &request.pegged,
          "profile the hottest shard, and say so if it is not pegged" },
        SHARDS_OPTION(&request.selection),
        { 'C', "cpu", "LIST", OPTION_TEXT, &request.profile.cpus,
          "the shards on these CPUs, and whatever else ran there" },
        { 'd', "duration", "SECONDS", OPTION_SECONDS, &request.profile.seconds, "how long to sample (default 5)" },
        { 'F', "frequency", "HZ", OPTION_COUNT, &request.profile.frequency_hz,
          "samples a second on each shard (default 499)" },
        { 0, "stack-size", "BYTES", OPTION_COUNT, &request.profile.stack_bytes,
          "stack copied with each sample (default 32768, at most 65528)" },
        { 0, "threshold", "PERCENT", OPTION_NUMBER, &request.profile.threshold,
          "the load from which a shard is pegged (default 90)" },
        { 0, "polling", NULL, OPTION_FLAG, &request.polling, "keep polling among the hot functions" },
        { 0, "fail-on", "LEVEL", OPTION_LEVEL, &request.fail_level,
          "exit with 1 on a note, warning or critical finding" },
        JSON_OPTION(&request.selection),
        RUNTIME_OPTION(&request.selection),
        METRICS_OPTION(&request.selection),
        { 0 },
    };
    const struct command command = {
        .usage = "shardprof [-n NAME | -p PID] [--pegged | -s LIST | -C LIST] [OPTION]...\n"
                 "       shardprof report [--runtime NAME|FILE] FILE.folded",
        .summary = "Split each shard's time into work, kernel, polling and waiting, and say what is wrong.",
        .options = options
    };
    const int operand = command_parse(&command, argc, argv);
    request.profile.shards = request.selection.shards;
    request.profile.metrics = request.selection.metrics;
    request.profile.flags = (request.pegged ? SK_PROFILE_HOTTEST : 0U) | (request.polling ? SK_PROFILE_POLLING : 0U);
    if (operand == argc)
        return profile_live(&request);
    if (equal(argv[operand], "report"))
        return report_file(&request, argc - operand - 1, argv + operand + 1);
    return trouble("'%s' is not a subcommand; name a process with -n NAME or -p PID, or see 'shardprof --help'",
                   argv[operand]);
}
