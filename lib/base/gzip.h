/* Compresses into a stream, whose errors the caller checks. */
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <zlib.h>

struct gzip {
    FILE *stream;
    z_stream state;
};

int gzip_begin(struct gzip *gzip, FILE *stream, sk_error *error);

/* `flush` is zlib's: after Z_SYNC_FLUSH all so far can be unpacked, and Z_FINISH ends the file. */
void gzip_write(struct gzip *gzip, const void *bytes, size_t length, int flush);

/* Takes a zeroed one too. */
void gzip_free(struct gzip *gzip);
