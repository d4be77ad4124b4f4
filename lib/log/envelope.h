/* Takes the envelope off each line of a log, and hands on the messages with their time and origin. */
#pragma once

#include "base/array.h"
#include "base/json_scoped.h"
#include "base/text.h"
#include "log/prefix.h"

#define LOG_LINE_LIMIT_BYTES ((size_t)1 << 20)

/* The start of a line that a container runtime has cut. */
struct partial_line {
    struct log_metadata metadata;
    struct text text;
};

/* Set the first three, and zero the rest. */
struct envelope_reader {
    void (*deliver)(void *context, char *message, const struct log_metadata *metadata); /* may change the message */
    void *context;
    struct prefix_reader prefix;

    bool ends_lines;       /* see record_read */
    bool has_long_records; /* each takes several lines: indented JSON, or journalctl's verbose and export forms */
    struct text record_text;
    json_t *record_fields;
    const char *last_field;
    ARRAY(struct partial_line) partial_lines;
    bool exhausted;
};

/* Learns a file's form from its first bytes. */
void envelope_begin_file(struct envelope_reader *reader, const char *start, size_t length);

/* Takes a line that has been through text_make_plain, and changes it. */
void envelope_take_line(struct envelope_reader *reader, char *line);

/* Whether the next line may belong with an earlier one, whatever it holds. */
bool envelope_wants_line(const struct envelope_reader *reader);

/* Hands on what is left, and frees all. */
void envelope_end_file(struct envelope_reader *reader);

/* Drops colour codes and invisible letters, and turns NULs and no-break spaces into spaces. */
void text_make_plain(char *text, size_t length);

/* Turns the spellings of a line end and a tab, such as rsyslog's #012, into those. */
void text_restore_line_ends(char *text);
