/* Unpacks gzip that arrives in pieces. A zeroed one is at the start of a file. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <zlib.h>

#define GZIP_FIRST_BYTE 0x1f

struct gunzip {
    z_stream stream;
    bool started;
    bool whole; /* all so far has come to an end, with the right checksum */
};

typedef int gunzip_sink(void *context, const char *bytes, size_t length, sk_error *error);

/* An error of its own reads "is damaged...", to follow the file's name. */
int gunzip_feed(struct gunzip *gunzip, const void *bytes, size_t length, gunzip_sink *sink, void *context,
                sk_error *error);
void gunzip_free(struct gunzip *gunzip);
