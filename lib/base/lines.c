#include "base/lines.h"

#include <inttypes.h>
#include <sys/stat.h>

static int hand_on(struct lines *lines, sk_error *error)
{
    struct text *line = &lines->pending;
    if (line->length && line->data[line->length - 1] == '\r')
        text_cut(line, line->length - 1);
    const size_t skip = lines->number == 1 ? bom_bytes(line->data) : 0;
    if (lines->handle(lines->context, line->data + skip, line->length - skip, error) < 0)
        return -1;
    line->length = 0;
    lines->number++;
    return 0;
}

static int check_total(const struct lines *lines, uint64_t bytes, sk_error *error)
{
    const uint64_t limit = lines->total_limit_bytes;
    const unsigned shift = limit >> 30 ? 30 : limit >> 20 ? 20 : 10;
    return !limit || bytes <= limit
               ? 0
               : fail(error, SK_BAD_INPUT,
                      "the input is larger than the limit of %" PRIu64 " %ciB, so it may be the wrong one",
                      limit >> shift, " KMG"[shift / 10]);
}

int lines_feed(struct lines *lines, const char *bytes, size_t length, sk_error *error)
{
    if (!lines->number)
        lines->number = 1;
    if (check_total(lines, lines->total_bytes += length, error) < 0)
        return -1;
    while (length) {
        const char *end = memchr(bytes, '\n', length);
        const size_t piece = end ? (size_t)(end - bytes) : length;
        if (lines->pending.length + piece > lines->limit_bytes)
            return fail(error, SK_BAD_INPUT, "the line is longer than the limit of %zu bytes; is it the right input?",
                        lines->limit_bytes);
        if (lines->room_bytes && lines->pending.length + piece > lines->room_bytes / 4)
            return fail(error, SK_NO_MEMORY,
                        "the line does not fit our memory; give a larger --memory, or read it where more is free");
        text_add_bytes(&lines->pending, bytes, piece);
        if (lines->pending.exhausted)
            return fail_memory(error);
        if (!end)
            break;
        if (hand_on(lines, error) < 0)
            return -1;
        bytes += piece + 1;
        length -= piece + 1;
    }
    return 0;
}

int lines_finish(struct lines *lines, sk_error *error)
{
    return lines->pending.length ? hand_on(lines, error) : 0;
}

void lines_free(struct lines *lines)
{
    text_free(&lines->pending);
}

static int check_start(const struct lines *lines, const struct input *input, sk_error *error)
{
    struct stat status;
    if (input->length >= 2 && (memcmp(input->bytes, "\xff\xfe", 2) == 0 || memcmp(input->bytes, "\xfe\xff", 2) == 0))
        return fail(error, SK_BAD_INPUT, "this is UTF-16; convert it with iconv -f utf-16 -t utf-8");
    return !input->source.file || fstat(fileno(input->source.file), &status) < 0
               ? 0
               : check_total(lines, (uint64_t)status.st_size, error);
}

int lines_read(const struct lines *settings, struct input *input, sk_error *error)
{
    scoped(lines_free) struct lines lines = *settings;
    const char *name = input->source.name;
    sk_error cause;
    lines.number = 1;
    int result = check_start(&lines, input, &cause);
    while (result == 0 && input->length)
        if ((result = lines_feed(&lines, input->bytes, input->length, &cause)) == 0 && input_advance(input, error) < 0)
            return -1;
    if (result == 0 && input->is_cut)
        return fail(error, SK_BAD_INPUT, "%s is cut short; copy it again", name);
    if (result < 0 || lines_finish(&lines, &cause) < 0)
        return fail(error, cause.status, "%s:%" PRIu64 ": %s", name, lines.number, cause.message);
    return 0;
}

int lines_read_file(const struct lines *settings, FILE *file, const char *name, sk_error *error)
{
    scoped(input_close_scoped) struct input *input =
        input_open(&(struct input_source){ .name = name, .file = file }, error);
    return input ? lines_read(settings, input, error) : -1;
}
