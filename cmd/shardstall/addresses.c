#include "shardstall/addresses.h"

#include "base/lines.h"
#include "common/command.h"
#include "output/json.h"

#define ADDRESS_LINE_LIMIT_BYTES ((size_t)1 << 20)
#define FRAME_JSON_BYTES 1024

struct decoding {
    const struct style *style;
    struct backtrace_decoder *decoder;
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
        if (location != NO_INDEX && backtrace_decoder_name(decoding->decoder, stacks, location, false))
            show_location(decoding->style, stacks, location, decoding->frames);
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

int decode_addresses(struct backtrace_decoder *decoder, const struct style *style, bool json, char **operands,
                     int operand_count)
{
    if (!decoder->binary && !decoder->kernel.symbols.count)
        return trouble("addresses mean nothing without their program; add -e BINARY, -n NAME or -p PID");
    scoped_json json_t *frames = json ? json_array() : NULL;
    struct decoding decoding = { .style = style, .decoder = decoder, .frames = frames };
    decoding.stacks.room_bytes = budget_room_for_input(decoder->budget);
    struct lines lines = { .limit_bytes = ADDRESS_LINE_LIMIT_BYTES, .handle = decode_words, .context = &decoding };
    sk_error error;
    int result = operand_count ? 0 : read_standard_input(&lines, &error);
    for (int i = 0; result == 0 && i < operand_count; i++)
        result = decode_words(&decoding, operands[i], strlen(operands[i]), &error);
    stacks_free(&decoding.stacks);
    if (result < 0 || !decoding.count)
        return trouble("%s", result < 0 ? error.message : "there is no address in that; write them as 0x2b71c4");
    return frames ? print_json(json_pack("{si sO}", "schema", JSON_SCHEMA, "frames", frames)) : EXIT_DONE;
}
