/* The folder that the recorder writes into: its lock, its files' names, and what goes when it is full. */
#pragma once

#include "recording/digest.h"
#include "recording/recorder.h"

#define DEFAULT_ROTATION_BYTES (UINT64_C(2) << 30)
#define CHUNK_NAME_BYTES 64

struct rotated_file {
    char name[CHUNK_NAME_BYTES];
    uint64_t inode, bytes;
    bool has_incident;
};

/* Each deletes only files of its own kind. */
enum keeping {
    KEEP_CHUNKS,   /* all the time, in numbered files. One such recorder has the folder to itself. */
    KEEP_EXCERPTS, /* only what surrounds an incident */
};

struct rotation {
    enum keeping keeping;
    const char *path;
    int fd;
    uint64_t limit_bytes;
    uint64_t peak_bytes; /* the most that it has held */
    uint64_t last_number;
    bool is_short_of_disk;            /* files have gone before the limit was reached */
    ARRAY(struct rotated_file) files; /* oldest first */
    struct recorder *recorder;        /* of the last, while it is being written */
};

/* Makes the folder if need be, and fails when another recorder has it. Close it in any case. */
int rotation_open(struct rotation *rotation, const char *path, uint64_t limit_bytes, enum keeping keeping,
                  sk_error *error);
void rotation_close(struct rotation *rotation);

/* How long a file should be. With many shards it is shorter, so that it is quick to read. */
double rotation_chunk_seconds(size_t shards);

/* Writes the trace's last segment and the incidents so far, and deletes older files until as much again fits. A file is
 * begun with a trace's first segment, and ends with `last` or a failure. Returns 1 when it is time to end it. */
int rotation_write(struct rotation *rotation, const struct trace *trace, const struct runtime *runtime,
                   const sk_profile_options *options, const incident_array *incidents, bool last, sk_error *error);

/* The path for the next excerpt, which the caller writes. */
int rotation_name_excerpt(struct rotation *rotation, int32_t pid, struct text *path, sk_error *error);
/* After that: deletes the oldest until as much again fits, but never that one. Returns the size of those left. */
uint64_t rotation_trim(struct rotation *rotation, const char *path);

bool rotation_is_excerpt(const char *name);
/* The number of a file that is named as a recorder names them, or 0. */
uint64_t rotation_number_of(const char *name);

/* Calls `visit` for each .shardprof file in a folder, in the order of their names. The digest is NULL when there is
 * none, or it is damaged. `visit` may take over the incidents. */
int rotation_scan(const char *path, bool (*visit)(void *context, const char *name, int fd, struct digest *digest),
                  void *context, sk_error *error);
