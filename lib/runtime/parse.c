/* A runtime description's INI file. */
#include "runtime/keys.h"

#include "base/lines.h"

#include <ini.h>

/* inih cuts a heading silently, too. */
#define HEADING_LIMIT_BYTES 49
#define FILE_LIMIT_BYTES ((size_t)1 << 20)

/* People quote values and add # comments out of habit, and either would make a pattern that never matches. */
static const char *bare_value(struct pool *strings, const char *value)
{
    char copy[LINE_LIMIT_BYTES + 1];
    snprintf(copy, sizeof copy, "%s", value);
    for (char *hash = copy; (hash = strchr(hash, '#')); hash++)
        if (hash == copy || hash[-1] == ' ' || hash[-1] == '\t') {
            *hash = '\0';
            break;
        }
    const char *bare = trim(copy);
    const size_t length = strlen(bare);
    const bool quoted = length >= 2 && strchr("\"'", *bare) && bare[length - 1] == *bare;
    return quoted ? pool_substring(strings, bare + 1, length - 2) : pool_string(strings, bare);
}

static int refuse_value(const char *name, const char *value, const char *fault, sk_error *error)
{
    for (const char *next = value; *next; next++)
        if (*next & 0x80)
            fault = "has a character outside ASCII, such as a non-breaking space; type the line again";
    return fail(error, SK_BAD_INPUT, "'%s' %s", name, fault);
}

static const char no_value[] = "has no value; give one or remove the line";

static int set_named_entry(struct parser *parser, struct section *heading, const char *name, const char *value,
                           sk_error *error)
{
    struct runtime *runtime = parser->runtime;
    const char *bare = bare_value(&runtime->strings, value);
    heading->origin = parser_origin(parser);
    heading->may_inherit = runtime->extends;
    struct section *section = runtime_open_section(runtime, heading);
    if (!section)
        return fail(error, SK_BAD_INPUT, "there are over %d named sections; remove some", SECTION_LIMIT);
    const char *fault = *bare ? section_add(section, name, bare, &runtime->strings) : no_value;
    return fault ? refuse_value(name, bare, fault, error) : 0;
}

static int set_entry(struct parser *parser, const char *section, const char *name, const char *value, sk_error *error)
{
    struct section heading;
    const char *heading_fault;
    if (section_read_heading(section, &parser->runtime->strings, &heading, &heading_fault))
        return heading_fault ? fail(error, SK_BAD_INPUT, "[%s] %s", section, heading_fault)
                             : set_named_entry(parser, &heading, name, value, error);
    const struct key *key = key_find(section, name);
    if (!key)
        return key_refuse(section, name, error);
    const char *bare = bare_value(&parser->runtime->strings, value);
    const char *fault = *bare ? key_set(parser, key, bare) : no_value;
    return fault ? refuse_value(name, bare, fault, error) : 0;
}

static int on_entry(void *context, const char *section, const char *name, const char *value)
{
    struct parser *parser = context;
    if (!parser->fault_line && set_entry(parser, section, name, value, &parser->fault) < 0)
        parser->fault_line = parser->line_number;
    return 1;
}

static int keep_line(void *context, char *line, size_t length, sk_error *error)
{
    struct parser *parser = context;
    if (strlen(line) != length || strchr(line, '\r'))
        return fail(error, SK_BAD_INPUT, "this is not plain text with LF or CRLF line ends; save it as UTF-8");
    const char *content = trim(line);
    if (*content == '#' || *content == ';')
        content = "";
    if (strlen(content) > LINE_LIMIT_BYTES)
        return fail(error, SK_BAD_INPUT, "the line is over %d bytes; shorten the pattern with *", LINE_LIMIT_BYTES);
    if (*content == '[' && strcspn(content, "]") > HEADING_LIMIT_BYTES + 1)
        return fail(error, SK_BAD_INPUT, "the section's name is over %d bytes; shorten it", HEADING_LIMIT_BYTES);
    if (after_prefix(content, "[finding") && pool_find(&parser->runtime->strings, content, strlen(content)) != NO_INDEX)
        return fail(error, SK_BAD_INPUT, "this heading is there twice; give each its cause, as in [finding ID CAUSE]");
    return array_add(&parser->lines, pool_string(&parser->runtime->strings, content)) ? 0 : fail_memory(error);
}

static char *next_line(char *buffer, int size, void *context)
{
    struct parser *parser = context;
    if (parser->line_number == parser->lines.count)
        return NULL;
    snprintf(buffer, (size_t)size, "%s", parser->lines.items[parser->line_number++]);
    return buffer;
}

static int parse(struct parser *parser, FILE *file, const char *file_name, sk_error *error)
{
    struct lines lines = {
        .limit_bytes = 65536, .total_limit_bytes = FILE_LIMIT_BYTES, .handle = keep_line, .context = parser
    };
    if (lines_read_file(&lines, file, file_name, error) < 0)
        return -1;
    const int bad_line = ini_parse_stream(next_line, parser, on_entry, parser);
    if (bad_line < 0 || parser->runtime->strings.exhausted)
        return fail_memory(error);
    if (bad_line && (!parser->fault_line || (size_t)bad_line < parser->fault_line))
        return fail(error, SK_BAD_INPUT, "%s:%d: write '[section]' or 'key = value' here, or start a comment with #",
                    file_name, bad_line);
    if (parser->fault_line)
        return fail(error, SK_BAD_INPUT, "%s:%zu: %s", file_name, parser->fault_line, parser->fault.message);
    if (parser->ticks_line && !parser->has_total)
        return fail(error, SK_BAD_INPUT, "%s:%zu: 'busy' in ticks needs a 'total' to compare with; add one", file_name,
                    parser->ticks_line);
    if (!parser->has_format || !parser->runtime->name)
        return fail(error, SK_BAD_INPUT, "%s: add '%s' under [runtime]", file_name,
                    parser->has_format ? "name = NAME" : "format = " FORMAT_VERSION);
    array_each (section, &parser->runtime->sections)
        if (!section->may_inherit && section_lacks(section))
            return fail(error, SK_BAD_INPUT, "%s: [%s %s] has no '%s'; add one", section->origin,
                        section_kind_names[section->kind], section->name, section_lacks(section));
    return runtime_select_series(parser->runtime, error);
}

struct runtime *runtime_parse(FILE *file, const char *file_name, sk_error *error)
{
    scoped(runtime_free_scoped) struct runtime *runtime = runtime_new(NULL, error);
    if (!runtime)
        return NULL;
    struct parser parser = { .runtime = runtime, .file_name = file_name };
    const int result = parse(&parser, file, file_name, error);
    array_free(&parser.lines);
    return result < 0 ? NULL : take(runtime);
}
