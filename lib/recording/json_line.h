/* A line of JSON that is written as it is made. A part has thousands of numbers, and building a tree of them was a
 * quarter of all that the recorder costs. Commas are added where they belong; a lack of memory marks the text. */
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <stdint.h>

/* `key` needs no escapes. */
void json_line_key(struct text *line, const char *key);
void json_line_integer(struct text *line, int64_t number);
/* Takes over `value`. */
void json_line_value(struct text *line, json_t *value);

/* `bracket` is that of a list or an object, and `key` may be NULL. Returns where it starts. */
size_t json_line_open(struct text *line, const char *key, char bracket);
void json_line_close(struct text *line, char bracket);
/* Closes the list that began at `start`, or takes it back with its key if it is empty. */
void json_line_close_or_drop(struct text *line, size_t start);
