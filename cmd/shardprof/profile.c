/* A live profile: of a running process, or of a command that we start. */
#include "shardprof/request.h"

#include <signal.h>

static volatile sig_atomic_t paused;

static int show_progress(void *context, double elapsed_seconds, double total_seconds)
{
    if (paused)
        fprintf(stderr, "\r\033[Kpaused: kill -USR1 %d samples, -USR2 pauses, and Ctrl-C reports", getpid());
    else if (total_seconds >= NO_END_SECONDS)
        fprintf(stderr, "\r\033[Ksampling: %.1f s (Ctrl-C reports)", elapsed_seconds);
    else
        fprintf(stderr, "\r\033[Ksampling: %.1f of %.1f s (Ctrl-C reports what there is)", elapsed_seconds,
                total_seconds);
    return stop_on_interrupt(context, elapsed_seconds, total_seconds);
}

static void show_slowing(void)
{
    fputs("\r\033[Kmaking the report slowly, to spare the shards (Ctrl-C hurries it)", stderr);
}

/* As under ssh with a command. Only a large program's report takes long enough to look like a hang. */
static void tell_of_slowing(void)
{
    remark("the report is made slowly, to spare the shards: it may take 25 s; '-d 5' is quicker, and costs them more");
}

sk_report *profile_with_progress(const struct request *request, const sk_target *target, sk_error *error)
{
    /* A command, and --verbose, need the terminal for their own lines. */
    const bool shown = isatty(STDERR_FILENO) && !request->command && !request->selection.verbose;
    sk_profile_options options = request->selection.profile;
    options.progress = shown ? show_progress : stop_on_interrupt;
    struct plan_extras extras = request->extras;
    extras.on_slowing = shown ? show_slowing : target_is_large(target) ? tell_of_slowing : NULL;
    sk_report *report = report_measure(FOR_PROFILE, target, &options, &extras, error);
    if (shown)
        fputs("\r\033[K", stderr);
    return report;
}

static void on_switch(int number)
{
    paused = number == SIGUSR2;
}

static bool is_paused(void)
{
    return paused;
}

static int profile_target(struct request *request)
{
    if (request->paused) {
        paused = true;
        request->extras.is_paused = is_paused;
        signal(SIGUSR1, on_switch);
        signal(SIGUSR2, on_switch);
    }
    scoped(sk_targets_free_scoped) sk_targets *targets = find_one_target(&request->selection);
    if (!targets)
        return EXIT_TROUBLE;
    if (request->selection.profile.seconds == 0 && (request->paused || request->command))
        request->selection.profile.seconds = NO_END_SECONDS;
    catch_interrupts();
    sk_error error;
    scoped(sk_report_free_scoped) sk_report *report =
        profile_with_progress(request, sk_targets_get(targets, 0), &error);
    if (report)
        return present_and_save(request, report, NULL);
    return *error.message ? trouble("%s", error.message) : EXIT_TROUBLE;
}

static int run_profile(struct request *request)
{
    if (prepare_output(request, true) != EXIT_DONE)
        return EXIT_TROUBLE;
    if (!request->command)
        return profile_target(request);
    const int32_t pid = launch_prepare(request->command);
    if (pid < 0)
        return EXIT_TROUBLE;
    request->selection.pid = (uint32_t)pid;
    request->extras.release = launch_release;
    return launch_finish(profile_target(request));
}

// clang-format off
#define PROFILE_OPTIONS(duration_help) \
    HEADING("Sampling"), SAMPLING_OPTIONS(duration_help, "499"), STALLS_OPTION("2 or 4"), EVENT_OPTIONS, \
    { 0, "paused", NULL, INTO(FLAG, paused), "sample only between a SIGUSR1 and a SIGUSR2" }, \
    FINDING_OPTIONS, FAIL_OPTION, OUTPUT_OPTIONS, DETAIL_OPTIONS

static const struct command_option profile_options[] = {
    HEADING("Target"), PROCESS_OPTIONS, PEGGED_OPTION, SHARDS_OPTION, CPU_OPTION,
    PROFILE_OPTIONS("how long to sample (default 5 s)"),
    TOPIC("symbols", "Function names, and debug symbols for a stripped program"), RAW_OPTION, DEBUG_OPTIONS, LAST_LIVE_OPTIONS,
};

static const struct command_option launch_options[] = {
    HEADING("Target"), PEGGED_OPTION,
    PROFILE_OPTIONS("how long to sample (default: until the command ends)"), RAW_OPTION,
    SYMBOL_OPTIONS, LAST_LIVE_OPTIONS,
};
// clang-format on

static const struct hint hints[] = { PERF_HINTS, { 0 } };

const struct command profile_form = {
    .name = "shardprof",
    .usage = "shardprof [-n NAME | -p PID] [OPTION]...\n"
             "       shardprof SUBCOMMAND [OPTION]...",
    .summary = "Say why requests fail or wait, and where each shard's time goes.",
    .examples = "  shardprof                           # the one reactor on this host, for 5 s\n"
                "  shardprof -n scylla --pegged        # only its hottest shard\n"
                "  shardprof -d 5 -o node1.shardprof   # report sooner, at more cost, and save it\n",
    .options = profile_options,
    .hints = hints,
    .operand_advice = "name a process with -n NAME, read a file with 'shardprof report FILE', or put a command after "
                      "'--'; 'shardprof --help' lists the subcommands",
    .run = run_profile,
};

const struct command launch_form = {
    .name = "shardprof -- COMMAND",
    .usage = "shardprof [OPTION]... -- COMMAND...",
    .summary = "Start a command, and profile it until it ends.",
    .examples = "  shardprof -- ./server --smp 2         # report when it ends\n"
                "  shardprof -o run.html -- ./benchmark  # also save a flame graph\n",
    .options = launch_options,
    .hints = hints,
    .operand_advice = "put the whole command after '--'",
    .runs_command = true,
    .run = run_profile,
};
