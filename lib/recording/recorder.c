#include "recording/recorder.h"

#include "base/gzip.h"
#include "base/number.h"
#include "base/output_file.h"
#include "output/json.h"
#include "recording/digest.h"
#include "recording/json_line.h"
#include "recording/schema.h"

#include <inttypes.h>

/* A part is one line, which the reader holds whole, at some fifty bytes a value. */
#define PART_ROWS 2000
#define PART_ENTRIES 500
#define PART_TABLE_BYTES ((size_t)32 << 10)
/* Of compression, for what runs all the time. */
#define UNATTENDED_LEVEL 2

struct written_location {
    uint32_t number;  /* its index in the file plus one; 0 until it is written */
    uint32_t version; /* its first frame as it was last written, plus one; 0 without any */
};

struct recorder {
    struct output_file file;
    struct gzip gzip;
    struct pool strings;
    size_t strings_written, modules_written, stacks_written, remarks_written;
    size_t tasks_written, series_written;
    ARRAY(uint32_t) thread_revisions;         /* as each was last written */
    ARRAY(struct written_location) locations; /* by their index in the trace */
    uint32_t locations_written;
    const char *runtime_written;
};

static bool write_line(struct recorder *recorder, const struct text *line, int flush)
{
    if (line->exhausted)
        return false;
    gzip_write(&recorder->gzip, line->data, line->length, Z_NO_FLUSH);
    gzip_write(&recorder->gzip, "\n", 1, flush);
    return true;
}

struct recorder *recorder_open(const char *path, const struct recording_head *head, sk_error *error)
{
    const sk_profile_options *options = head->options;
    scoped(recorder_close_scoped) struct recorder *recorder = allocated(calloc(1, sizeof *recorder), error);
    if (!recorder || output_file_open(&recorder->file, path, error) < 0 ||
        gzip_begin(&recorder->gzip, recorder->file.stream, error) < 0)
        return NULL;
    /* zlib is done with it after the first line. */
    gz_header header = { .extra = (Bytef *)head->digest, .extra_len = DIGEST_BYTES };
    if (head->digest) {
        deflateSetHeader(&recorder->gzip.state, &header);
        deflateParams(&recorder->gzip.state, UNATTENDED_LEVEL, Z_DEFAULT_STRATEGY);
    }
    json_t *line =
        json_pack("{ss si ss ss sf sb sb}", "format", RECORDING_FORMAT, "version", RECORDING_VERSION, "made_by",
                  head->made_by, "shardkit", SHARDKIT_VERSION, "threshold", options->threshold, "polling",
                  !!(options->flags & SK_PROFILE_POLLING), "pegged", !!(options->flags & SK_PROFILE_HOTTEST));
    if (options->latency_ms > 0)
        json_set(line, "latency_ms", json_real(options->latency_ms));
    if (head->lead_ns)
        json_set(line, "lead_ns", json_integer((json_int_t)head->lead_ns));
    scoped_text struct text text = { 0 };
    json_line_value(&text, line);
    return allocated(write_line(recorder, &text, Z_NO_FLUSH) ? take(recorder) : NULL, error);
}

int recorder_descriptor(const struct recorder *recorder)
{
    return fileno(recorder->file.stream);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    gzip_free(&recorder->gzip);
    output_file_close(&recorder->file);
    pool_free(&recorder->strings);
    array_free(&recorder->locations);
    array_free(&recorder->thread_revisions);
    free(recorder);
}

static void add_member(struct text *part, const char *key, json_t *value)
{
    json_line_key(part, key);
    json_line_value(part, value);
}

static void add_string_index(struct recorder *recorder, struct text *list, const char *string)
{
    json_line_integer(list, pool_add(&recorder->strings, string, strlen(string)));
}

/* Adds a list under `key` unless it is empty. */
static void add_list(json_t *object, const char *key, json_t *list)
{
    if (json_array_size(list))
        json_object_set(object, key, list);
    json_decref(list);
}

/* Returns how many values that was. */
static size_t add_location(struct recorder *recorder, struct text *list, const struct stacks *stacks,
                           const struct location *location)
{
    const int flags = (location->unnamed || !location->frame_count ? LOCATION_UNNAMED : 0) |
                      (location->naming == NAMING_NONE ? LOCATION_PENDING : 0) | (location->spins ? LOCATION_SPINS : 0);
    scoped_text struct text address = { 0 };
    json_line_open(list, NULL, '[');
    text_add(list, "%" PRIu32 ",\"%" PRIx64 "\",%d", location->module, location->offset, flags);
    if (!location->frame_count)
        text_add(&address, "%s+0x%" PRIx64, base_name(stacks->modules.items[location->module].path), location->offset);
    for (uint32_t i = 0; i == 0 || i < location->frame_count; i++) {
        const struct source_frame frame = location->frame_count
                                              ? stacks->frames.items[location->first_frame + i]
                                              : (struct source_frame){ .function = text_string(&address), .file = "" };
        add_string_index(recorder, list, frame.function);
        add_string_index(recorder, list, frame.file);
        json_line_integer(list, frame.line);
    }
    json_line_close(list, ']');
    return 3 + 3 * most_of(1, location->frame_count);
}

