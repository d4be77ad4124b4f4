/* A description is either read or refused with its name. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_file FILE *stream = fuzz_stream(data, size);
    sk_error error;
    scoped(runtime_free_scoped) struct runtime *runtime = runtime_parse(stream, "input", &error);
    must((runtime && runtime_inherit(runtime, fuzz_runtime("scylla"), &error) == 0) ||
         after_prefix(error.message, "input:"));
    if (runtime)
        thread_matches(&runtime->shard_threads, "reactor-12", &(int32_t){ 0 });
    return 0;
}
