#include "fuzz.h"

#include "recording/perf_data.h"
#include "recording/roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped(trace_free_scoped) struct trace *trace = trace_new(NULL);
    /* The copy is aligned, as a mapped file is. */
    scoped_free char *bytes = fuzz_copy(data, size);
    trace->retention.most_items = 4096;
    if (perf_data_read((const uint8_t *)bytes, size, "input", &(struct perf_data_options){ 0 }, trace, NULL) < 0)
        return 0;
    const struct runtime *runtime = roles_from_names(trace, fuzz_catalog());
    fuzz_report(take(trace), runtime);
    return 0;
}
