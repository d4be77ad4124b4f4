#include "base/text.h"

#include "base/array.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

static bool make_room(struct text *text, size_t extra)
{
    const size_t needed = text->length + extra + 1;
    if (needed <= text->capacity || array_grow(&text->data, &text->capacity, needed, 1))
        return true;
    text->exhausted = true;
    return false;
}

void text_add_bytes(struct text *text, const void *bytes, size_t length)
{
    if (!make_room(text, length))
        return;
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

__attribute__((format(printf, 2, 0))) static void add_formatted(struct text *text, const char *format,
                                                                va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, arguments);
    if (length >= 0 && make_room(text, (size_t)length))
        text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, format, again);
    va_end(again);
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

void text_join(struct text *text, const char *separator, const char *format, ...)
{
    if (text->length)
        text_add_bytes(text, separator, strlen(separator));
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

void text_add_hex(struct text *text, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text_add(text, "%02x", ((const uint8_t *)bytes)[i]);
}

void text_add_figure(struct text *text, double figure)
{
    char digits[32];
    if (fabs(figure) < 9.95 && round(figure * 10) != round(figure) * 10) {
        text_add(text, "%.1f", figure);
        return;
    }
    const int length = snprintf(digits, sizeof digits, "%.0f", fmin(fabs(figure), 1e24));
    text_add(text, "%s", figure <= -0.5 ? "-" : "");
    for (int i = 0; i < length; i++)
        text_add(text, "%s%c", i && (length - i) % 3 == 0 ? "," : "", digits[i]);
}

void text_add_duration(struct text *text, double ms)
{
    text_add_figure(text, ms < 999.5 ? fmax(ms, 0.1) : ms / 1000);
    text_add(text, ms < 999.5 ? " ms" : " s");
}

void text_cut(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){ 0 };
}

/* The length of the UTF-8 sequence at `bytes`, or 0 when it is not a valid one. */
static size_t decode_utf8(const unsigned char *bytes, uint32_t *code)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    const size_t length = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    const bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

void text_add_escaped(struct text *text, const char *string, enum escape escape)
{
    for (const unsigned char *next = (const unsigned char *)string; *next;) {
        uint32_t code;
        size_t length = decode_utf8(next, &code);
        /* Plain ASCII goes a run at a time. */
        while (length && code >= ' ' && code < 0x7f && next[length] >= ' ' && next[length] < 0x7f)
            length++;
        if (!length || (escape == ESCAPE_CONTROL && is_control(code))) {
            text_add(text, "\\x%02x", *next++);
        } else {
            text_add_bytes(text, next, length);
            next += length;
        }
    }
}

bool pattern_matches(const char *pattern, const char *string)
{
    for (; *pattern != '*'; pattern++, string++)
        if (*pattern != *string || !*pattern)
            return *pattern == *string;
    /* Each piece between two stars takes its first place. On the long names of templates, strstr is far faster than
     * memmem. */
    for (const char *star; (star = strchr(++pattern, '*')); pattern = star) {
        string = strstr(string, strndupa(pattern, (size_t)(star - pattern)));
        if (!string)
            return false;
        string += star - pattern;
    }
    return !*pattern || ends_with(string, pattern);
}

bool pattern_list_matches(const char *patterns, const char *string)
{
    for (const char *next = patterns;;) {
        while (*next == ' ')
            next++;
        const char *end = strchrnul(next, ',');
        size_t length = (size_t)(end - next);
        while (length && next[length - 1] == ' ')
            length--;
        if ((*next == '*' || *next == *string || !length) && pattern_matches(strndupa(next, length), string))
            return true;
        if (!*end)
            return false;
        next = end + 1;
    }
}

const char *after_prefix(const char *string, const char *prefix)
{
    const size_t length = strlen(prefix);
    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

bool ends_with(const char *string, const char *suffix)
{
    const size_t length = strlen(string);
    return length >= strlen(suffix) && equal(string + length - strlen(suffix), suffix);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *trim(char *string)
{
    while (isspace((unsigned char)*string))
        string++;
    size_t length = strlen(string);
    while (length && isspace((unsigned char)string[length - 1]))
        string[--length] = '\0';
    return string;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

bool has_shape(const char *text, const char *shape)
{
    while (*shape && (*shape == '#' ? *text >= '0' && *text <= '9' : *text == *shape))
        text++, shape++;
    return !*shape && !*text;
}
