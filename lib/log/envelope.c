#include "log/envelope.h"

#include "base/number.h"
#include "log/record.h"

/* Such as a shipper's JSON around a CRI line around the program's JSON. */
#define NESTING_LIMIT 4
/* Within one JSON text. */
#define LEVEL_LIMIT 10
#define PARTIAL_LINE_LIMIT 16
#define FORM_BYTES 8192

struct respelling {
    const char *from, *to;
};

/* No respelling is longer than what it replaces. */
static void respell(char *text, const char *first_letters, const struct respelling *table, size_t count)
{
    char *written = strpbrk(text, first_letters);
    for (const char *next = written; next && *next;) {
        size_t i = 0;
        while (i < count && !after_prefix(next, table[i].from))
            i++;
        const size_t length = i < count ? strlen(table[i].from) : 1 + strcspn(next + 1, first_letters);
        const size_t new_length = i < count ? strlen(table[i].to) : length;
        written = (char *)memmove(written, i < count ? table[i].to : next, new_length) + new_length;
        next += length;
    }
    if (written)
        *written = '\0';
}

static void strip_colours(char *text)
{
    char *written = strchr(text, '\033');
    for (const char *next = written; next && *next;) {
        if (*next == '\033' && next[1] == '[') {
            next += 2 + strspn(next + 2, "0123456789;?");
            next += *next != '\0';
        } else {
            *written++ = *next++;
        }
    }
    if (written)
        *written = '\0';
}

void text_make_plain(char *text, size_t length)
{
    static const struct respelling table[] = {
        { "\xc2\xa0", " " },    { "\xe2\x80\xaf", " " }, { "&nbsp;", " " },    { "&gt;", ">" },
        { "\xe2\x80\x8b", "" }, { "\xef\xbb\xbf", "" },  { "#033[", "\033[" }, { "^[[", "\033[" },
        { "\x1e", "" },         { "{noformat}", "" },    { "{code}", "" },
    };
    for (char *next = text; (next = memchr(next, '\0', length - (size_t)(next - text)));)
        *next = ' ';
    respell(text, "\xc2\xe2\xef&#^\x1e{", table, COUNT_OF(table));
    strip_colours(text);
}

void text_restore_line_ends(char *text)
{
    static const struct respelling table[] = {
        { "#012", "\n" }, { "#015", " " }, { "#011", " " },   { "\\n", "\n" },
        { "\\r", " " },   { "\\t", " " },  { "\\012", "\n" },
    };
    respell(text, "#\\", table, COUNT_OF(table));
}

static void open_text(struct envelope_reader *reader, char *text, struct log_metadata *metadata, unsigned depth);

static void release_partial_line(struct envelope_reader *reader, size_t index, unsigned depth)
{
    struct partial_line line = reader->partial_lines.items[index];
    array_remove(&reader->partial_lines, index, 1);
    line.metadata.is_framed = line.metadata.is_partial = false;
    reader->exhausted |= line.text.exhausted;
    if (line.text.length)
        open_text(reader, line.text.data, &line.metadata, depth);
    text_free(&line.text);
}

/* A line has the time of its first part. */
static void open_payload(struct envelope_reader *reader, char *payload, struct log_metadata *metadata, unsigned depth)
{
    size_t index = 0;
    while (index < reader->partial_lines.count &&
           (!equal(reader->partial_lines.items[index].metadata.origin, metadata->origin) ||
            !equal(reader->partial_lines.items[index].metadata.host, metadata->host) ||
            reader->partial_lines.items[index].metadata.is_stdout != metadata->is_stdout))
        index++;
    metadata->is_framed = false;
    if (index == reader->partial_lines.count && !metadata->is_partial) {
        open_text(reader, payload, metadata, depth);
        return;
    }
    if (index == reader->partial_lines.count &&
        !array_add(&reader->partial_lines, (struct partial_line){ .metadata = *metadata })) {
        reader->exhausted = true;
        return;
    }
    struct text *text = &reader->partial_lines.items[index].text;
    text_add_bytes(text, payload, strlen(payload));
    if (!metadata->is_partial || text->length > LOG_LINE_LIMIT_BYTES || index >= PARTIAL_LINE_LIMIT)
        release_partial_line(reader, index, depth);
}

static bool open_record(struct envelope_reader *reader, json_t *record, const struct log_metadata *outer,
                        unsigned depth, unsigned level);

/* A reply such as CloudWatch's or Loki's has lists of records, somewhere within. */
static bool open_lists(struct envelope_reader *reader, json_t *holder, const struct log_metadata *outer, unsigned depth,
                       unsigned level)
{
    const char *key;
    size_t index;
    json_t *item;
    bool has_message = false;
    if (level == LEVEL_LIMIT)
        return false;
    json_object_foreach (holder, key, item)
        has_message |= open_lists(reader, item, outer, depth, level + 1);
    json_array_foreach (holder, index, item)
        has_message |=
            (json_is_object(item) || json_is_array(item)) && open_record(reader, item, outer, depth, level + 1);
    return has_message;
}

static bool open_record(struct envelope_reader *reader, json_t *record, const struct log_metadata *outer,
                        unsigned depth, unsigned level)
{
    scoped_text struct text message = { 0 };
    struct log_metadata metadata = *outer;
    if (!record_read(record, reader->prefix.latest_ms, reader->ends_lines, &metadata, &message))
        return open_lists(reader, record, &metadata, depth, level);
    reader->exhausted |= message.exhausted;
    if (message.data)
        text_make_plain(message.data, message.length);
    open_payload(reader, message.data ? message.data : (char[1]){ "" }, &metadata, depth);
    return true;
}

