/* The text of `perf script`: a heading for each sample, and its frames from the leaf up. */
#include "import/readers.h"

#include "base/lines.h"
#include "base/number.h"
#include "symbol/elf_file.h"

#include <ctype.h>
#include <inttypes.h>

#define HEX DIGITS "abcdef"
/* What "-F +misc" prints. */
#define MISC_LETTERS "KUHGgMESp"
#define DATE_LENGTH 10

/* "COMMAND [PID/]TID [CPU] TIME: PERIOD EVENT: FRAME". Only the command is always there. */
struct heading {
    size_t command_length;
    const char *ids; /* or NULL */
    const char *event;
    size_t event_length;
    const char *rest;
    bool has_time;
};

struct reader {
    struct importer *importer;
    struct text thread, event; /* the latter is the first sample's */
    bool is_open, is_wanted;
    bool has_own_frame;  /* in its heading, which a call chain replaces */
    bool follows_kernel; /* the next frame was interrupted, and so is at no call */
    bool has_time;
    uint64_t of_other_events, stray_lines;
    struct map tid_by_name;
    struct text shared_name; /* of several threads */
    union stack_buffer buffer;
};

static bool consists_of(const char *word, size_t length, const char *letters)
{
    return length && strspn(word, letters) >= length;
}

static bool is_time(const char *word, size_t length)
{
    return length > 2 && word[length - 1] == ':' && memchr(word, '.', length) &&
           consists_of(word, length - 1, DIGITS ".");
}

static bool is_date(const char *word, size_t length)
{
    return length == DATE_LENGTH && word[4] == '-' && consists_of(word, length, DIGITS "-");
}

/* A command may have blanks and digits, so its end is found from the time backwards. */
static struct heading read_heading(const char *line)
{
    struct heading heading = { .rest = "" };
    struct heading before_number = { 0 };
    size_t before_ids = 0;
    bool is_past_ids = false;
    for (const char *word = line; *(word += strspn(word, " \t")) && !heading.event;) {
        const size_t length = strcspn(word, " \t");
        if (word > line && !heading.has_time && is_time(word, length)) {
            heading.has_time = is_past_ids = true;
        } else if (word > line && word[length - 1] == ':' && isalpha((unsigned char)*word) &&
                   (heading.ids || is_past_ids)) {
            heading.event = word;
            heading.event_length = length - 1;
            /* Of two numbers before the event, the second is the period. */
            if (!is_past_ids && before_number.ids) {
                heading.command_length = before_number.command_length;
                heading.ids = before_number.ids;
            }
        } else if (heading.has_time && !consists_of(word, length, DIGITS)) {
            break;
        } else if ((word > line && *word == '[' && consists_of(word + 1, length - 1, DIGITS "-]")) ||
                   (heading.ids && (consists_of(word, length, MISC_LETTERS) || is_date(word, length)))) {
            is_past_ids = true;
        } else if (!is_past_ids && word > line && consists_of(word, length, DIGITS "-/")) {
            before_number = heading;
            heading.command_length = heading.ids ? before_ids : heading.command_length;
            heading.ids = word;
            before_ids = (size_t)(word - line) + length;
        } else if (!is_past_ids) {
            heading.command_length = (size_t)(word - line) + length;
            heading.ids = NULL;
        }
        heading.rest = word += length;
    }
    return heading;
}

bool is_perf_script_frame(const char *line)
{
    const char *address = line + strspn(line, " \t");
    const size_t digits = strspn(address, HEX);
    return address > line && digits && digits <= 16 && strchr(" \r\n", address[digits]) &&
           (*line == '\t' || !read_heading(address).has_time);
}

bool is_perf_script_heading(const char *line, bool next_is_frame)
{
    const struct heading heading = read_heading(line);
    return heading.command_length && ((heading.has_time && heading.ids && (heading.event || next_is_frame)) ||
                                      (next_is_frame && !strstr(line, "0x") && (heading.ids || heading.has_time)));
}

