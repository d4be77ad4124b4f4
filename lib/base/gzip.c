#include "base/gzip.h"

int gzip_begin(struct gzip *gzip, FILE *stream, sk_error *error)
{
    *gzip = (struct gzip){ .stream = stream };
    return deflateInit2(&gzip->state, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK
               ? 0
               : fail_memory(error);
}

void gzip_write(struct gzip *gzip, const void *bytes, size_t length, int flush)
{
    unsigned char compressed[16384];
    gzip->state.next_in = (unsigned char *)bytes;
    gzip->state.avail_in = (uInt)length;
    do {
        gzip->state.next_out = compressed;
        gzip->state.avail_out = sizeof compressed;
        deflate(&gzip->state, flush);
        fwrite(compressed, 1, sizeof compressed - gzip->state.avail_out, gzip->stream);
    } while (!gzip->state.avail_out);
}

void gzip_free(struct gzip *gzip)
{
    deflateEnd(&gzip->state);
}
