/* Reading the lines of a recording after its first: what all versions share, and what each has of its own. */
#pragma once

#include "recording/reader.h"
#include "recording/schema.h"

struct reader {
    struct trace *trace;
    struct recorded *recorded;
    string_array strings;
    int64_t version; /* 0 before the first line */
    size_t line_count;
    size_t new_items;  /* since the trace was last compacted */
    size_t item_bytes; /* as of then */
    bool ended;

    index_array series;  /* the trace's index for each of the file's; NO_INDEX for one that we pass over */
    uint64_t segment_ns; /* the start of the last one */
    struct version_1 *version_1;
};

/* All of these return false for a damaged part. */
bool index_below(const json_t *value, size_t count, uint32_t *index);
bool string_at(const struct reader *reader, const json_t *value, const char **string);
/* Each item of a list. */
bool read_list(struct reader *reader, const json_t *part, const char *key,
               bool (*read)(struct reader *reader, const json_t *item));
/* Strings, remarks, the runtime, stacks and threads. */
bool read_tables(struct reader *reader, const json_t *part);
/* Checks what it refers to. */
bool add_event(struct reader *reader, struct event event);

bool read_part(struct reader *reader, const json_t *part);

bool read_part_1(struct reader *reader, const json_t *part);
/* After the last part. */
bool finish_version_1(struct reader *reader);
/* About how much memory it takes. These take NULL too. */
size_t version_1_bytes(const struct version_1 *state);
void version_1_free(struct version_1 *state);
