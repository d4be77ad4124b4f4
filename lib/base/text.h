/* Building, matching and escaping strings. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <string.h>

/* A growing string. A zeroed one is empty. */
struct text {
    char *data;
    size_t length;
    size_t capacity;
    bool exhausted; /* memory ran out, and something was left off */
};

#define scoped_text __attribute__((cleanup(text_free)))

void text_add_bytes(struct text *text, const void *bytes, size_t length);
PRINTF_LIKE(2) void text_add(struct text *text, const char *format, ...);
/* Adds `separator` first, unless the text is empty. */
PRINTF_LIKE(3) void text_join(struct text *text, const char *separator, const char *format, ...);
void text_add_hex(struct text *text, const void *bytes, size_t length);
/* Such as "9,600" or "0.4"; and such as "2.1 ms" or "5.2 s". */
void text_add_figure(struct text *text, double figure);
void text_add_duration(struct text *text, double ms);
void text_cut(struct text *text, size_t length);
/* Never NULL. */
const char *text_string(const struct text *text);
void text_free(struct text *text);

enum escape {
    ESCAPE_INVALID, /* bytes that are not UTF-8 */
    ESCAPE_CONTROL, /* those, and whatever a terminal would obey */
};

/* Adds `string`, with the chosen bytes spelled as \xNN. */
void text_add_escaped(struct text *text, const char *string, enum escape escape);

/* Whether `pattern`, in which only * is special, matches all of `string`. */
bool pattern_matches(const char *pattern, const char *string);
/* The same for any of a list such as "send*, readv". */
bool pattern_list_matches(const char *patterns, const char *string);

static inline bool equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `string`, or NULL when it starts otherwise. */
const char *after_prefix(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);

/* Of the byte order mark at its start, or 0. */
static inline size_t bom_bytes(const char *string)
{
    return after_prefix(string, "\xef\xbb\xbf") ? 3 : 0;
}
const char *base_name(const char *path);
/* Cuts white space from both ends, in place. */
char *trim(char *string);
/* "s" unless the count is 1. */
const char *plural(uint64_t count);

/* Whether the text is the shape, with a digit for each '#'. */
bool has_shape(const char *text, const char *shape);
