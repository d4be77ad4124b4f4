/* What a message's envelope says of it: when it was logged, and by whom. */
#pragma once

#include "log/stamp.h"

#include <stddef.h>

#define HOST_BYTES 128
#define ORIGIN_BYTES 384

/* Where envelopes are nested, the host is the name of the highest rank. */
enum host_rank {
    HOST_NONE, /* a process, a container or a stream */
    HOST_FILE, /* from grep. It is no part of the origin, as one host has many files. */
    HOST_GUESSED,
    HOST_SYSLOG,
    HOST_POD,
};

/* A zeroed one is that of a bare line. */
struct log_metadata {
    struct stamp stamp;
    enum host_rank host_rank;
    char host[HOST_BYTES];
    char origin[ORIGIN_BYTES]; /* every name and process id, one after another */
    bool is_framed;            /* by a runtime that cuts long lines */
    bool is_partial;           /* and the rest is to come */
    bool is_stdout;            /* whose parts may come between those of stderr */
};

/* Names that are too long are cut. */
void log_metadata_add_name(struct log_metadata *metadata, const char *name, size_t length, enum host_rank rank);
