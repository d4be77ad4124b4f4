#include "format/recorder.h"

#include "base/output_file.h"
#include "format/gzip.h"
#include "format/json.h"
#include "import/fields.h"

#include <inttypes.h>

/* A part is one line, which the writer and the reader hold whole, at some fifty bytes a value. */
#define PART_SAMPLES 2000
#define PART_TABLE_BYTES ((size_t)32 << 10)

struct recorder {
    struct output_file file;
    struct gzip gzip;
    struct pool strings;
    size_t strings_written, modules_written, stacks_written, remarks_written;
    size_t samples_written;
    index_array first_frames; /* of each location as it was last written, plus one; 0 without any */
    const char *runtime_written;
    struct map hash_by_entry; /* of what was last written for each entry of each list */
};

static json_t *fields_json(const struct field *fields, const void *source);

static json_t *field_json(const struct field *field, const void *member)
{
    switch (field->kind) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_INT32:
    case FIELD_UINT32:
        return json_integer(*(const int32_t *)member);
    case FIELD_UINT64:
        return json_integer((json_int_t)(*(const uint64_t *)member & INT64_MAX));
    case FIELD_DOUBLE:
        return isfinite(*(const double *)member) ? json_real(*(const double *)member) : json_null();
    case FIELD_STRING:
        return json_text(*(const char *const *)member);
    case FIELD_CHARS:
        return json_text(member);
    case FIELD_CPUS:
        return json_cpus(*(const hwloc_bitmap_t *)member);
    case FIELD_ENUM:
        return json_string(((const char *const *)field->detail)[*(const unsigned *)member]);
    default:
        return fields_json(field->detail, member);
    }
}

static json_t *fields_json(const struct field *fields, const void *source)
{
    json_t *object = json_object();
    for (const struct field *field = fields; field->key; field++)
        json_object_set_new(object, field->key, field_json(field, (const char *)source + field->offset));
    return object;
}

static bool write_line(struct recorder *recorder, json_t *object, int flush)
{
    scoped_free char *line = object ? json_dumps(object, JSON_COMPACT) : NULL;
    json_decref(object);
    if (!line)
        return false;
    gzip_write(&recorder->gzip, line, strlen(line), Z_NO_FLUSH);
    gzip_write(&recorder->gzip, "\n", 1, flush);
    return true;
}

struct recorder *recorder_open(const char *path, const char *made_by, const sk_profile_options *options,
                               sk_error *error)
{
    scoped(recorder_close_scoped) struct recorder *recorder = allocated(calloc(1, sizeof *recorder), error);
    if (!recorder || output_file_open(&recorder->file, path, error) < 0 ||
        gzip_begin(&recorder->gzip, recorder->file.stream, error) < 0)
        return NULL;
    write_line(recorder,
               json_pack("{ss si ss ss sf sb sb}", "format", RECORDING_FORMAT, "version", RECORDING_VERSION, "made_by",
                         made_by, "shardkit", SHARDKIT_VERSION, "threshold", options->threshold, "polling",
                         !!(options->flags & SK_PROFILE_POLLING), "pegged", !!(options->flags & SK_PROFILE_HOTTEST)),
               Z_NO_FLUSH);
    return take(recorder);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    gzip_free(&recorder->gzip);
    output_file_close(&recorder->file);
    pool_free(&recorder->strings);
    array_free(&recorder->first_frames);
    map_free(&recorder->hash_by_entry);
    free(recorder);
}

static void append_number(json_t *list, int64_t number)
{
    json_array_append_new(list, json_integer(number));
}

static void append_string_index(struct recorder *recorder, json_t *list, const char *string)
{
    append_number(list, pool_add(&recorder->strings, string, strlen(string)));
}

/* Adds a list under `key` unless it is empty. */
static void add_list(json_t *part, const char *key, json_t *list)
{
    if (json_array_size(list))
        json_object_set(part, key, list);
    json_decref(list);
}