static size_t add_stack(const struct recorder *recorder, struct text *list, const struct stack *stack)
{
    json_line_open(list, NULL, '[');
    json_line_integer(list, stack->truncated);
    for (uint32_t i = 0; i < stack->depth; i++)
        json_line_integer(list, recorder->locations.items[stack->locations[i]].number - 1);
    json_line_close(list, ']');
    return 1 + (size_t)stack->depth;
}

/* Returns whether that was all of them. Each value takes at least two bytes. */
static bool add_new_stacks(struct recorder *recorder, const struct stacks *stacks, struct text *part)
{
    const size_t limit = recorder->strings.bytes + PART_TABLE_BYTES;
    size_t bytes = 0;
    size_t list = json_line_open(part, "modules", '[');
    while (recorder->modules_written < stacks->modules.count)
        json_line_value(part, fields_json(module_fields, &stacks->modules.items[recorder->modules_written++]));
    json_line_close_or_drop(part, list);
    scoped_text struct text renamed = { 0 };
    size_t next = 0;
    list = json_line_open(part, "locations", '[');
    for (; next < stacks->locations.count && recorder->strings.bytes + bytes < limit; next++) {
        const struct location *location = &stacks->locations.items[next];
        const uint32_t version = location->frame_count ? location->first_frame + 1 : 0;
        if (next == recorder->locations.count && !array_add(&recorder->locations, (struct written_location){ 0 })) {
            recorder->strings.exhausted = true;
            break;
        }
        struct written_location *written = &recorder->locations.items[next];
        const bool is_new = !written->number;
        if (is_new ? location->is_unused : written->version == version)
            continue;
        bytes += 2 * add_location(recorder, is_new ? part : &renamed, stacks, location);
        *written = (struct written_location){ is_new ? ++recorder->locations_written : written->number, version };
    }
    json_line_close_or_drop(part, list);
    list = json_line_open(part, "names", '[');
    text_add_bytes(part, renamed.data, renamed.length);
    part->exhausted |= renamed.exhausted;
    json_line_close_or_drop(part, list);
    list = json_line_open(part, "stacks", '[');
    while (next == stacks->locations.count && recorder->stacks_written < stacks_count(stacks) &&
           recorder->strings.bytes + bytes < limit)
        bytes += 2 * add_stack(recorder, part, stacks_get(stacks, (uint32_t)recorder->stacks_written++));
    json_line_close_or_drop(part, list);
    return next == stacks->locations.count && recorder->stacks_written == stacks_count(stacks);
}

static json_t *section_json(const struct section *section)
{
    json_t *entries = json_array();
    array_each (entry, &section->entries)
        json_array_append_new(entries, json_pack("[s o]", entry->key, json_text(entry->value)));
    json_t *object = fields_json(section_fields, section);
    json_set(object, "entries", entries);
    return object;
}

static json_t *runtime_json(const struct runtime *runtime)
{
    json_t *frames = json_array();
    array_each (rule, &runtime->frames)
        json_array_append_new(frames, fields_json(frame_rule_fields, rule));
    json_t *object = fields_json(runtime_fields, runtime);
    json_t *sections = json_array();
    array_each (section, &runtime->sections)
        json_array_append_new(sections, section_json(section));
    add_list(object, "frames", frames);
    add_list(object, "sections", sections);
    add_list(object, "background", json_strings(&runtime->background_groups));
    add_list(object, "background_io", json_strings(&runtime->background_classes));
    add_list(object, "wait_calls", json_strings(&runtime->wait_calls));
    add_list(object, "library", json_strings(&runtime->library_frames));
    add_list(object, "glue", json_strings(&runtime->glue_frames));
    for (size_t kind = OVERHEAD_EXCEPTIONS; kind < OVERHEAD_COUNT; kind++)
        add_list(object, overhead_names[kind], json_strings(&runtime->overhead_frames[kind]));
    add_list(object, "pools", json_strings(&runtime->pool_threads));
    return object;
}

