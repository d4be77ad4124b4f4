/* shardstall: what the "Reactor stalled" lines of a log add up to. */
#include "base/lines.h"
#include "driver/report.h"
#include "driver/stalls.h"
#include "shardstall/output.h"

#include <fcntl.h>
#include <limits.h>

#define ADDRESS_LINE_LIMIT_BYTES ((size_t)1 << 20)
#define FRAME_JSON_BYTES 1024

struct request {
    struct selection selection;
    struct debug_search debug;
    struct style style;
    const char *binary, *kallsyms, *output;
    bool follow, decode;
    uint32_t top;
    char **operands;
    int operand_count;
};

struct follower {
    struct stall_log *log;
    struct trace_decoder *decoder;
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

static int report_stalls(const struct request *request, struct trace_decoder *decoder)
{
    sk_error error;
    enum output_kind kind = OUTPUT_FOLDED;
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if ((request->selection.shards && !(shards = cpus_parse_list(request->selection.shards, &error))))
        return trouble("%s", error.message);
    if (request->output &&
        (output_kind_of(request->output, &kind, NULL) < 0 || kind == OUTPUT_RECORDING || kind == OUTPUT_JSON))
        return trouble("the name %s does not say what to write; end it in .html, .folded or .pprof, or use --json",
                       request->output);
    scoped(stall_log_free) struct stall_log log = { .shards = shards };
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
    return request->output && stalls_save(&log, decoder, request->output, &error) < 0 ? trouble("%s", error.message)
                                                                                      : EXIT_DONE;
}

struct decoding {
    const struct request *request;
    struct trace_decoder *decoder;
    struct stacks stacks;
    json_t *frames; /* NULL for text */
    size_t count;
};

/* Decodes each word of the text that is an address. */
static int decode_words(void *context, char *text, size_t length, sk_error *error)
{
    struct decoding *decoding = context;
    struct stacks *stacks = &decoding->stacks;
    for (char *rest = length ? text : NULL; rest;) {
        struct logged_frame frame;
        if (!logged_frame_parse(strsep(&rest, " \t\r\n"), &frame))
            continue;
        const bool kernel = !*frame.module && frame.address >> 63;
        const uint32_t location = stacks_add_location(
            stacks, stacks_add_module(stacks, kernel ? "[kernel]" : frame.module, "", kernel), frame.address);
        if (location != NO_INDEX && trace_decoder_name(decoding->decoder, stacks, location, false))
            show_location(&decoding->request->style, stacks, location, decoding->frames);
        decoding->count++;
    }
    return stacks_check_size(stacks, json_array_size(decoding->frames) * FRAME_JSON_BYTES, error);
}

/* As it comes, for someone who is pasting. */
static int read_standard_input(struct lines *lines, sk_error *error)
{
    char block[65536];
    sk_error cause;
    int result = 0;
    for (ssize_t length; result == 0 && (length = read(STDIN_FILENO, block, sizeof block)) > 0;)
        result = lines_feed(lines, block, (size_t)length, &cause);
    result = result < 0 ? -1 : lines_finish(lines, &cause);
    lines_free(lines);
    return result < 0 ? fail(error, cause.status, "standard input: %s", cause.message) : 0;
}

static int decode_addresses(const struct request *request, struct trace_decoder *decoder)
{
    if (!decoder->elf && !request->kallsyms)
        return trouble("addresses mean nothing without their program; add -e BINARY, -n NAME or -p PID");
    scoped_json json_t *frames = request->selection.json ? json_array() : NULL;
    struct decoding decoding = { .request = request, .decoder = decoder, .frames = frames };
    struct lines lines = { .limit_bytes = ADDRESS_LINE_LIMIT_BYTES, .handle = decode_words, .context = &decoding };
    sk_error error;
    int result = request->operand_count ? 0 : read_standard_input(&lines, &error);
    for (int i = 0; result == 0 && i < request->operand_count; i++)
        result = decode_words(&decoding, request->operands[i], strlen(request->operands[i]), &error);
    stacks_free(&decoding.stacks);
    if (result < 0 || !decoding.count)
        return trouble("%s", result < 0 ? error.message : "there is no address in that; write them as 0x2b71c4");
    return frames ? print_json(json_pack("{si sO}", "schema", JSON_SCHEMA, "frames", frames)) : EXIT_DONE;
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
    scoped(trace_decoder_close) struct trace_decoder decoder;
    const int status =
        trace_decoder_open(&decoder, binary, request->style.program, request->kallsyms, &request->debug, &error) < 0
            ? trouble("%s", error.message)
        : request->decode ? decode_addresses(request, &decoder)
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
        { 'o', "output", "FILE", OPTION_TEXT, &request.output,
          "also save a flame graph as .html, or .folded or .pprof" },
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
