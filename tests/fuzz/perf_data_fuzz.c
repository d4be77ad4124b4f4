#include "fuzz.h"

#include "import/perf_data.h"
#include "import/roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped(observation_free_scoped) struct observation *observation = observation_new(NULL);
    /* The copy is aligned, as a mapped file is. */
    scoped_free char *bytes = fuzz_copy(data, size);
    observation->keeps_timeline = true;
    if (perf_data_read((const uint8_t *)bytes, size, "input", &(struct perf_data_options){ 0 }, observation, NULL) < 0)
        return 0;
    const struct runtime *runtime = roles_from_names(observation, fuzz_catalog());
    fuzz_report(take(observation), runtime);
    return 0;
}
