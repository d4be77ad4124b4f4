#include "shardstall/addresses.h"

#include "base/lines.h"
#include "log/kernel_names.h"
#include "log/remarks.h"
#include "output/json.h"

#include <poll.h>

#define FRAME_JSON_BYTES 1024
/* A trace's build ID comes after it, so what is pasted is decoded once it has all come. */
#define PASTE_PAUSE_MS 300

struct waiting_address {
    uint32_t location;
    const char *build_id; /* or NULL */
    bool inherits_build;
    bool starts_trace;       /* it follows "Backtrace:", so it and those after it are no mere list */
    struct program *program; /* these two are chosen last, and may be NULL */
    const struct symbol_index *kernel_names;
};

struct decoding {
    const struct style *style;
    struct backtrace_decoder *decoder;
    struct stacks stacks;
    ARRAY(struct waiting_address) waiting;
    size_t claimed;       /* how many of those are known not to belong to the next build ID */
    const char *build_id; /* the last that was given */
    string_array build_ids;
    bool expects_id, is_banner, expects_trace;
    json_t *frames; /* NULL for text */
    size_t count;
    bool has_other_build, has_other_boot;
};

static bool take_build_id(struct decoding *decoding, char *word)
{
    const char *id = pool_string(&decoding->stacks.strings, build_id_parse(word));
    for (; decoding->claimed < decoding->waiting.count; decoding->claimed++)
        if (*id && !decoding->is_banner) {
            decoding->waiting.items[decoding->claimed].build_id = id;
            decoding->waiting.items[decoding->claimed].inherits_build = false;
        }
    decoding->build_id = *id ? id : decoding->build_id;
    return !*id || strings_add_once(&decoding->build_ids, id);
}

static bool take_word(struct decoding *decoding, char *word)
{
    struct stacks *stacks = &decoding->stacks;
    struct logged_frame frame;
    const bool is_id = decoding->expects_id;
    decoding->is_banner = is_id ? decoding->is_banner : equal(word, "build-id");
    decoding->expects_id = !is_id && (decoding->is_banner || equal(word, "(BuildId:"));
    if (is_id)
        return take_build_id(decoding, word);
    if (equal(word, "Backtrace:")) {
        decoding->expects_trace = true;
        decoding->claimed = decoding->waiting.count;
    }
    if (!logged_frame_parse(word, &frame))
        return true;
    const bool starts_trace = decoding->expects_trace;
    decoding->expects_trace = false;
    const bool kernel = !*frame.module && frame.address >> 63;
    const uint32_t location = stacks_add_location(
        stacks, stacks_add_module(stacks, kernel ? "[kernel]" : frame.module, "", kernel), frame.address);
    return location != NO_INDEX &&
           array_add(&decoding->waiting, (struct waiting_address){ .location = location,
                                                                   .build_id = decoding->build_id,
                                                                   .inherits_build = true,
                                                                   .starts_trace = starts_trace });
}

/* Takes each word of the text that is an address or a build ID. */
static int take_words(void *context, char *text, size_t length, sk_error *error)
{
    struct decoding *decoding = context;
    if (!length)
        return 0;
    text_make_plain(text, length);
    text_restore_line_ends(text);
    for (char *word; (word = strsep(&text, " \t\r\n\""));)
        if (*word && !take_word(decoding, word))
            return fail_memory(error);
    const size_t frames = decoding->frames ? decoding->count + decoding->waiting.count : 0;
    return stacks_check_size(
        &decoding->stacks, frames * FRAME_JSON_BYTES + decoding->waiting.count * sizeof(struct waiting_address), error);
}

static bool is_kernels(const struct stacks *stacks, uint32_t location)
{
    return stacks->modules.items[stacks->locations.items[location].module].kernel;
}