static bool open_json(struct envelope_reader *reader, const char *text, const struct log_metadata *metadata,
                      unsigned depth)
{
    text += strspn(text, " \t");
    text += strlen("@cee:") * (after_prefix(text, "@cee:") != NULL);
    scoped_json json_t *record = *text == '{' || (*text == '[' && strchr(text, '{'))
                                     ? json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL)
                                     : NULL;
    return record && open_record(reader, record, metadata, depth, 0);
}

/* JSON that is cut short, or that we do not know, is read as text. */
static void open_text(struct envelope_reader *reader, char *text, struct log_metadata *metadata, unsigned depth)
{
    char *rest = prefix_strip(&reader->prefix, text, metadata);
    if (depth < NESTING_LIMIT && metadata->is_framed) {
        open_payload(reader, rest, metadata, depth + 1);
    } else if (depth >= NESTING_LIMIT || !open_json(reader, rest, metadata, depth + 1)) {
        text_restore_line_ends(rest);
        while (rest)
            reader->deliver(reader->context, strsep(&rest, "\n"), metadata);
    }
}

static void end_long_record(struct envelope_reader *reader)
{
    if (reader->record_fields)
        open_record(reader, reader->record_fields, &(struct log_metadata){ 0 }, 1, 0);
    json_decref(take(reader->record_fields));
    if (reader->record_text.length)
        open_text(reader, reader->record_text.data, &(struct log_metadata){ 0 }, 0);
    reader->exhausted |= reader->record_text.exhausted;
    text_cut(&reader->record_text, 0);
    reader->last_field = NULL;
}

static void add_field(struct envelope_reader *reader, const char *name, const char *value)
{
    scoped_text struct text whole = { 0 };
    if (!reader->record_fields)
        reader->record_fields = json_object();
    const json_t *start = json_object_get(reader->record_fields, name);
    if (json_string_length(start) > LOG_LINE_LIMIT_BYTES)
        return;
    text_add(&whole, "%s%s%s", start ? json_string_value(start) : "", start ? "\n" : "", value);
    reader->exhausted |= json_object_set_new(reader->record_fields, name, json_string_nocheck(text_string(&whole))) < 0;
    reader->last_field = name;
}

/* An indented record starts at the first or second level, and a record of journalctl's with its time or its cursor. */
static void take_record_line(struct envelope_reader *reader, char *line)
{
    static const char *const names[] = { "MESSAGE", "_HOSTNAME", "_PID", "__REALTIME_TIMESTAMP" };
    const size_t indent = strspn(line, " \t");
    const size_t name_length = strspn(line + indent, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    struct stamp stamp;
    if (reader->record_text.length || equal(line + indent, "{")) {
        text_add(&reader->record_text, "%s\n", line);
        if ((line[indent] == '}' && indent == strspn(text_string(&reader->record_text), " \t")) ||
            reader->record_text.length > LOG_LINE_LIMIT_BYTES)
            end_long_record(reader);
    } else if (name_length && (line[indent + name_length] == '=' || equal(line, "MESSAGE"))) {
        if (after_prefix(line, "__CURSOR="))
            end_long_record(reader);
        reader->last_field = NULL;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (name_length == strlen(names[i]) && after_prefix(line + indent, names[i]))
                add_field(reader, names[i], line + indent + name_length + (line[indent + name_length] == '='));
    } else if (!indent && strstr(line, " [s=") && stamp_read(line, reader->prefix.latest_ms, &stamp)) {
        end_long_record(reader);
        add_field(reader, "time", line);
    } else if (reader->last_field == names[0] && (indent || !strstr(line, "Reactor stalled"))) {
        add_field(reader, names[0], line);
    } else if (!indent || !reader->record_fields) {
        end_long_record(reader);
        open_text(reader, line, &(struct log_metadata){ 0 }, 0);
    }
}

void envelope_begin_file(struct envelope_reader *reader, const char *start, size_t length)
{
    static const char *const marks[] = { "\n__REALTIME_TIMESTAMP=", "\n    _HOSTNAME=", "\n    MESSAGE=", "\n{\n\t\"",
                                         "\n{\n  \"" };
    char head[FORM_BYTES];
    *(char *)mempcpy(head, start, least_of(length, sizeof head - 1)) = '\0';
    const char *brace = head + strspn(head, "[ \t\r\n");
    reader->ends_lines = memmem(start, length, "\\n\"", 3);
    reader->has_long_records = *brace == '{' && (brace[1] == '\n' || brace[1] == '\r');
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        reader->has_long_records |= strstr(head, marks[i]) != NULL;
}

void envelope_take_line(struct envelope_reader *reader, char *line)
{
    if (reader->has_long_records)
        take_record_line(reader, line);
    else
        open_text(reader, line, &(struct log_metadata){ 0 }, 0);
}

bool envelope_wants_line(const struct envelope_reader *reader)
{
    return reader->has_long_records || reader->partial_lines.count;
}

void envelope_end_file(struct envelope_reader *reader)
{
    end_long_record(reader);
    while (reader->partial_lines.count)
        release_partial_line(reader, 0, NESTING_LIMIT);
    array_free(&reader->partial_lines);
    text_free(&reader->record_text);
}
