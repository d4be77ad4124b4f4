/* Cuts a stream that arrives in pieces into lines, in bounded memory. */
#pragma once

#include "base/input.h"
#include "base/text.h"

struct lines {
    size_t limit_bytes;         /* the longest line allowed */
    uint64_t total_limit_bytes; /* of the whole stream; 0 for none */
    uint64_t room_bytes;        /* of memory, for a line and what is made of it; 0 for no limit */
    /* Gets each line without its LF or CRLF, and the first without a byte order mark. May change it. */
    int (*handle)(void *context, char *line, size_t length, sk_error *error);
    void *context;
    uint64_t number; /* of the line being read, from 1 */
    uint64_t total_bytes;
    struct text pending;
};

int lines_feed(struct lines *lines, const char *bytes, size_t length, sk_error *error);
/* Hands on a last line that has no line end. */
int lines_finish(struct lines *lines, sk_error *error);
void lines_free(struct lines *lines);

/* These feed a whole input to a copy of `settings`, and refuse one that is cut. A line's error starts with
 * "NAME:LINE: ". */
int lines_read(const struct lines *settings, struct input *input, sk_error *error);
int lines_read_file(const struct lines *settings, FILE *file, const char *name, sk_error *error);