/* Addresses that belong together, from `first` on: those of a trace, or the kernel's. Returns the end. */
static size_t choose_for_run(struct decoding *decoding, size_t first)
{
    struct backtrace_decoder *decoder = decoding->decoder;
    const struct stacks *stacks = &decoding->stacks;
    struct waiting_address *items = decoding->waiting.items;
    const bool kernel = is_kernels(stacks, items[first].location);
    union stack_buffer buffer = { 0 };
    size_t end = first;
    for (; end < decoding->waiting.count && is_kernels(stacks, items[end].location) == kernel &&
           (end == first || (!items[end].starts_trace && items[end].build_id == items[first].build_id));
         end++)
        /* perf's marks of a context are in the last page. */
        if (buffer.stack.depth < TRACE_LIMIT && ~stacks->locations.items[items[end].location].offset >= 4096)
            buffer.stack.locations[buffer.stack.depth++] = items[end].location;
    const struct trace_set trace = { .build_id = items[first].build_id ? items[first].build_id : "",
                                     .inherits_build = items[first].inherits_build,
                                     .from_signal = true };
    struct program *program = kernel ? NULL
                              : items[first].starts_trace
                                  ? backtrace_decoder_choose(decoder, stacks, &buffer.stack, &trace)
                              : *trace.build_id             ? backtrace_decoder_program(decoder, trace.build_id)
                              : decoder->program_count == 1 ? decoder->programs
                                                            : NULL;
    const bool is_of_boot = kernel && kernel_names_fit(&decoder->kernel, stacks, &buffer.stack);
    decoding->has_other_build |= !kernel && !program && decoder->program_count;
    decoding->has_other_boot |= kernel && !is_of_boot && decoder->kernel.symbols.count;
    for (size_t i = first; i < end; i++) {
        items[i].program = program;
        items[i].kernel_names = is_of_boot ? &decoder->kernel : NULL;
    }
    return end;
}

static int show_waiting(struct decoding *decoding, sk_error *error)
{
    struct stacks *stacks = &decoding->stacks;
    for (size_t first = 0; first < decoding->waiting.count;)
        first = choose_for_run(decoding, first);
    if (backtrace_decoder_check(decoding->decoder, error) < 0)
        return -1;
    array_each (address, &decoding->waiting) {
        const uint32_t location = is_kernels(stacks, address->location)
                                      ? backtrace_name_kernel_location(address->kernel_names, stacks, address->location)
                                      : backtrace_name_location(address->program, stacks, address->location, false);
        if (location == NO_INDEX)
            return fail_memory(error);
        show_location(decoding->style, stacks, location, decoding->frames);
    }
    decoding->count += decoding->waiting.count;
    decoding->waiting.count = decoding->claimed = 0;
    fflush(stdout);
    return 0;
}

static int read_standard_input(struct decoding *decoding, sk_error *error)
{
    scoped(lines_free) struct lines lines = { .limit_bytes = LOG_LINE_LIMIT_BYTES,
                                              .handle = take_words,
                                              .context = decoding };
    char block[65536];
    sk_error cause;
    int result = 0;
    for (ssize_t length; result == 0 && (length = read(STDIN_FILENO, block, sizeof block)) > 0;) {
        result = lines_feed(&lines, block, (size_t)length, &cause);
        if (result == 0 && isatty(STDIN_FILENO) &&
            !poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, PASTE_PAUSE_MS) &&
            show_waiting(decoding, error) < 0)
            return -1;
    }
    result = result < 0 ? -1 : lines_finish(&lines, &cause);
    return result < 0 ? fail(error, cause.status, "standard input: %s", cause.message) : 0;
}

int decode_addresses(struct backtrace_decoder *decoder, const struct style *style, bool json, char **operands,
                     int operand_count)
{
    if (!decoder->program_count && !decoder->kernel.symbols.count)
        return trouble("addresses mean nothing without their program; add -e BINARY, -n NAME or -p PID");
    scoped_json json_t *frames = json ? json_array() : NULL;
    struct decoding decoding = { .style = style, .decoder = decoder, .frames = frames };
    decoding.stacks.room_bytes = budget_room_for_input(command_budget());
    decoder->build_ids = &decoding.build_ids;
    sk_error error;
    int result = operand_count ? 0 : read_standard_input(&decoding, &error);
    for (int i = 0; result == 0 && i < operand_count; i++)
        result = take_words(&decoding, operands[i], strlen(operands[i]), &error);
    result = result < 0 ? -1 : show_waiting(&decoding, &error);
    decoder->build_ids = NULL;
    stacks_free(&decoding.stacks);
    array_free(&decoding.waiting);
    array_free(&decoding.build_ids);
    if (result < 0 || !decoding.count)
        return trouble("%s", result < 0 ? error.message : "there is no address in that; write them as 0x2b71c4");
    if (decoding.has_other_build)
        remark("some addresses are from another build ID, or cannot be told to be of one binary, and are left unnamed; "
               "give -e their build");
    if (decoding.has_other_boot)
        remark(OTHER_BOOT_REMARK);
    return frames ? print_json(json_pack("{si sO}", "schema", JSON_SCHEMA, "frames", frames)) : EXIT_DONE;
}
