#include "import/recording.h"

#include "base/gunzip.h"
#include "base/json_scoped.h"
#include "base/lines.h"
#include "base/number.h"
#include "import/fields.h"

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

struct reader {
    const struct time_range *range;
    struct observation *observation;
    struct recorded *recorded;
    struct range_totals totals;
    string_array strings;
    size_t line_count;
    bool has_header, ended;
};

static bool index_below(const json_t *value, size_t count, uint32_t *index)
{
    *index = (uint32_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0 && (uint64_t)json_integer_value(value) < count;
}

static bool read_strings(const json_t *list, struct pool *pool, string_array *strings)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        if (!json_is_string(item) || !array_add(strings, pool_string(pool, json_string_value(item))))
            return false;
    return true;
}

static bool string_at(const struct reader *reader, const json_t *value, const char **string)
{
    uint32_t index;
    if (!index_below(value, reader->strings.count, &index))
        return false;
    *string = reader->strings.items[index];
    return true;
}

/* [module, "offset", unnamed, function, file, line, function, file, line, ...] */
static bool read_frames(struct reader *reader, const json_t *item, bool is_new)
{
    struct stacks *stacks = &reader->observation->stacks;
    struct source_frame frames[INLINE_DEPTH_LIMIT];
    const size_t count = json_array_size(item) / 3 - 1;
    const char *digits = json_string_value(json_array_get(item, 1));
    uint32_t module;
    uint64_t offset;
    if (count < 1 || count > INLINE_DEPTH_LIMIT ||
        !index_below(json_array_get(item, 0), stacks->modules.count, &module) || !digits || !scan_hex(&digits, &offset))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!string_at(reader, json_array_get(item, 3 * i + 3), &frames[i].function) ||
            !string_at(reader, json_array_get(item, 3 * i + 4), &frames[i].file) ||
            !index_below(json_array_get(item, 3 * i + 5), UINT32_MAX, &frames[i].line))
            return false;
    const uint32_t index = stacks_find_location(stacks, module, offset);
    const uint32_t named = is_new ? stacks_add_location(stacks, module, offset) : index;
    const json_int_t unnamed = json_integer_value(json_array_get(item, 2));
    if (is_new != (index == NO_INDEX) || !stacks_name(stacks, named, frames, count, unnamed))
        return false;
    stacks->locations.items[named].naming = unnamed == LOCATION_PENDING ? NAMING_NONE : NAMING_FULL;
    return true;
}

static bool read_location(struct reader *reader, const json_t *item)
{
    return read_frames(reader, item, true);
}

static bool read_name(struct reader *reader, const json_t *item)
{
    return read_frames(reader, item, false);
}

/* [truncated, location, location, ...] */
static bool read_stack(struct reader *reader, const json_t *item)
{
    struct stacks *stacks = &reader->observation->stacks;
    union stack_buffer buffer;
    if (json_array_size(item) - 1 > STACK_DEPTH_LIMIT ||
        !index_below(json_array_get(item, 0), 2, &buffer.stack.truncated))
        return false;
    buffer.stack.depth = (uint32_t)json_array_size(item) - 1;
    for (uint32_t i = 0; i < buffer.stack.depth; i++)
        if (!index_below(json_array_get(item, i + 1), stacks->locations.count, &buffer.stack.locations[i]))
            return false;
    const size_t expected = stacks_count(stacks);
    return stacks_add(stacks, &buffer.stack) == expected;
}

static bool read_module(struct reader *reader, const json_t *item)
{
    struct stacks *stacks = &reader->observation->stacks;
    struct module_info module = { .path = "", .build_id = "" };
    return fields_read(module_fields, item, &module, &stacks->strings) && array_add(&stacks->modules, module);
}

/* An entry with the next index is new; one with an earlier index replaces that. */
#define READ_ENTRY(reader, item, list, fields, ...)                                             \
    ({                                                                                          \
        uint32_t index_;                                                                        \
        index_below(json_object_get(item, "index"), (list)->count + 1, &index_) &&              \
            (index_ < (list)->count || array_add(list, __VA_ARGS__)) &&                         \
            fields_read(fields, item, &(list)->items[index_], &(reader)->observation->strings); \
    })

static bool read_thread(struct reader *reader, const json_t *item)
{
    struct observation *observation = reader->observation;
    const int32_t tid = (int32_t)json_integer_value(json_object_get(item, "tid"));
    uint32_t index;
    if (!index_below(json_object_get(item, "index"), observation->threads.count + 1, &index) ||
        (index == observation->threads.count &&
         (observation_thread(observation, tid) ||
          !observation_add_thread(observation, &(struct observed_thread){ .tid = tid, .name = "" }))))
        return false;
    struct observed_thread *thread = &observation->threads.items[index];
    return thread->tid == tid && fields_read(thread_fields, item, thread, &observation->strings) &&
           thread->shard < CPUS_MAX && (thread->role != ROLE_SHARD || thread->shard >= 0);
}

