/* The reply of Redpanda's /v1/debug/cpu_profile: for each shard, backtraces of bare addresses with their counts. */
#include "import/readers.h"

#include "base/number.h"
#include "import/json_file.h"
#include "log/handler.h"
#include "log/message.h"

/* -1 for what is no count. */
static double count_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const double count = json_is_number(value) ? json_number_value(value) : -1;
    return count == floor(count) && count < 1e18 ? count : -1;
}

/* The first frames are those of the signal's handler, and of the C library's trampoline. */
static size_t handler_depth(const struct logged_frame *frames, size_t count)
{
    for (size_t i = 1; i < count && i < HANDLER_DEPTH; i++)
        if (*frames[i].module && !*frames->module)
            return i + 1 < count && pattern_list_matches("libc.*, libc-*, libpthread*", base_name(frames[i].module))
                       ? i + 1
                       : 0;
    return 0;
}

static int add_sample(struct importer *importer, const char *thread, const json_t *sample, sk_error *error)
{
    const char *backtrace = json_string_value(json_object_get(sample, "user_backtrace"));
    const double occurrences = count_at(sample, "occurrences");
    if (!backtrace || occurrences < 0)
        return fail(error, SK_BAD_INPUT, "a sample lacks its user_backtrace or its occurrences");
    struct logged_frame frames[TRACE_LIMIT];
    size_t count = 0;
    scoped_free char *copy = allocated(strdup(backtrace), error);
    if (!copy)
        return -1;
    for (char *rest = copy, *word; count < TRACE_LIMIT && (word = strsep(&rest, " \n")) && *word != '(';)
        if (*word && !logged_frame_parse(word, &frames[count++]))
            return fail(error, SK_BAD_INPUT, "a user_backtrace has '%.40s', which is no address", word);
    union stack_buffer buffer;
    buffer.stack.depth = buffer.stack.truncated = 0;
    for (size_t i = handler_depth(frames, count); i < count; i++) {
        const uint32_t location = import_address(importer, frames[i].address, frames[i].module, buffer.stack.depth > 0);
        buffer.stack.locations[buffer.stack.depth++] = location;
    }
    return import_samples(importer, thread, &buffer.stack, (uint64_t)occurrences, error);
}

static int add_shard(struct importer *importer, const json_t *shard, double *dropped, sk_error *error)
{
    const double number = count_at(shard, "shard_id");
    const json_t *samples = json_object_get(shard, "samples");
    const json_t *sample;
    char thread[32] = "redpanda";
    size_t index;
    if (number < 0 || number > UINT16_MAX)
        return fail(error, SK_BAD_INPUT, "a shard lacks its shard_id");
    if (number > 0)
        snprintf(thread, sizeof thread, "reactor-%.0f", number);
    *dropped += fmax(0, count_at(shard, "dropped_samples"));
    json_array_foreach (samples, index, sample)
        if (add_sample(importer, thread, sample, error) < 0)
            return -1;
    /* The first release had no list within a shard. */
    return json_object_get(shard, "user_backtrace") ? add_sample(importer, thread, shard, error) : 0;
}

int cpu_profile_read(struct importer *importer, struct input *input, sk_error *error)
{
    scoped_json json_t *document = json_file_read(input, importer->room_bytes, error);
    const json_t *shards = json_is_object(document) ? json_object_get(document, "profile") : document;
    const json_t *shard;
    double dropped = 0;
    size_t index;
    sk_error cause;
    if (!document)
        return -1;
    json_array_foreach (shards, index, shard)
        if (add_shard(importer, shard, &dropped, &cause) < 0)
            return fail(error, cause.status, "%s: %s; save the reply of /v1/debug/cpu_profile as it came",
                        input->source.name, cause.message);
    importer->trace->name = "redpanda";
    importer->trace->kernel_hidden = true;
    if (dropped > 0)
        trace_remark(importer->trace, "Redpanda dropped %.0f samples, and kept %llu", dropped,
                     (unsigned long long)importer->samples);
    if (!importer->program)
        trace_remark(importer->trace,
                     "the profile has only addresses; for names, give --debug-file that build's redpanda program");
    return 0;
}
