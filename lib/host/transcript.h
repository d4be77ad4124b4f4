/* A copy of all that was read from a host, from which a tree that reads the same can be made. */
#pragma once

#include "base/intern.h"

enum entry_kind {
    ENTRY_FILE,
    ENTRY_LINK,
    ENTRY_DIRECTORY,
};

struct transcript_entry {
    enum entry_kind kind;
    const char *path;
    const char *bytes; /* the content, or where a link points */
    size_t length;
};

/* A zeroed one is empty. */
struct transcript {
    ARRAY(struct transcript_entry) entries; /* one for each path */
    struct pool paths, contents;
};

/* Replaces what that path had. `transcript` may be NULL. */
void transcript_put(struct transcript *transcript, enum entry_kind kind, const char *prefix, const char *path,
                    const char *bytes, size_t length);

void transcript_free(struct transcript *transcript);
