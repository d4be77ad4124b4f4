#include "fuzz.h"

#include "recording/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_file FILE *stream = fuzz_stream(data, size);
    scoped(input_close_scoped) struct input *input =
        input_open(&(struct input_source){ .name = "input", .file = stream }, NULL);
    scoped(trace_free_scoped) struct trace *trace = trace_new(NULL);
    trace->retention.range.from_ns = size % 4 ? 0 : 100000000;
    struct recorded recorded = { 0 };
    trace->retention.most_items = 4096;
    if (input && recording_read(input, trace, &recorded, NULL) == 0)
        fuzz_report(take(trace), recorded.runtime);
    runtime_free(recorded.runtime);
    return 0;
}
