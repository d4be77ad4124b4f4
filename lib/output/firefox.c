/* The Firefox Profiler's processed format, as src/types/profile.ts of firefox-devtools/profiler defines it.
 * One shard at a time is built and written. */
#include "output/exports.h"

#include "base/clock.h"
#include "base/gzip.h"
#include "base/number.h"
#include "output/firefox_tables.h"
#include "output/firefox_timeline.h"
#include "output/json.h"

#include <inttypes.h>

/* The last in which each thread has all its own tables. The Firefox Profiler upgrades any version; Perfetto upgrades
 * none, and has read this layout the longest. */
#define PROCESSED_VERSION 55
#define GECKO_VERSION 31

#define MARKER_PHASE_INTERVAL "1"
#define RESOURCE_LIBRARY "1"

/* Above any of Linux's, for a thread or process whose id is not known. The viewers tell tracks apart by these. */
#define FIRST_SPARE_ID (1 << 22)

#define BUFFER_BYTES 65536

/* After those of the states on a CPU. */
enum {
    CATEGORY_STALL = ON_CPU_STATES,
    CATEGORY_MIXED,
    CATEGORY_COUNT
};

struct writer {
    struct gzip gzip;
    struct text buffer;
    bool exhausted;
};

static void writer_free(struct writer *writer)
{
    gzip_free(&writer->gzip);
    text_free(&writer->buffer);
}

static void drain(struct writer *writer, int flush)
{
    if (flush == Z_NO_FLUSH && writer->buffer.length < BUFFER_BYTES)
        return;
    writer->exhausted |= writer->buffer.exhausted;
    gzip_write(&writer->gzip, writer->buffer.data, writer->buffer.length, flush);
    text_cut(&writer->buffer, 0);
}

#define put(writer, ...) (text_add(&(writer)->buffer, __VA_ARGS__), drain(writer, Z_NO_FLUSH))

/* Writes "key":[...], and a comma. The statement that follows writes each row's value. */
#define put_column(writer, key, row, count) \
    for (size_t row = (put(writer, "\"%s\":[", key), 0); begin_row(writer, row, count); (row)++)

static bool begin_row(struct writer *writer, size_t row, size_t count)
{
    if (row == count)
        put(writer, "],");
    else if (row)
        text_add_bytes(&writer->buffer, ",", 1);
    return row < count;
}

