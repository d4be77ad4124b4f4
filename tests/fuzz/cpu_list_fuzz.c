/* Whatever is read as a list or a mask reads the same once it is written again. */
#include "fuzz.h"

#include "base/text.h"
#include "rules/expectation.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_free char *text = fuzz_copy(data, size);
    scoped_text struct text written = { 0 };
    for (int mask = 0; mask <= 1; mask++) {
        scoped(expectation_free) struct expectation expectation = { 0 };
        if (expectation_parse(text, mask, &expectation, NULL) < 0 || !expectation.cpus)
            continue;
        scoped_cpus hwloc_bitmap_t from_list =
            cpus_parse_list(cpus_format(&written, expectation.cpus, mask ? CPUS_TASKSET : CPUS_KERNEL), NULL);
        scoped_cpus hwloc_bitmap_t from_mask = cpus_parse_mask(cpus_format_mask(&written, expectation.cpus), NULL);
        must(from_list && hwloc_bitmap_isequal(from_list, expectation.cpus));
        must(from_mask && hwloc_bitmap_isequal(from_mask, expectation.cpus));
    }
    return 0;
}