static bool read_sleep(struct reader *reader, const json_t *item)
{
    struct observation *observation = reader->observation;
    if (!READ_ENTRY(reader, item, &observation->sleeps, sleep_fields, (struct sleep){ .call = "" }))
        return false;
    const struct sleep *sleep = &observation->sleeps.items[json_integer_value(json_object_get(item, "index"))];
    return sleep->thread < observation->threads.count && sleep->stack < stacks_count(&observation->stacks);
}

static bool read_occupant(struct reader *reader, const json_t *item)
{
    return READ_ENTRY(reader, item, &reader->observation->occupants, occupant_fields, (struct occupant){ .name = "" });
}

static bool read_cpu(struct reader *reader, const json_t *item)
{
    return READ_ENTRY(reader, item, &reader->observation->cpu_usage, cpu_usage_fields, (struct cpu_usage){ 0 });
}

static bool read_interrupt(struct reader *reader, const json_t *item)
{
    return READ_ENTRY(reader, item, &reader->observation->interrupts, interrupt_fields, (struct interrupt_rate){ 0 });
}

static bool read_first_reading(struct reader *reader, const json_t *item)
{
    return READ_ENTRY(reader, item, &reader->observation->before.values, reading_fields,
                      (struct reading){ .group = "" });
}

static bool read_last_reading(struct reader *reader, const json_t *item)
{
    return READ_ENTRY(reader, item, &reader->observation->after.values, reading_fields,
                      (struct reading){ .group = "" });
}

/* Columns of equal length; each time is in microseconds after the one before it. */
static bool read_samples(struct reader *reader, const json_t *columns)
{
    struct observation *observation = reader->observation;
    const json_t *stacks = json_object_get(columns, "stack");
    const json_t *threads = json_object_get(columns, "thread");
    const json_t *cpus = json_object_get(columns, "cpu");
    const json_t *files = json_object_get(columns, "file");
    const json_t *times = json_object_get(columns, "step_us");
    uint64_t time_ns = 0;
    for (size_t i = 0; i < json_array_size(stacks); i++) {
        struct tally tally = { .cpu = (int32_t)json_integer_value(json_array_get(cpus, i)), .count = 1 };
        const char *file = "";
        time_ns += (uint64_t)json_integer_value(json_array_get(times, i)) * 1000;
        if (!index_below(json_array_get(stacks, i), stacks_count(&observation->stacks), &tally.stack) ||
            !index_below(json_array_get(threads, i), observation->threads.count, &tally.thread) ||
            !string_at(reader, json_array_get(files, i), &file) || tally.cpu >= CPUS_MAX)
            return false;
        tally.file = *file ? file : NULL;
        if (range_holds(reader->range, time_ns) && !observation_add_sample(observation, tally, time_ns))
            return false;
    }
    return true;
}

static bool read_runtime(struct recorded *recorded, const json_t *object)
{
    runtime_free(recorded->runtime);
    struct runtime *runtime = recorded->runtime = runtime_new(NULL, NULL);
    if (!runtime || !fields_read(runtime_fields, object, runtime, &runtime->strings) || !runtime->name)
        return false;
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(object, "frames"), i, item)
        if (!array_add(&runtime->frames, (struct frame_rule){ .pattern = "" }) ||
            !fields_read(frame_rule_fields, item, array_last(&runtime->frames), &runtime->strings))
            return false;
    return read_strings(json_object_get(object, "background"), &runtime->strings, &runtime->background_groups) &&
           read_strings(json_object_get(object, "wait_calls"), &runtime->strings, &runtime->wait_calls) &&
           read_strings(json_object_get(object, "pools"), &runtime->strings, &runtime->pool_threads);
}

static bool read_part(struct reader *reader, const json_t *part)
{
    /* Each list may refer to those before it. */
    static const struct {
        const char *key;
        bool (*read)(struct reader *reader, const json_t *item);
    } lists[] = {
        { "modules", read_module },
        { "locations", read_location },
        { "names", read_name },
        { "stacks", read_stack },
        { "threads", read_thread },
        { "sleeps", read_sleep },
        { "occupants", read_occupant },
        { "cpus", read_cpu },
        { "interrupts", read_interrupt },
        { "first_readings", read_first_reading },
        { "last_readings", read_last_reading },
    };
    struct observation *observation = reader->observation;
    if (reader->ended || !read_strings(json_object_get(part, "strings"), &observation->strings, &reader->strings) ||
        !read_strings(json_object_get(part, "remarks"), &observation->strings, &observation->remarks) ||
        !fields_read(window_fields, json_object_get(part, "window"), observation, &observation->strings) ||
        observation->end_ns < observation->start_ns ||
        (json_object_get(part, "runtime") && !read_runtime(reader->recorded, json_object_get(part, "runtime"))))
        return false;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        size_t i;
        const json_t *item;
        json_array_foreach (json_object_get(part, lists[list].key), i, item)
            if (!lists[list].read(reader, item))
                return false;
    }
    reader->ended = json_is_true(json_object_get(part, "last"));
    return read_samples(reader, json_object_get(part, "samples")) &&
           (!range_is_set(reader->range) || range_note(&reader->totals, reader->range, observation));
}