static json_t *location_json(struct recorder *recorder, const struct stacks *stacks, const struct location *location)
{
    json_t *item = json_pack("[i o i]", (int)location->module, json_sprintf("%" PRIx64, location->offset),
                             location->frame_count ? location->unnamed : LOCATION_PENDING);
    scoped_text struct text address = { 0 };
    if (!location->frame_count)
        text_add(&address, "%s+0x%" PRIx64, base_name(stacks->modules.items[location->module].path), location->offset);
    for (uint32_t i = 0; i == 0 || i < location->frame_count; i++) {
        const struct source_frame frame = location->frame_count
                                              ? stacks->frames.items[location->first_frame + i]
                                              : (struct source_frame){ .function = text_string(&address), .file = "" };
        append_string_index(recorder, item, frame.function);
        append_string_index(recorder, item, frame.file);
        append_number(item, frame.line);
    }
    return item;
}

/* Returns whether that was all of them. Each value takes at least two bytes. */
static bool add_new_stacks(struct recorder *recorder, const struct stacks *stacks, json_t *part)
{
    const size_t limit = recorder->strings.bytes + PART_TABLE_BYTES;
    size_t bytes = 0;
    json_t *list = json_array();
    for (; recorder->modules_written < stacks->modules.count; recorder->modules_written++)
        json_array_append_new(list, fields_json(module_fields, &stacks->modules.items[recorder->modules_written]));
    add_list(part, "modules", list);
    json_t *renamed = json_array();
    size_t next = 0;
    for (list = json_array(); next < stacks->locations.count && recorder->strings.bytes + bytes < limit; next++) {
        const struct location *location = &stacks->locations.items[next];
        const uint32_t version = location->frame_count ? location->first_frame + 1 : 0;
        const bool is_new = next == recorder->first_frames.count;
        if (is_new ? !array_add(&recorder->first_frames, version) : recorder->first_frames.items[next] == version) {
            recorder->strings.exhausted |= is_new;
            continue;
        }
        json_t *item = location_json(recorder, stacks, location);
        recorder->first_frames.items[next] = version;
        bytes += 2 * json_array_size(item);
        json_array_append_new(is_new ? list : renamed, item);
    }
    add_list(part, "locations", list);
    add_list(part, "names", renamed);
    for (list = json_array();
         recorder->stacks_written < stacks_count(stacks) && recorder->strings.bytes + bytes < limit;
         recorder->stacks_written++) {
        const struct stack *stack = stacks_get(stacks, (uint32_t)recorder->stacks_written);
        json_t *item = json_pack("[i]", (int)stack->truncated);
        for (uint32_t i = 0; i < stack->depth; i++)
            append_number(item, stack->locations[i]);
        bytes += 2 * json_array_size(item);
        json_array_append_new(list, item);
    }
    add_list(part, "stacks", list);
    return next == stacks->locations.count && recorder->stacks_written == stacks_count(stacks);
}

static void add_changed(struct recorder *recorder, json_t *part, const char *key, const struct field *fields,
                        const void *items, size_t count, size_t item_size)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        scoped_json json_t *entry = fields_json(fields, (const char *)items + i * item_size);
        scoped_free char *text = json_dumps(entry, JSON_COMPACT);
        const uint64_t slot = key_of_pair((uint32_t)crc32_z(0, (const Bytef *)key, strlen(key)), (uint32_t)i);
        const uint32_t hash = text ? (uint32_t)crc32_z(0, (const Bytef *)text, strlen(text)) >> 1 : 0;
        if (map_get(&recorder->hash_by_entry, slot) == hash)
            continue;
        map_put(&recorder->hash_by_entry, slot, hash);
        json_object_set_new(entry, "index", json_integer((json_int_t)i));
        json_array_append(list, entry);
    }
    add_list(part, key, list);
}

#define ADD_CHANGED(key, fields, list) \
    add_changed(recorder, part, key, fields, (list)->items, (list)->count, sizeof *(list)->items)