/* "ADDRESS SYMBOL+0xOFFSET (MODULE)". In a call chain the address counts from the start of the module's file. */
static int add_frame(struct reader *reader, char *text, bool in_chain, sk_error *error)
{
    struct importer *importer = reader->importer;
    struct stack *stack = &reader->buffer.stack;
    const char *cursor = text;
    uint64_t address;
    if (!scan_hex(&cursor, &address))
        return fail(error, SK_BAD_INPUT, "the frame has no address; run perf script without -F, or add ip to it");
    char *name = trim(text + (cursor - text));
    char *module = NULL;
    for (char *next = name; ends_with(name, ")") && (next = strchr(next, '(')); next++)
        module =
            (next == name || next[-1] == ' ') && (strchr("/[", next[1]) || equal(next, "(inlined)")) ? next : module;
    if (module) {
        module[strlen(module) - 1] = '\0';
        *module++ = '\0';
    }
    const char *path = module && !equal(module, "inlined") ? module : "";
    char *offset = strrchr(name = trim(name), '+');
    if (offset && after_prefix(offset, "+0x"))
        *offset = '\0';
    const bool in_kernel = address >= KERNEL_START || after_prefix(path, "[kernel") || ends_with(path, ".ko");
    const bool is_bare = (!*name || equal(name, "[unknown]")) && !in_kernel && !equal(path, "[unknown]");
    stack->truncated |= stack->depth == STACK_DEPTH_LIMIT;
    if (stack->truncated)
        return 0;
    const bool is_caller = stack->depth && !reader->follows_kernel;
    if (is_bare && in_chain && import_has_program(importer, path))
        elf_file_address_of(importer->program->binary->elf, address, 1, &address);
    scoped_text struct text whole_module = { 0 };
    if (is_bare && *path)
        text_add(&whole_module, *path == '[' ? "%s" : "[%s]", base_name(path));
    stack->locations[stack->depth++] =
        is_bare && (!*path || import_has_program(importer, path))
            ? import_address(importer, address, path, is_caller)
            : import_name(importer, whole_module.data ? whole_module.data : name, path, in_kernel, is_caller);
    reader->follows_kernel = in_kernel;
    return 0;
}

static int end_sample(struct reader *reader, sk_error *error)
{
    const bool was_title = reader->is_open && reader->is_wanted && !reader->has_time && !reader->buffer.stack.depth;
    const bool is_due = reader->is_open && reader->is_wanted && !was_title;
    if (was_title && !reader->importer->samples)
        text_cut(&reader->event, 0);
    reader->is_open = false;
    return is_due ? import_samples(reader->importer, text_string(&reader->thread), &reader->buffer.stack, 1, error) : 0;
}

static void name_thread(struct reader *reader, const char *line, const struct heading *heading)
{
    const size_t ids_length = heading->ids ? strcspn(heading->ids, " \t") : 0;
    const bool has_pid = ids_length && memchr(heading->ids, '/', ids_length);
    text_cut(&reader->thread, 0);
    text_add(&reader->thread, "%.*s%s%.*s", (int)heading->command_length, line, has_pid ? "-" : "",
             has_pid ? (int)ids_length : 0, has_pid ? heading->ids : "");
    if (has_pid || !heading->ids)
        return;
    const uint64_t key = hash_bytes(line, heading->command_length);
    const uint32_t tid = (uint32_t)strtoul(heading->ids, NULL, 10) & INT32_MAX;
    if (map_get(&reader->tid_by_name, key) == NO_INDEX)
        map_put(&reader->tid_by_name, key, tid);
    else if (map_get(&reader->tid_by_name, key) != tid && !reader->shared_name.length &&
             isdigit((unsigned char)line[heading->command_length - 1]))
        text_add(&reader->shared_name, "%s", text_string(&reader->thread));
}

