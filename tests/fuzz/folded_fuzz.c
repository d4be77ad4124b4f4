#include "fuzz.h"

#include "recording/folded.h"
#include "recording/roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_file FILE *stream = fuzz_stream(data, size);
    scoped(trace_free_scoped) struct trace *trace = trace_new(NULL);
    scoped(input_close_scoped) struct input *input =
        input_open(&(struct input_source){ .name = "input", .file = stream }, NULL);
    if (!input || folded_read(input, trace, NULL) < 0)
        return 0;
    const struct runtime *runtime = roles_from_names(trace, fuzz_catalog());
    fuzz_report(take(trace), runtime);
    return 0;
}