static json_t *samples_json(struct recorder *recorder, const struct timed_sample *samples, size_t count)
{
    enum {
        STEP,
        THREAD,
        STACK,
        CPU,
        FILE_NAME,
        COLUMNS
    };
    json_t *columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = json_array();
    int64_t last_us = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t time_us = (int64_t)(samples[i].time_ns / 1000);
        append_number(columns[STEP], time_us - last_us);
        append_number(columns[THREAD], samples[i].thread);
        append_number(columns[STACK], samples[i].stack);
        append_number(columns[CPU], samples[i].cpu);
        append_string_index(recorder, columns[FILE_NAME], samples[i].file ? samples[i].file : "");
        last_us = time_us;
    }
    return json_pack("{so so so so so}", "step_us", columns[STEP], "thread", columns[THREAD], "stack", columns[STACK],
                     "cpu", columns[CPU], "file", columns[FILE_NAME]);
}

static json_t *runtime_json(const struct runtime *runtime)
{
    json_t *frames = json_array();
    array_each (rule, &runtime->frames)
        json_array_append_new(frames, fields_json(frame_rule_fields, rule));
    json_t *object = fields_json(runtime_fields, runtime);
    add_list(object, "frames", frames);
    add_list(object, "background", json_strings(&runtime->background_groups));
    add_list(object, "wait_calls", json_strings(&runtime->wait_calls));
    add_list(object, "pools", json_strings(&runtime->pool_threads));
    return object;
}

static void add_entries(struct recorder *recorder, const struct observation *observation, json_t *part)
{
    ADD_CHANGED("threads", thread_fields, &observation->threads);
    ADD_CHANGED("sleeps", sleep_fields, &observation->sleeps);
    ADD_CHANGED("occupants", occupant_fields, &observation->occupants);
    ADD_CHANGED("cpus", cpu_usage_fields, &observation->cpu_usage);
    ADD_CHANGED("interrupts", interrupt_fields, &observation->interrupts);
    ADD_CHANGED("first_readings", reading_fields, &observation->before.values);
    ADD_CHANGED("last_readings", reading_fields, &observation->after.values);
}

static void add_new_strings(struct recorder *recorder, const struct observation *observation, json_t *part)
{
    json_t *list = json_array();
    for (; recorder->strings_written < recorder->strings.entries.count; recorder->strings_written++)
        json_array_append_new(list, json_text(recorder->strings.entries.items[recorder->strings_written].bytes));
    add_list(part, "strings", list);
    for (list = json_array(); recorder->remarks_written < observation->remarks.count; recorder->remarks_written++)
        json_array_append_new(list, json_text(observation->remarks.items[recorder->remarks_written]));
    add_list(part, "remarks", list);
}

int recorder_write(struct recorder *recorder, const struct observation *observation, const struct runtime *runtime,
                   bool last, sk_error *error)
{
    size_t done = recorder->samples_written;
    bool has_entries = false;
    for (bool more = true; more;) {
        json_t *part = json_pack("{so}", "window", fields_json(window_fields, observation));
        if (runtime && (!recorder->runtime_written || !equal(recorder->runtime_written, runtime->name))) {
            recorder->runtime_written = pool_string(&recorder->strings, runtime->name);
            json_object_set_new(part, "runtime", runtime_json(runtime));
        }
        /* What refers to a stack waits until they are all written. */
        if (add_new_stacks(recorder, &observation->stacks, part)) {
            const size_t count =
                observation->timeline.count - done < PART_SAMPLES ? observation->timeline.count - done : PART_SAMPLES;
            if (!has_entries)
                add_entries(recorder, observation, part);
            has_entries = true;
            if (count)
                json_object_set_new(part, "samples", samples_json(recorder, observation->timeline.items + done, count));
            done += count;
            more = done < observation->timeline.count;
        }
        add_new_strings(recorder, observation, part);
        if (last && !more)
            json_object_set_new(part, "last", json_true());
        if (!write_line(recorder, part, last && !more ? Z_FINISH : Z_SYNC_FLUSH) || recorder->strings.exhausted)
            return fail_memory(error);
    }
    recorder->samples_written = done;
    return last ? output_file_commit(&recorder->file, error) : output_file_publish(&recorder->file, error);
}

void recorder_rewind(struct recorder *recorder)
{
    recorder->samples_written = 0;
}
