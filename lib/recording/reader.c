#include "recording/reader.h"

#include "base/clock.h"
#include "base/json_scoped.h"
#include "base/lines.h"
#include "base/number.h"
#include "recording/parts.h"
#include "recording/recorder.h"
#include "trace/compact.h"

/* A second of 256 shards with no two stacks alike is a few megabytes. */
#define LINE_LIMIT_BYTES ((size_t)64 << 20)
/* A day of 256 shards is 20 GB. */
#define TOTAL_LIMIT_BYTES ((uint64_t)64 << 30)
/* A line is parsed whole, at some fifty bytes a value. */
#define VALUE_LIMIT 4000000
#define VALUE_BYTES 64
#define LONG_LINE_BYTES 16384
/* What each entry of the other lists is counted as, towards the limit on stacks. */
#define ENTRY_BYTES 256
#define COMPACTION_ITEMS 1024

static int read_header(struct reader *reader, const json_t *header, sk_error *error)
{
    const char *format = json_string_value(json_object_get(header, "format"));
    const json_int_t version = json_integer_value(json_object_get(header, "version"));
    if (!format || !equal(format, RECORDING_FORMAT) || version < 1)
        return fail(error, SK_BAD_INPUT, "is damaged, or is not a recording; give a file that shardprof saved");
    if (version > RECORDING_VERSION)
        return fail(error, SK_BAD_INPUT,
                    "is a recording of version %lld, and this shardprof reads up to %d; use a newer one", version,
                    RECORDING_VERSION);
    reader->recorded->threshold = json_number_value(json_object_get(header, "threshold"));
    reader->recorded->latency_ms = json_number_value(json_object_get(header, "latency_ms"));
    reader->recorded->flags = (json_is_true(json_object_get(header, "polling")) ? SK_PROFILE_POLLING : 0U) |
                              (json_is_true(json_object_get(header, "pegged")) ? SK_PROFILE_HOTTEST : 0U);
    const json_int_t lead_ns = json_integer_value(json_object_get(header, "lead_ns"));
    reader->recorded->lead_ns = lead_ns > 0 ? (uint64_t)lead_ns : 0;
    const char *maker = json_string_value(json_object_get(header, "made_by"));
    reader->recorded->is_unattended = maker && (equal(maker, RECORD_MAKER) || equal(maker, WATCH_MAKER));
    reader->version = version;
    return 0;
}

static size_t most_values(const char *line, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; length > LONG_LINE_BYTES && i < length; i++)
        count += line[i] == ',' || line[i] == '[' || line[i] == '{';
    return count;
}

static int check_size(struct reader *reader, sk_error *error)
{
    struct trace *trace = reader->trace;
    /* Both go over all segments. */
    if (++reader->new_items >= most_of(COMPACTION_ITEMS, trace->segments.count / 4)) {
        trace_compact(trace);
        reader->item_bytes = trace_item_bytes(trace);
        reader->new_items = 0;
    }
    if (trace->strings.exhausted)
        return fail_memory(error);
    if (reader->item_bytes > (trace->stacks.room_bytes ? trace->stacks.room_bytes / 2 : STACKS_LIMIT_BYTES))
        return fail(error, SK_NO_MEMORY,
                    "has more than fits our memory; give a larger --memory, or read it where more is free");
    const size_t entries = trace->threads.count + trace->tasks.count + trace->remarks.count;
    return stacks_check_size(&trace->stacks,
                             trace->strings.bytes + entries * ENTRY_BYTES +
                                 (reader->strings.count + reader->series.count) * sizeof(char *) +
                                 version_1_bytes(reader->version_1),
                             error);
}

static bool has_enough(const struct reader *reader)
{
    return reader->recorded->until_ns && array_last(&reader->trace->segments)->start_ns >= reader->recorded->until_ns;
}

static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct reader *reader = context;
    if (has_enough(reader))
        return 0;
    const size_t values = most_values(line, length);
    const uint64_t room_bytes = reader->trace->stacks.room_bytes;
    if (values <= VALUE_LIMIT && room_bytes && values * VALUE_BYTES > room_bytes / 2)
        return fail(error, SK_NO_MEMORY,
                    "has a line that does not fit our memory; give a larger --memory, or read it where more is free");
    if (values > VALUE_LIMIT)
        return fail(error, SK_BAD_INPUT, "has a line with more than the limit of %d values; copy it again",
                    VALUE_LIMIT);
    scoped_json json_t *object = json_loadb(line, length, 0, NULL);
    reader->line_count++;
    if (!reader->version)
        return read_header(reader, object, error);
    if (reader->ended || !(reader->version == 1 ? read_part_1 : read_part)(reader, object))
        return fail(error, SK_BAD_INPUT, "is damaged in line %zu; copy it again", reader->line_count);
    reader->ended = json_is_true(json_object_get(object, "last"));
    return check_size(reader, error);
}

static int finish(struct reader *reader, bool is_cut, sk_error *error)
{
    struct trace *trace = reader->trace;
    if (reader->line_count < 2 || (!reader->ended && !trace_length_ns(trace)))
        return fail(error, SK_BAD_INPUT, "ends before its first second of samples; record again, or copy it again");
    if (reader->version_1 && !finish_version_1(reader))
        return fail_memory(error);
    const bool cut = !has_enough(reader) && (is_cut || !reader->ended);
    trace->incomplete = trace->incomplete || cut;
    if (cut)
        trace_remark(trace, "the recording is incomplete: it was cut off after %.1f s",
                     seconds_of(trace_length_ns(trace)));
    return 0;
}

static int read_all(struct reader *reader, struct input *input, sk_error *error)
{
    scoped(lines_free) struct lines lines = { .limit_bytes = LINE_LIMIT_BYTES,
                                              .total_limit_bytes = TOTAL_LIMIT_BYTES,
                                              .room_bytes = reader->trace->stacks.room_bytes,
                                              .handle = on_line,
                                              .context = reader };
    sk_error cause;
    int result = 0;
    while (input->length && (result = lines_feed(&lines, input->bytes, input->length, &cause)) == 0 &&
           !has_enough(reader))
        if (input_advance(input, error) < 0)
            return -1;
    if (result < 0 || finish(reader, input->is_cut, &cause) < 0)
        return fail(error, cause.status, "%s%s %s", input->source.name, after_prefix(cause.message, "the ") ? ":" : "",
                    cause.message);
    return 0;
}

int recording_read(struct input *input, struct trace *trace, struct recorded *recorded, sk_error *error)
{
    struct reader reader = { .trace = trace, .recorded = recorded };
    const int result = read_all(&reader, input, error);
    version_1_free(reader.version_1);
    array_free(&reader.series);
    array_free(&reader.strings);
    return result;
}
