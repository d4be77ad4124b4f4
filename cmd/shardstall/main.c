/* shardstall: what the "Reactor stalled" lines of a log add up to. */
#include "log/input.h"
#include "session/report.h"
#include "shardstall/addresses.h"
#include "shardstall/output.h"

#include <fcntl.h>
#include <limits.h>

struct request {
    struct selection selection;
    struct debug_search debug;
    struct style style;
    const char *binary, *kallsyms;
    struct repeated outputs;
    bool follow, decode;
    uint32_t top;
    char **operands;
    int operand_count;
};

struct follower {
    struct stall_log *log;
    struct backtrace_decoder *decoder;
};

static void on_stall(void *context, const struct stall_set *stall)
{
    const struct follower *follower = context;
    /* A followed log may never end, so the refusal of another build cannot wait for that. */
    follower->log->abandoned = stall_check_build(follower->log, follower->decoder, NULL) < 0;
    const uint32_t stack =
        follower->log->abandoned ? NO_INDEX : stall_shown_stack(follower->log, follower->decoder, stall);
    if (stack != NO_INDEX)
        print_stall(&follower->log->stacks, stall, stack);
}

static int read_logs(const struct request *request, struct stall_log *log, sk_error *error)
{
    if (!request->operand_count && isatty(STDIN_FILENO))
        remark("reading the log from the terminal; paste it, then press Ctrl-D");
    for (int i = 0; i == 0 || i < request->operand_count; i++) {
        const char *path = request->operand_count && !equal(request->operands[i], "-") ? request->operands[i] : NULL;
        scoped_fd const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
        if (fd < 0)
            return fail_errno(error, "cannot open %s", path ? path : "standard input");
        if (stalls_read(log, fd, path ? path : "standard input", interrupted, error) < 0)
            return -1;
    }
    return 0;
}

static int report_stalls(const struct request *request, struct backtrace_decoder *decoder)
{
    sk_error error;
    enum output_kind kind = OUTPUT_FOLDED;
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if ((request->selection.shards && !(shards = cpus_parse_list(request->selection.shards, &error))))
        return trouble("%s", error.message);
    array_each (path, &request->outputs)
        if (output_kind_of(*path, &kind, NULL) < 0 || kind == OUTPUT_RECORDING || kind == OUTPUT_JSON)
            return trouble("the name %s does not say what to write; end it in .html, .folded or .pprof, or use --json",
                           *path);
    scoped(stall_log_free) struct stall_log log = { .shards = shards,
                                                    .stacks.room_bytes = budget_room_for_input(command_budget()) };
    scoped(stall_groups_free) stall_group_array groups = { 0 };
    struct follower follower = { .log = &log, .decoder = decoder };
    log.on_stall = request->follow && !request->selection.json ? on_stall : NULL;
    log.context = &follower;
    catch_interrupts();
    const int result = read_logs(request, &log, &error);
    log.context = NULL;
    if (result < 0 || stall_group(&log, decoder, &groups, &error) < 0)
        return trouble("%s", error.message);
    if (!request->selection.json)
        print_groups(&request->style, &log, &groups, request->top);
    else if (print_json(groups_json(&request->style, &log, &groups)) != EXIT_DONE)
        return EXIT_TROUBLE;
    if (!request->outputs.count)
        return EXIT_DONE;
    scoped(report_free_scoped) sk_report *report = stalls_report(&log, decoder, &error);
    if (!report || add_group_findings(&request->style, &groups, report, &error) < 0)
        return trouble("%s", error.message);
    int status = EXIT_DONE;
    array_each (path, &request->outputs)
        if (report_save(report, *path, ALL_STATES, &error) < 0)
            status = trouble("%s", error.message);
    return status;
}

static int run(struct request *request)
{
    char process_binary[64];
    char shown_path[PATH_MAX];
    const char *binary = request->binary;
    scoped_fd int root_fd = -1;
    request->style.program = binary;
    if (request->selection.name || request->selection.pid) {
        scoped(targets_free_scoped) sk_targets *targets = find_one_target(&request->selection);
        if (!targets)
            return EXIT_TROUBLE;
        const int32_t pid = targets->found.items[0]->pid;
        snprintf(process_binary, sizeof process_binary, "/proc/%d/exe", pid);
        binary = process_binary;
        request->style.program =
            host_read_link(targets->host, shown_path, sizeof shown_path, "proc/%d/exe", pid) ? shown_path : binary;
        root_fd = host_open_file(targets->host, "proc/%d/root", pid);
    }
    request->debug.target_root_fd = root_fd;
    request->debug.follows_split_dwarf = request->binary;
    for (int i = 0; i < request->operand_count; i++)
        request->decode |= strstr(request->operands[i], "0x") && access(request->operands[i], F_OK) < 0;
    request->style.full_names |= request->decode;
    sk_error error;
    scoped(backtrace_decoder_close) struct backtrace_decoder decoder;
    const int status = backtrace_decoder_open(&decoder, binary, request->style.program, request->kallsyms,
                                              &request->debug, command_budget(), &error) < 0
                           ? trouble("%s", error.message)
                       : request->decode ? decode_addresses(&decoder, &request->style, request->selection.json,
                                                            request->operands, request->operand_count)
                                         : report_stalls(request, &decoder);
    request->style.program = NULL;
    return status == EXIT_DONE ? command_finish(status) : status;
}

int main(int argc, char **argv)
{
    struct request request = { .top = 10 };
    const struct command_option options[] = {
        { 'e', "executable", "BINARY", OPTION_TEXT, &request.binary,
          "the program that wrote the log, for functions and lines" },
        PROCESS_OPTIONS(&request.selection),
        SHARDS_OPTION(&request.selection),
        { 'f', "follow", NULL, OPTION_FLAG, &request.follow,
          "print each stall as it comes down a pipe, and the totals at the end" },
        { 0, "decode", NULL, OPTION_FLAG, &request.decode, "only decode every address in standard input" },
        { 0, "kallsyms", "FILE", OPTION_TEXT, &request.kallsyms, "that node's /proc/kallsyms, for kernel stacks" },
        { 0, "top", "N", OPTION_COUNT, &request.top, "how many groups to print (default 10)" },
        { 0, "full-names", NULL, OPTION_FLAG, &request.style.full_names, "keep template arguments" },
        { 'o', "output", "FILE", OPTION_LIST, &request.outputs,
          "also save a flame graph as .html, or .folded or .pprof; repeatable" },
        DEBUG_OPTIONS(&request.debug),
        JSON_OPTION(&request.selection),
        { 0 },
    };
    const struct command command = {
        .usage = "shardstall [-e BINARY | -n NAME | -p PID] [OPTION]... [LOG]...\n"
                 "       shardstall -e BINARY 0xADDRESS...",
        .summary = "Count the stalls in Seastar logs, group them by stack, and decode their addresses.",
        .options = options
    };
    const int operand = command_parse(&command, argc, argv);
    request.operands = argv + operand;
    request.operand_count = argc - operand;
    if (request.binary && (request.selection.name || request.selection.pid))
        return trouble("-e, -n and -p each name the program; give one");
    return run(&request);
}
