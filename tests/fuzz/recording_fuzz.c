/* An input that is not gzip is packed first, so that its mutations reach the reader. */
#include "fuzz.h"

#include "base/gunzip.h"
#include "recording/reader.h"

static size_t pack(const uint8_t *data, size_t size, uint8_t *packed, size_t room)
{
    z_stream stream = { .next_in = (Bytef *)data, .avail_in = (uInt)size, .next_out = packed, .avail_out = (uInt)room };
    must(deflateInit2(&stream, Z_NO_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    must(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t room = 2 * size + 64;
    scoped_free uint8_t *packed = malloc(room);
    scoped_file FILE *stream = size && *data == GZIP_FIRST_BYTE ? fuzz_stream(data, size)
                                                                : fuzz_stream(packed, pack(data, size, packed, room));
    scoped(trace_free_scoped) struct trace *trace = trace_new(NULL);
    trace->retention.range.from_ns = size % 4 ? 0 : 100000000;
    struct recorded recorded = { 0 };
    trace->retention.most_items = 4096;
    if (recording_read(stream, "input", trace, &recorded, NULL) == 0)
        fuzz_report(take(trace), recorded.runtime);
    runtime_free(recorded.runtime);
    return 0;
}
