/* Taking off envelopes gives single lines, and never more text than came in. */
#include "fuzz.h"

#include "log/envelope.h"

static void count_message(void *context, char *message, const struct log_metadata *metadata)
{
    must(!strchr(message, '\n') && strlen(metadata->host) < HOST_BYTES && strlen(metadata->origin) < ORIGIN_BYTES);
    must(!metadata->stamp.kind || (metadata->stamp.us >= 0 && metadata->stamp.precision_us > 0));
    *(size_t *)context += strlen(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t delivered = 0;
    struct envelope_reader reader = { .deliver = count_message,
                                      .context = &delivered,
                                      .prefix.latest_ms = 1772593920000 };
    envelope_begin_file(&reader, (const char *)data, size);
    for (size_t start = 0, length; start < size; start += length + 1) {
        const uint8_t *end = memchr(data + start, '\n', size - start);
        length = end ? (size_t)(end - data) - start : size - start;
        scoped_free char *line = fuzz_copy(data + start, length);
        text_make_plain(line, length);
        envelope_take_line(&reader, line);
    }
    envelope_end_file(&reader);
    must(delivered <= size && !reader.exhausted);
    return 0;
}
