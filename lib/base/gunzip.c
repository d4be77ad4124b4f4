#include "base/gunzip.h"

int gunzip_feed(struct gunzip *gunzip, const void *bytes, size_t length, gunzip_sink *sink, void *context,
                sk_error *error)
{
    z_stream *stream = &gunzip->stream;
    char plain[65536];
    if (!gunzip->started && inflateInit2(stream, MAX_WBITS + 16) != Z_OK)
        return fail_memory(error);
    gunzip->started = true;
    stream->next_in = (Bytef *)bytes;
    stream->avail_in = (uInt)length;
    do {
        /* Rotated logs are joined end to end. */
        if (gunzip->whole)
            inflateReset(stream);
        stream->next_out = (Bytef *)plain;
        stream->avail_out = sizeof plain;
        const int state = inflate(stream, Z_NO_FLUSH);
        if (state != Z_OK && state != Z_STREAM_END && state != Z_BUF_ERROR)
            return fail(error, SK_BAD_INPUT, "is damaged (%s); copy it again", stream->msg ? stream->msg : "zlib");
        gunzip->whole = state == Z_STREAM_END;
        if (sink(context, plain, sizeof plain - stream->avail_out, error) < 0)
            return -1;
    } while (stream->avail_in || (!stream->avail_out && !gunzip->whole));
    return 0;
}

void gunzip_free(struct gunzip *gunzip)
{
    inflateEnd(&gunzip->stream);
}