static int read_header(struct reader *reader, const json_t *header, sk_error *error)
{
    const char *format = json_string_value(json_object_get(header, "format"));
    const json_int_t version = json_integer_value(json_object_get(header, "version"));
    if (!format || !equal(format, RECORDING_FORMAT) || version < 1)
        return fail(error, SK_BAD_INPUT,
                    "is compressed, but is not a recording; unpack it first if it holds folded stacks");
    if (version > RECORDING_VERSION)
        return fail(error, SK_BAD_INPUT,
                    "is a recording of version %lld, and this shardprof reads up to %d; use a newer one", version,
                    RECORDING_VERSION);
    reader->recorded->threshold = json_number_value(json_object_get(header, "threshold"));
    reader->recorded->flags = (json_is_true(json_object_get(header, "polling")) ? SK_PROFILE_POLLING : 0U) |
                              (json_is_true(json_object_get(header, "pegged")) ? SK_PROFILE_HOTTEST : 0U);
    reader->has_header = true;
    return 0;
}

static size_t most_values(const char *line, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; length > LONG_LINE_BYTES && i < length; i++)
        count += line[i] == ',' || line[i] == '[' || line[i] == '{';
    return count;
}

static int check_size(const struct reader *reader, sk_error *error)
{
    const struct observation *own = reader->observation;
    const size_t entries = own->threads.count + own->sleeps.count + own->occupants.count + own->cpu_usage.count +
                           own->interrupts.count + own->before.values.count + own->after.values.count +
                           own->remarks.count;
    return stacks_check_size(&own->stacks,
                             own->strings.bytes + own->tally_keys.bytes + entries * ENTRY_BYTES +
                                 reader->strings.count * sizeof(char *),
                             error);
}

static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct reader *reader = context;
    const size_t values = most_values(line, length);
    const uint64_t room_bytes = reader->observation->stacks.room_bytes;
    if (values <= VALUE_LIMIT && room_bytes && values * VALUE_BYTES > room_bytes / 2)
        return fail(error, SK_NO_MEMORY,
                    "has a line that does not fit our memory; give a larger --memory, or read it where more is free");
    if (values > VALUE_LIMIT)
        return fail(error, SK_BAD_INPUT, "has a line with more than the limit of %d values; copy it again",
                    VALUE_LIMIT);
    scoped_json json_t *object = json_loadb(line, length, 0, NULL);
    reader->line_count++;
    if (!reader->has_header)
        return read_header(reader, object, error);
    return read_part(reader, object)
               ? check_size(reader, error)
               : fail(error, SK_BAD_INPUT, "is damaged in line %zu; copy it again", reader->line_count);
}

static int feed(void *lines, const char *bytes, size_t length, sk_error *error)
{
    return lines_feed(lines, bytes, length, error);
}

static int read_all(struct reader *reader, FILE *file, sk_error *error)
{
    struct observation *observation = reader->observation;
    scoped(lines_free) struct lines lines = {
        .limit_bytes = LINE_LIMIT_BYTES, .total_limit_bytes = TOTAL_LIMIT_BYTES, .handle = on_line, .context = reader
    };
    scoped(gunzip_free) struct gunzip gunzip = { 0 };
    char block[16384];
    for (size_t length; (length = fread(block, 1, sizeof block, file)) > 0;)
        if (gunzip_feed(&gunzip, block, length, feed, &lines, error) < 0)
            return -1;
    if (reader->line_count < 2)
        return fail(error, SK_BAD_INPUT, "ends before its first second of samples; record again, or copy it again");
    array_sort(&observation->before.values, compare_readings);
    array_sort(&observation->after.values, compare_readings);
    const bool cut = !gunzip.whole || !reader->ended;
    observation->incomplete = observation->incomplete || cut;
    if (cut)
        observation_remark(observation, "the recording is incomplete: it was cut off after %.1f s",
                           observation_window_ns(observation) / 1e9);
    return 0;
}

int recording_read(FILE *file, const char *file_name, const struct time_range *range, struct observation *observation,
                   struct recorded *recorded, sk_error *error)
{
    struct reader reader = { .range = range, .observation = observation, .recorded = recorded };
    sk_error cause;
    int result = read_all(&reader, file, &cause);
    if (result < 0)
        error_set(error, cause.status, "%s%s %s", file_name, after_prefix(cause.message, "the ") ? ":" : "",
                  cause.message);
    else if (range_is_set(range))
        result = range_apply(&reader.totals, range, observation, error);
    range_totals_free(&reader.totals);
    array_free(&reader.strings);
    return result;
}

bool recording_made_by(int fd, const char *maker)
{
    char line[1024];
    gzFile file = gzdopen(dup(fd), "r");
    json_t *header = file && gzgets(file, line, sizeof line) ? json_loads(line, 0, NULL) : NULL;
    const char *own = json_string_value(json_object_get(header, "made_by"));
    const bool same = own && equal(own, maker);
    json_decref(header);
    gzclose(file);
    return same;
}