/* Returns whether that was all of them. */
static bool add_new_entries(struct recorder *recorder, const struct trace *trace, struct text *part)
{
    size_t room = PART_ENTRIES;
    size_t list = json_line_open(part, "threads", '[');
    for (size_t i = 0; i < trace->threads.count && room; i++) {
        const struct trace_thread *thread = &trace->threads.items[i];
        if (i < recorder->thread_revisions.count && recorder->thread_revisions.items[i] == thread->revision)
            continue;
        if (i < recorder->thread_revisions.count)
            recorder->thread_revisions.items[i] = thread->revision;
        else
            recorder->strings.exhausted |= !array_add(&recorder->thread_revisions, thread->revision);
        json_t *entry = fields_json(thread_fields, thread);
        json_object_set_new(entry, "index", json_integer((json_int_t)i));
        json_line_value(part, entry);
        room--;
    }
    json_line_close_or_drop(part, list);
    for (list = json_line_open(part, "tasks", '['); room && recorder->tasks_written < trace->tasks.count; room--)
        json_line_value(part, fields_json(task_fields, &trace->tasks.items[recorder->tasks_written++]));
    json_line_close_or_drop(part, list);
    for (list = json_line_open(part, "series", '['); room && recorder->series_written < trace->series.list.count;
         room--)
        json_line_value(part, fields_json(series_fields, &trace->series.list.items[recorder->series_written++]));
    json_line_close_or_drop(part, list);
    return room;
}

/* The next rows of the last segment, after the `done` ones. Returns whether that was all of them. */
static bool add_rows(struct recorder *recorder, const struct trace *trace, size_t *done, struct text *part)
{
    const struct segment *segment = array_last(&trace->segments);
    const uint64_t origin_ns = trace->origin.started_monotonic_ns;
    const size_t points = least_of(less_or_zero(segment->points.count, *done), PART_ROWS);
    const size_t first = less_or_zero(*done, segment->points.count);
    const size_t events = least_of(segment->events.count - first, PART_ROWS - points);
    add_member(part, "segment", fields_json(segment_fields, segment));
    if (points)
        columns_write(part, "points", &(struct columns){ point_fields, sizeof(struct point), origin_ns },
                      segment->points.items + *done, points);
    json_line_open(part, "events", '{');
    scoped_array event_array rows = { 0 };
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++, rows.count = 0) {
        for (size_t i = first; i < first + events; i++)
            recorder->strings.exhausted |=
                segment->events.items[i].kind == kind && !array_add(&rows, segment->events.items[i]);
        if (rows.count)
            columns_write(part, event_kind_names[kind],
                          &(struct columns){ event_fields, sizeof(struct event), origin_ns }, rows.items, rows.count);
    }
    json_line_close(part, '}');
    *done += points + events;
    return *done == segment->points.count + segment->events.count;
}

static void add_new_strings(struct recorder *recorder, const struct trace *trace, struct text *part)
{
    size_t list = json_line_open(part, "strings", '[');
    while (recorder->strings_written < recorder->strings.entries.count)
        json_line_value(part, json_text(recorder->strings.entries.items[recorder->strings_written++].bytes));
    json_line_close_or_drop(part, list);
    list = json_line_open(part, "remarks", '[');
    while (recorder->remarks_written < trace->remarks.count)
        json_line_value(part, json_text(trace->remarks.items[recorder->remarks_written++]));
    json_line_close_or_drop(part, list);
}

int recorder_write(struct recorder *recorder, const struct trace *trace, const struct runtime *runtime, bool last,
                   sk_error *error)
{
    size_t done = 0;
    for (bool whole = false; !whole;) {
        scoped_text struct text part = { 0 };
        json_line_open(&part, NULL, '{');
        add_member(&part, "trace", fields_json(trace_fields, trace));
        if (runtime && (!recorder->runtime_written || !equal(recorder->runtime_written, runtime->name))) {
            recorder->runtime_written = pool_string(&recorder->strings, runtime->name);
            add_member(&part, "runtime", runtime_json(runtime));
        }
        /* What refers to the tables waits until they are all written. */
        whole = add_new_stacks(recorder, &trace->stacks, &part) && add_new_entries(recorder, trace, &part) &&
                add_rows(recorder, trace, &done, &part);
        add_new_strings(recorder, trace, &part);
        if (last && whole)
            add_member(&part, "last", json_true());
        json_line_close(&part, '}');
        if (!write_line(recorder, &part,
                        !whole ? Z_NO_FLUSH
                        : last ? Z_FINISH
                               : Z_SYNC_FLUSH) ||
            recorder->strings.exhausted)
            return fail_memory(error);
    }
    return last ? output_file_commit(&recorder->file, error) : output_file_publish(&recorder->file, error);
}