/* Takes over the value. */
static void put_json(struct writer *writer, json_t *value)
{
    scoped_json json_t *own = value;
    scoped_free char *text = json_dumps(own, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    writer->exhausted |= !text;
    put(writer, "%s", text ? text : "");
}

/* By hand, since the caller's locale may have a comma. */
static void put_ms(struct writer *writer, uint64_t time_us)
{
    put(writer, "%" PRIu64 ".%03" PRIu64, time_us / 1000, time_us % 1000);
}

static void put_constant(struct writer *writer, const char *key, size_t count, const char *value)
{
    put_column (writer, key, row, count)
        put(writer, "%s", value);
}

/* `none` stands for NO_INDEX. */
static void put_indexes(struct writer *writer, const char *key, const struct pool *table, size_t column,
                        const char *none)
{
    put_column (writer, key, row, table->entries.count) {
        const uint32_t index = firefox_cell(table, row, column);
        if (index == NO_INDEX)
            put(writer, "%s", none);
        else
            put(writer, "%" PRIu32, index);
    }
}

static void end_table(struct writer *writer, size_t count)
{
    put(writer, "\"length\":%zu},", count);
}

/* Without this the graph would show a shard as busy through its sleeps. It cuts off what exceeds the time since the
 * sample before, so that part is carried over to the next. */
static void put_cpu_time(struct writer *writer, const timed_sample_array *samples, double sample_us)
{
    double owed_us = 0;
    put_column (writer, "threadCPUDelta", row, samples->count) {
        const struct timed_sample *sample = &samples->items[row];
        owed_us += row ? (double)sample->weight * sample_us : 0;
        const double used_us = row ? floor(fmin(owed_us, (double)(sample->time_us - sample[-1].time_us))) : 0;
        owed_us -= used_us;
        put(writer, "%.0f", used_us);
    }
}

static void put_samples(struct writer *writer, const struct sample_timeline *timeline, const struct shard_ledger *shard,
                        struct firefox_tables *tables)
{
    const struct ledger *ledger = timeline->ledger;
    scoped_array timed_sample_array samples = { 0 };
    writer->exhausted |= shard->counts_length && !sample_timeline_list(timeline, shard, &samples);
    put(writer, "\"samples\":{\"weightType\":\"samples\",");
    put_column (writer, "stack", row, samples.count) {
        const uint32_t stack = samples.items[row].stack;
        put(writer, "%" PRIu32, firefox_add_stack(tables, &ledger->trace->stacks, stack, shard->classes[stack].state));
    }
    put_column (writer, "time", row, samples.count)
        put_ms(writer, samples.items[row].time_us);
    if (timeline->most_weight == 1)
        put(writer, "\"weight\":null,");
    else
        put_column (writer, "weight", row, samples.count)
            put(writer, "%" PRIu64, samples.items[row].weight);
    const double sample_us = shard->per_sample / 100 * window_seconds(ledger->window) * 1e6;
    if (sample_us > 0)
        put_cpu_time(writer, &samples, sample_us);
    end_table(writer, samples.count);
}

/* The viewer takes a field named "cause" for an index of a stack. */
static json_t *stall_json(const struct stall *stall)
{
    json_t *data = json_object();
    json_set(data, "type", json_string("Stall"));
    json_set(data, "reason", json_string(stall_cause_name(stall->cause)));
    if (stall->function)
        json_set(data, "function", json_text(stall->function));
    if (stall->detail)
        json_set(data, "detail", json_text(stall->detail));
    if (stall->stack)
        json_set(data, "frames", json_text(stall->stack));
    if (stall->ongoing)
        json_set(data, "ongoing", json_string("yes"));
    return data;
}

static void put_stalls(struct writer *writer, const struct sample_timeline *timeline, const struct shard_ledger *shard,
                       struct firefox_tables *tables)
{
    const struct stall *stalls = shard->stalls.items;
    const size_t count = shard->stalls.count;
    put(writer, "\"markers\":{");
    put_column (writer, "name", row, count)
        put(writer, "%" PRIu32, firefox_add_string(tables, "stall"));
    put_column (writer, "startTime", row, count)
        put_ms(writer, sample_timeline_us(timeline, stalls[row].start_ns));
    put_column (writer, "endTime", row, count) {
        const uint64_t length_ns = (uint64_t)llround(stalls[row].length_ms * (double)NS_PER_MS);
        put_ms(writer, sample_timeline_us(timeline, stalls[row].start_ns + length_ns));
    }
    put_constant(writer, "phase", count, MARKER_PHASE_INTERVAL);
    put_column (writer, "category", row, count)
        put(writer, "%d", CATEGORY_STALL);
    put_column (writer, "data", row, count)
        put_json(writer, stall_json(&stalls[row]));
    end_table(writer, count);
}

static void put_frames(struct writer *writer, const struct pool *frames)
{
    const size_t count = frames->entries.count;
    put(writer, "\"frameTable\":{");
    put_indexes(writer, "func", frames, 0, "null");
    put_indexes(writer, "category", frames, 1, "null");
    put_constant(writer, "subcategory", count, "0");
    put_constant(writer, "address", count, "-1");
    put_constant(writer, "inlineDepth", count, "0");
    put_constant(writer, "nativeSymbol", count, "null");
    put_constant(writer, "innerWindowID", count, "0");
    put_constant(writer, "line", count, "null");
    put_constant(writer, "column", count, "null");
    end_table(writer, count);
}

static void put_functions(struct writer *writer, const struct pool *functions)
{
    const size_t count = functions->entries.count;
    put(writer, "\"funcTable\":{");
    put_indexes(writer, "name", functions, 0, "null");
    put_indexes(writer, "resource", functions, 1, "-1");
    put_constant(writer, "isJS", count, "false");
    put_constant(writer, "relevantForJS", count, "false");
    put_constant(writer, "fileName", count, "null");
    put_constant(writer, "lineNumber", count, "null");
    put_constant(writer, "columnNumber", count, "null");
    end_table(writer, count);
}

static void put_tables(struct writer *writer, const struct firefox_tables *tables)
{
    put(writer, "\"stackTable\":{");
    put_indexes(writer, "prefix", &tables->nodes, 0, "null");
    put_indexes(writer, "frame", &tables->nodes, 1, "null");
    end_table(writer, tables->nodes.entries.count);
    put_frames(writer, &tables->frames);
    put_functions(writer, &tables->functions);
    put(writer, "\"resourceTable\":{");
    put_indexes(writer, "name", &tables->resources, 0, "null");
    put_indexes(writer, "lib", &tables->resources, 1, "null");
    put_constant(writer, "host", tables->resources.entries.count, "null");
    put_constant(writer, "type", tables->resources.entries.count, RESOURCE_LIBRARY);
    end_table(writer, tables->resources.entries.count);
    put(writer, "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],");
    end_table(writer, 0);
    put_column (writer, "stringArray", row, tables->strings.entries.count)
        put_json(writer, json_text(tables->strings.entries.items[row].bytes));
}

static const char *program_name(const struct trace *trace)
{
    return trace->name && *trace->name ? trace->name : "profile";
}

static void put_identity(struct writer *writer, const struct trace *trace, const struct trace_thread *thread,
                         size_t track)
{
    const int32_t pid = thread->pid > 0 ? thread->pid : trace->pid > 0 ? trace->pid : FIRST_SPARE_ID;
    put(writer, "\"pid\":\"%" PRId32 "\",\"tid\":%zu,\"name\":", pid,
        thread->tid > 0 ? (size_t)thread->tid : FIRST_SPARE_ID + 1 + track);
    if (thread->role == ROLE_SHARD)
        put(writer, "\"shard %" PRId32 "\"", thread->shard);
    else
        put_json(writer, json_text(*thread->name ? thread->name : "[unnamed]"));
    put(writer, ",\"processName\":");
    put_json(writer, json_text(program_name(trace)));
}

static void put_track(struct writer *writer, const struct sample_timeline *timeline, const struct shard_ledger *shard,
                      size_t track)
{
    scoped(firefox_tables_free) struct firefox_tables tables = { 0 };
    put(writer, "%s{", track ? "," : "");
    put_identity(writer, timeline->ledger->trace, shard->thread, track);
    /* A main thread's track would bear the name of its process. */
    put(writer, ",\"isMainThread\":false,\"showMarkersInTimeline\":true,");
    put_samples(writer, timeline, shard, &tables);
    put_stalls(writer, timeline, shard, &tables);
    put_tables(writer, &tables);
    put(writer, "\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
                "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[]}");
    writer->exhausted |= tables.exhausted;
}

static json_t *categories_json(void)
{
    /* The viewer gives the first grey category to a call whose samples are of several. */
    static const char *const colors[CATEGORY_COUNT] = {
        [STATE_WORK] = "blue",        [STATE_KERNEL] = "orange", [STATE_POLLING] = "green",
        [STATE_UNKNOWN] = "darkgrey", [CATEGORY_STALL] = "red",  [CATEGORY_MIXED] = "grey",
    };
    json_t *list = json_array();
    for (unsigned i = 0; i < CATEGORY_COUNT; i++) {
        const char *name = i < ON_CPU_STATES ? state_name((enum state)i) : i == CATEGORY_STALL ? "stall" : "mixed";
        json_array_append_new(list,
                              json_pack("{ss ss s[s]}", "name", name, "color", colors[i], "subcategories", "Other"));
    }
    return list;
}

static json_t *stall_schema_json(void)
{
    static const struct {
        const char *key, *label;
    } fields[] = { { "reason", "Cause" },
                   { "function", "Function" },
                   { "detail", "Call or task" },
                   { "frames", "Stack" },
                   { "ongoing", "Had not ended" } };
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_array_append_new(list, json_pack("{ss ss ss sb}", "key", fields[i].key, "label", fields[i].label, "format",
                                              "string", "searchable", true));
    json_t *schema = json_object();
    json_set(schema, "name", json_string("Stall"));
    json_set(schema, "description", json_string("The shard's loop stood still."));
    json_set(schema, "display", json_pack("[sss]", "marker-chart", "marker-table", "timeline-overview"));
    json_set(schema, "chartLabel", json_string("{marker.data.reason} {marker.data.function}"));
    json_set(schema, "tableLabel", json_string("{marker.data.reason} {marker.data.function}"));
    json_set(schema, "fields", list);
    return schema;
}

static json_t *meta_json(const struct sample_timeline *timeline, size_t tracks)
{
    const struct trace *trace = timeline->ledger->trace;
    json_t *meta = json_object();
    json_set(meta, "version", json_integer(GECKO_VERSION));
    json_set(meta, "preprocessedProfileVersion", json_integer(PROCESSED_VERSION));
    json_set(meta, "product", json_text(program_name(trace)));
    json_set(meta, "importedFrom", json_string("shardprof"));
    if (trace->origin.host)
        json_set(meta, "device", json_text(trace->origin.host));
    json_set(meta, "startTime", json_integer((json_int_t)trace->origin.started_unix_ms));
    if (timeline->end_us) {
        json_set(meta, "profilingStartTime", json_real((double)timeline->start_us / 1000));
        json_set(meta, "profilingEndTime", json_real((double)timeline->end_us / 1000));
    }
    json_set(meta, "interval", json_real((double)timeline->interval_us / 1000));
    json_set(meta, "sampleUnits", json_pack("{ss ss ss}", "time", "ms", "eventDelay", "ms", "threadCPUDelta", "µs"));
    json_set(meta, "processType", json_integer(0));
    json_set(meta, "stackwalk", json_integer(1));
    /* Or the viewer would send our modules' ids to a symbol server. */
    json_set(meta, "symbolicated", json_true());
    json_set(meta, "symbolicationNotSupported", json_true());
    json_set(meta, "usesOnlyOneStackType", json_true());
    json_set(meta, "sourceCodeIsNotOnSearchfox", json_true());
    json_set(meta, "categories", categories_json());
    json_set(meta, "markerSchema", json_pack("[o]", stall_schema_json()));
    /* Or it would hide the quiet shards, and order the rest by load. */
    json_t *visible = json_array();
    for (size_t track = 0; track < tracks; track++)
        json_array_append_new(visible, json_integer((json_int_t)track));
    json_set(meta, "initialVisibleThreads", visible);
    json_set(meta, "keepProfileThreadOrder", json_true());
    return meta;
}

static json_t *library_json(const struct module_info *module)
{
    json_t *library = json_object();
    json_set(library, "name", json_text(base_name(module->path)));
    json_set(library, "path", json_text(module->path));
    json_set(library, "debugName", json_text(base_name(module->path)));
    json_set(library, "debugPath", json_text(module->path));
    json_set(library, "codeId", json_text(*module->build_id ? module->build_id : NULL));
    json_set(library, "breakpadId", json_string(""));
    json_set(library, "arch", json_string(""));
    return library;
}

bool export_firefox(FILE *stream, const struct ledger *ledger, unsigned states)
{
    scoped(writer_free) struct writer writer = { 0 };
    scoped(sample_timeline_free) struct sample_timeline timeline = { 0 };
    if (!sample_timeline_init(&timeline, ledger, states) || gzip_begin(&writer.gzip, stream, NULL) < 0)
        return false;
    size_t tracks = 0;
    array_each (shard, &ledger->shards)
        tracks += shard->thread->profiled;
    /* Perfetto knows the format by this first key. */
    put(&writer, "{\"meta\":");
    put_json(&writer, meta_json(&timeline, most_of(tracks, 1)));
    put(&writer, ",");
    put_column (&writer, "libs", row, ledger->trace->stacks.modules.count)
        put_json(&writer, library_json(&ledger->trace->stacks.modules.items[row]));
    put(&writer, "\"threads\":[");
    size_t track = 0;
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled && !writer.exhausted)
            put_track(&writer, &timeline, shard, track++);
    /* The Firefox Profiler refuses a profile without threads. */
    if (!tracks) {
        const struct trace_thread none = { .name = "no samples", .role = ROLE_HELPER };
        put_track(&writer, &timeline, &(struct shard_ledger){ .thread = &none }, 0);
    }
    put(&writer, "]}\n");
    drain(&writer, Z_FINISH);
    return !writer.exhausted;
}
