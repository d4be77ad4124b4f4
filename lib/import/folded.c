/* Folded stacks: a line "thread;caller;callee COUNT" for each. */
#include "import/readers.h"

#include "base/lines.h"
#include "base/number.h"

/* Tools that do not mark kernel frames still show where the kernel was entered. */
static bool enters_kernel(const char *name)
{
    return after_prefix(name, "entry_SYSCALL") || after_prefix(name, "asm_sysvec_") || after_prefix(name, "asm_exc_") ||
           equal(name, "asm_common_interrupt") || after_prefix(name, "el0t_64_");
}

/* Some tools end each frame in a number in brackets, or in the offset within its function. */
static void cut_decoration(char *frame)
{
    char *bracket = strrchr(frame, '[');
    if (bracket && bracket > frame && bracket[1] != ']' && equal(bracket + 1 + strspn(bracket + 1, DIGITS), "]"))
        *bracket = '\0';
    char *offset = strstr(frame, "+0x");
    if (offset && strstr(frame, "::") && !offset[3 + strspn(offset + 3, DIGITS "abcdef")])
        *offset = '\0';
}

static uint32_t add_frame(struct importer *importer, char *frame, bool is_caller, bool *in_kernel)
{
    const size_t length = strlen(frame);
    const bool annotated =
        length >= 4 && frame[length - 4] == '_' && frame[length - 3] == '[' && frame[length - 1] == ']';
    *in_kernel = *in_kernel || (annotated && frame[length - 2] == 'k') || enters_kernel(frame);
    if (annotated)
        frame[length - 4] = '\0';
    cut_decoration(frame);
    return import_name(importer, frame, "", *in_kernel, is_caller);
}

int import_folded(struct importer *importer, char *frames, uint64_t count, sk_error *error)
{
    char *thread = strsep(&frames, ";");
    size_t depth = frames != NULL;
    for (const char *next = frames; next && (next = strchr(next, ';')); next++)
        depth++;
    union stack_buffer buffer;
    buffer.stack.truncated = depth > STACK_DEPTH_LIMIT;
    buffer.stack.depth = buffer.stack.truncated ? STACK_DEPTH_LIMIT : (uint32_t)depth;
    bool in_kernel = false;
    for (char *frame; count && depth && (frame = strsep(&frames, ";"));)
        if (--depth < STACK_DEPTH_LIMIT)
            buffer.stack.locations[depth] = add_frame(importer, frame, depth > 0, &in_kernel);
    cut_decoration(thread);
    return import_samples(importer, thread, &buffer.stack, count, error);
}

static int on_line(void *importer, char *line, size_t length, sk_error *error)
{
    if (memchr(line, '\r', length) && strlen(line) == length)
        return fail(error, SK_BAD_INPUT, "lines end in CR alone; convert them with tr '\\r' '\\n'");
    if (strlen(line) != length)
        return fail(error, SK_BAD_INPUT,
                    "this is not text; give folded stacks, a line 'thread;caller;callee COUNT' each");
    line = trim(line);
    if (!*line || *line == '#')
        return 0;
    char *count = line + strlen(line);
    while (count > line && count[-1] != ' ' && count[-1] != '\t')
        count--;
    uint64_t samples;
    if (count == line || !parse_decimal(count, &samples))
        return fail(error, SK_BAD_INPUT,
                    "the line does not end in a count of samples; write 'thread;caller;callee COUNT'");
    count[-1] = '\0';
    char *frames = trim(line);
    const char *last_word = frames + strlen(frames);
    while (last_word > frames && strchr(DIGITS, last_word[-1]))
        last_word--;
    if (*last_word && last_word > frames && strchr(" \t", last_word[-1]) && strchr(frames, ';'))
        return fail(error, SK_BAD_INPUT,
                    "the line ends in two numbers, as in a difference of two profiles; give each profile by itself");
    return import_folded(importer, frames, samples, error);
}

int folded_read(struct importer *importer, struct input *input, sk_error *error)
{
    const struct lines lines = { .limit_bytes = IMPORT_LINE_LIMIT_BYTES,
                                 .total_limit_bytes = IMPORT_TEXT_LIMIT_BYTES,
                                 .room_bytes = importer->trace->stacks.room_bytes,
                                 .handle = on_line,
                                 .context = importer };
    return lines_read(&lines, input, error);
}