static int begin_sample(struct reader *reader, char *line, sk_error *error)
{
    const struct heading heading = read_heading(line);
    if (!heading.command_length || (!heading.has_time && !heading.ids)) {
        /* A title may come first, and source lines or registers among the frames. */
        reader->stray_lines += reader->importer->samples && !reader->is_open;
        return 0;
    }
    if (end_sample(reader, error) < 0)
        return -1;
    /* Such as mmap and comm. */
    if (strstr(heading.rest, "PERF_RECORD_") || (heading.event && after_prefix(heading.event, "PERF_RECORD_")))
        return 0;
    if (heading.event && !reader->event.length)
        text_add_bytes(&reader->event, heading.event, heading.event_length);
    scoped_text struct text event = { 0 };
    text_add_bytes(&event, heading.event ? heading.event : "", heading.event_length);
    /* A machine with two kinds of core has cycles of each. */
    reader->is_wanted = equal(text_string(&event), text_string(&reader->event)) ||
                        (strstr(text_string(&event), "cycles") && strstr(text_string(&reader->event), "cycles"));
    reader->of_other_events += !reader->is_wanted;
    reader->is_open = true;
    reader->has_time = heading.has_time;
    reader->follows_kernel = false;
    reader->buffer.stack.depth = reader->buffer.stack.truncated = 0;
    name_thread(reader, line, &heading);
    char *rest = line + (*heading.rest ? (size_t)(heading.rest - line) : strlen(line));
    reader->has_own_frame = is_perf_script_frame(rest);
    return reader->has_own_frame ? add_frame(reader, rest, false, error) : 0;
}

static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct reader *reader = context;
    if (strlen(line) != length)
        return fail(error, SK_BAD_INPUT, "this is not text; copy the file again");
    if (strstr(line, "\r\t") || strstr(line, "\r "))
        return fail(error, SK_BAD_INPUT, "the lines end in a carriage return alone; convert them with mac2unix");
    if (*line == '#' || !line[strspn(line, " \t")])
        return *line == '#' ? 0 : end_sample(reader, error);
    if (!is_perf_script_frame(line))
        return begin_sample(reader, trim(line), error);
    if (!reader->is_open)
        return reader->importer->samples
                   ? fail(error, SK_BAD_INPUT, "the frame belongs to no sample; remove the empty lines within samples")
                   : 0;
    reader->buffer.stack.depth = reader->has_own_frame ? 0 : reader->buffer.stack.depth;
    reader->has_own_frame = false;
    return reader->is_wanted ? add_frame(reader, line, true, error) : 0;
}

int perf_script_read(struct importer *importer, struct input *input, sk_error *error)
{
    struct reader reader = { .importer = importer };
    const struct lines lines = { .limit_bytes = IMPORT_LINE_LIMIT_BYTES,
                                 .total_limit_bytes = IMPORT_TEXT_LIMIT_BYTES,
                                 .room_bytes = importer->trace->stacks.room_bytes,
                                 .handle = on_line,
                                 .context = &reader };
    const int result = lines_read(&lines, input, error) < 0 ? -1 : end_sample(&reader, error);
    if (reader.event.length)
        import_event(importer, reader.event.data);
    if (reader.of_other_events)
        trace_remark(importer->trace, "only the samples of %s are read, and not the %" PRIu64 " of other events",
                     text_string(&reader.event), reader.of_other_events);
    if (reader.stray_lines)
        trace_remark(importer->trace,
                     "passed over: %" PRIu64
                     " line%s between or after the samples, such as a prompt or a warning of perf's",
                     reader.stray_lines, plural(reader.stray_lines));
    if (reader.shared_name.length)
        trace_remark(importer->trace,
                     "several threads are named %s, and are summed; to keep processes apart, use 'perf script -F +pid'",
                     reader.shared_name.data);
    text_free(&reader.thread);
    text_free(&reader.event);
    text_free(&reader.shared_name);
    map_free(&reader.tid_by_name);
    return result;
}
