#include "fuzz.h"

#include "import/folded.h"
#include "import/roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_file FILE *stream = fuzz_stream(data, size);
    scoped(observation_free_scoped) struct observation *observation = observation_new(NULL);
    if (folded_read(stream, "input", observation, NULL) < 0)
        return 0;
    const struct runtime *runtime = roles_from_names(observation, fuzz_catalog());
    fuzz_report(take(observation), runtime);
    return 0;
}
