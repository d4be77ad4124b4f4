#include "recording/json_line.h"

static int last_of(const struct text *line)
{
    return line->length ? (unsigned char)line->data[line->length - 1] : '[';
}

static void separate(struct text *line)
{
    const int last = last_of(line);
    if (last != '[' && last != '{' && last != ':')
        text_add_bytes(line, ",", 1);
}

void json_line_key(struct text *line, const char *key)
{
    separate(line);
    text_add_bytes(line, "\"", 1);
    text_add_bytes(line, key, strlen(key));
    text_add_bytes(line, "\":", 2);
}

void json_line_integer(struct text *line, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    size_t first = sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        digits[--first] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        digits[--first] = '-';
    separate(line);
    text_add_bytes(line, digits + first, sizeof digits - first);
}

static int append(const char *bytes, size_t length, void *line)
{
    text_add_bytes(line, bytes, length);
    return 0;
}

void json_line_value(struct text *line, json_t *value)
{
    if (json_is_integer(value)) {
        json_line_integer(line, json_integer_value(value));
    } else {
        separate(line);
        line->exhausted |= json_dump_callback(value, append, line, JSON_COMPACT | JSON_ENCODE_ANY) < 0;
    }
    json_decref(value);
}

size_t json_line_open(struct text *line, const char *key, char bracket)
{
    const size_t start = line->length;
    if (key)
        json_line_key(line, key);
    separate(line);
    text_add_bytes(line, &bracket, 1);
    return start;
}

void json_line_close(struct text *line, char bracket)
{
    text_add_bytes(line, &bracket, 1);
}

void json_line_close_or_drop(struct text *line, size_t start)
{
    if (last_of(line) == '[')
        text_cut(line, start);
    else
        json_line_close(line, ']');
}
