/* A description's keys. One table says how each is checked, stored and inherited. */
#pragma once

#include "runtime/runtime.h"

#define FORMAT_VERSION "1"
/* inih silently cuts what does not fit its buffers. */
#define LINE_LIMIT_BYTES 198

struct parser {
    struct runtime *runtime;
    const char *file_name;
    string_array lines; /* trimmed, since inih takes an indented line for a continuation */
    size_t line_number;
    bool has_format, has_total;
    size_t ticks_line;
    size_t fault_line; /* of the first entry that we refused, or 0 */
    sk_error fault;
};

/* The file and the line that it has reached. */
const char *parser_origin(struct parser *parser);

/* NULL for one that is unknown, which key_refuse puts into words. */
const struct key *key_find(const char *section, const char *name);
int key_refuse(const char *section, const char *name, sk_error *error);
/* Returns what is wrong with the value, or NULL. */
const char *key_set(struct parser *parser, const struct key *key, const char *value);
