/* A pprof profile: one message of profile.proto, whose tables may come in any order. */
#include "import/readers.h"

#include "base/number.h"
#include "output/pprof_fields.h"
#include "recording/roles.h"
#include "symbol/elf_file.h"

#define FILE_LIMIT_BYTES ((uint64_t)256 << 20)
/* In memory the tables take more than in the file. */
#define MEMORY_FACTOR 8

enum wire {
    WIRE_NUMBER = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5
};
enum {
    FIELD_ID = 1
};
enum {
    TYPE_NAME = 1
};
enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};
enum {
    MAPPING_START = 2,
    MAPPING_OFFSET = 4,
    MAPPING_FILE,
    MAPPING_BUILD_ID
};
enum {
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1
};
enum {
    FUNCTION_NAME = 2
};

struct span {
    const uint8_t *next, *end;
};

struct field {
    uint64_t tag, number;
    enum wire wire;
    struct span bytes;
};

/* Messages by their id. */
struct table {
    ARRAY(struct span) items;
    struct map by_id;
};

struct reader {
    struct importer *importer;
    struct span profile;
    ARRAY(const char *) strings;
    struct pool pool;
    struct table mappings, locations, functions;
    size_t value_index;
    bool is_damaged;
};

static bool read_number(struct span *span, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; span->next < span->end && shift < 64; shift += 7) {
        *number |= (uint64_t)(*span->next & 0x7f) << shift;
        if (!(*span->next++ & 0x80))
            return true;
    }
    return false;
}

/* False at the end, and where the span is damaged; it is then not used up. */
static bool next_field(struct span *span, struct field *field)
{
    struct span rest = *span;
    uint64_t key;
    if (!read_number(&rest, &key))
        return false;
    *field = (struct field){ .tag = key >> 3, .wire = (enum wire)(key & 7) };
    if ((field->wire == WIRE_NUMBER || field->wire == WIRE_BYTES)
            ? !read_number(&rest, &field->number)
            : field->wire != WIRE_FIXED_64 && field->wire != WIRE_FIXED_32)
        return false;
    const uint64_t length = field->wire == WIRE_BYTES      ? field->number
                            : field->wire == WIRE_FIXED_64 ? 8
                            : field->wire == WIRE_FIXED_32 ? 4
                                                           : 0;
    if (length > (uint64_t)(rest.end - rest.next))
        return false;
    field->bytes = (struct span){ rest.next, rest.next + length };
    span->next = field->bytes.end;
    return true;
}

struct field_cursor {
    struct span rest;
    struct field is;
};

static bool next_of(struct field_cursor *cursor, uint64_t tag)
{
    while (next_field(&cursor->rest, &cursor->is))
        if (cursor->is.tag == tag)
            return true;
    return false;
}

#define field_each(cursor, message, tag) \
    for (struct field_cursor cursor = { .rest = (message) }; next_of(&cursor, tag);)

/* 0 when it is left out. */
static uint64_t number_of(struct span message, uint64_t tag)
{
    uint64_t number = 0;
    field_each (field, message, tag)
        number = field.is.number;
    return number;
}

/* A repeated number, packed or not. */
static bool add_numbers(const struct field *field, uint64_t *numbers, size_t limit, size_t *count)
{
    struct span packed = field->bytes;
    uint64_t number = field->number;
    for (bool has_one = field->wire == WIRE_NUMBER || read_number(&packed, &number); has_one;
         has_one = read_number(&packed, &number)) {
        if (*count == limit)
            return false;
        numbers[(*count)++] = number;
    }
    return true;
}

bool is_pprof(const uint8_t *bytes, size_t length)
{
    struct span span = { bytes, bytes + length };
    struct field field;
    size_t count = 0;
    bool has_type = false;
    while (count < 8 && next_field(&span, &field) && field.tag && field.tag <= PROFILE_LAST_FIELD) {
        has_type |= (field.tag == PROFILE_SAMPLE_TYPE || field.tag == PROFILE_PERIOD_TYPE) &&
                    field.wire == WIRE_BYTES && field.number >= 2 && field.number <= 12 &&
                    *field.bytes.next == (TYPE_NAME << 3);
        has_type |= field.tag == PROFILE_STRING && field.wire == WIRE_BYTES && !field.number;
        count++;
    }
    return has_type && count >= 2;
}

static const char *string_of(struct reader *reader, struct span message, uint64_t tag)
{
    const uint64_t index = number_of(message, tag);
    reader->is_damaged |= index >= reader->strings.count;
    return index < reader->strings.count ? reader->strings.items[index] : "";
}

/* An empty message for the id 0. */
static struct span find(struct reader *reader, const struct table *table, uint64_t id)
{
    const uint32_t index = map_get(&table->by_id, id);
    reader->is_damaged |= id && index == NO_INDEX;
    return index < table->items.count ? table->items.items[index] : (struct span){ 0 };
}

static int read_tables(struct reader *reader, sk_error *error)
{
    struct table *const tables[] = { [PROFILE_MAPPING] = &reader->mappings,
                                     [PROFILE_LOCATION] = &reader->locations,
                                     [PROFILE_FUNCTION] = &reader->functions };
    struct span rest = reader->profile;
    size_t entries = 0;
    for (struct field field; next_field(&rest, &field);) {
        struct table *table = field.tag < COUNT_OF(tables) ? tables[field.tag] : NULL;
        const size_t length = (size_t)(field.bytes.end - field.bytes.next);
        entries += table || field.tag == PROFILE_STRING;
        if (entries * 4 * sizeof(struct span) > reader->importer->room_bytes / 2 ||
            (field.tag == PROFILE_STRING &&
             !array_add(&reader->strings, pool_substring(&reader->pool, (const char *)field.bytes.next, length))) ||
            (table && (!map_put(&table->by_id, number_of(field.bytes, FIELD_ID), table->items.count) ||
                       !array_add(&table->items, field.bytes))))
            return fail_memory(error);
    }
    reader->is_damaged = rest.next != rest.end || !reader->strings.count;
    return reader->pool.exhausted ? fail_memory(error) : 0;
}

/* A count of samples where it goes with CPU time; else the value that the profile puts first. */
static void choose_value(struct reader *reader)
{
    const char *chosen = "samples";
    const char *wanted = string_of(reader, reader->profile, PROFILE_DEFAULT_TYPE);
    size_t index = 0;
    bool is_sure = false;
    field_each (type, reader->profile, PROFILE_SAMPLE_TYPE) {
        const char *name = string_of(reader, type.is.bytes, TYPE_NAME);
        if (!is_sure) {
            chosen = name;
            reader->value_index = index;
        }
        is_sure |= equal(name, *wanted && !equal(wanted, "cpu") ? wanted : "samples");
        index++;
    }
    field_each (type, reader->profile, PROFILE_PERIOD_TYPE)
        chosen = equal(chosen, "samples") && *string_of(reader, type.is.bytes, TYPE_NAME)
                     ? string_of(reader, type.is.bytes, TYPE_NAME)
                     : chosen;
    import_event(reader->importer, chosen);
}

static uint32_t add_address(struct reader *reader, struct span mapping, uint64_t address, bool is_caller)
{
    struct importer *importer = reader->importer;
    const char *path = string_of(reader, mapping, MAPPING_FILE);
    const char *build_id = string_of(reader, mapping, MAPPING_BUILD_ID);
    const bool has_ids = importer->program && *build_id && *importer->program->binary->build_id;
    const bool is_build = has_ids && equal(build_id, importer->program->binary->build_id);
    address += number_of(mapping, MAPPING_OFFSET) - number_of(mapping, MAPPING_START);
    if (has_ids ? !is_build : !import_has_program(importer, path)) {
        scoped_text struct text name = { 0 };
        text_add(&name, "%s%s0x%llx", base_name(path), *path ? "+" : "", (unsigned long long)address);
        return name.data ? import_name(importer, name.data, path, false, is_caller) : NO_INDEX;
    }
    importer->knows_build |= is_build;
    if (mapping.next)
        elf_file_address_of(importer->program->binary->elf, address, 1, &address);
    return import_address(importer, address, "", is_caller);
}

static void add_location(struct reader *reader, struct span location, struct stack *stack)
{
    const struct span mapping = find(reader, &reader->mappings, number_of(location, LOCATION_MAPPING));
    const uint64_t address = number_of(location, LOCATION_ADDRESS);
    const char *path = string_of(reader, mapping, MAPPING_FILE);
    const bool in_kernel = address >= KERNEL_START || after_prefix(path, "[kernel");
    const uint32_t depth = stack->depth;
    scoped_text struct text name = { 0 };
    field_each (line, location, LOCATION_LINE) {
        text_cut(&name, 0);
        text_add(&name, "%s",
                 string_of(reader, find(reader, &reader->functions, number_of(line.is.bytes, LINE_FUNCTION)),
                           FUNCTION_NAME));
        if (name.length && stack->depth < STACK_DEPTH_LIMIT)
            stack->locations[stack->depth++] = import_name(reader->importer, name.data, path, in_kernel, depth > 0);
    }
    if (stack->depth == depth && depth < STACK_DEPTH_LIMIT)
        stack->locations[stack->depth++] =
            in_kernel ? import_name(reader->importer, (char[]){ "[kernel]" }, path, true, false)
                      : add_address(reader, mapping, address, depth > 0);
}

static int add_sample(struct reader *reader, struct span sample, sk_error *error)
{
    uint64_t ids[STACK_DEPTH_LIMIT];
    uint64_t values[PROFILE_LAST_FIELD];
    size_t id_count = 0;
    size_t value_count = 0;
    const char *thread = ALL_THREADS;
    union stack_buffer buffer;
    buffer.stack.depth = buffer.stack.truncated = 0;
    field_each (field, sample, SAMPLE_LOCATION)
        buffer.stack.truncated |= !add_numbers(&field.is, ids, COUNT_OF(ids), &id_count);
    field_each (field, sample, SAMPLE_VALUE)
        add_numbers(&field.is, values, COUNT_OF(values), &value_count);
    field_each (label, sample, SAMPLE_LABEL)
        if (pattern_list_matches("thread, thread_name, thread.name, thread name, thread_comm, comm",
                                 string_of(reader, label.is.bytes, LABEL_KEY)) &&
            number_of(label.is.bytes, LABEL_TEXT))
            thread = string_of(reader, label.is.bytes, LABEL_TEXT);
    for (size_t i = 0; i < id_count; i++)
        add_location(reader, find(reader, &reader->locations, ids[i]), &buffer.stack);
    reader->is_damaged |= reader->value_index >= value_count;
    if (reader->is_damaged)
        return 0;
    if (values[reader->value_index] > INT64_MAX)
        return fail(error, SK_BAD_INPUT,
                    "it has negative counts, as a difference of two profiles has; give each by itself");
    return import_samples(reader->importer, thread, &buffer.stack, values[reader->value_index], error);
}

static int read_profile(struct reader *reader, const char *name, sk_error *error)
{
    sk_error cause;
    if (read_tables(reader, error) < 0)
        return -1;
    choose_value(reader);
    field_each (sample, reader->profile, PROFILE_SAMPLE)
        if (!reader->is_damaged && add_sample(reader, sample.is.bytes, &cause) < 0)
            return fail(error, cause.status, "%s: %s", name, cause.message);
    return reader->is_damaged
               ? fail(error, SK_BAD_INPUT, "%s is a pprof profile that is damaged or cut short; copy it again", name)
               : 0;
}

int pprof_read(struct importer *importer, struct input *input, sk_error *error)
{
    scoped_text struct text file = { 0 };
    if (input_read_all(input, least_of(FILE_LIMIT_BYTES, importer->room_bytes / MEMORY_FACTOR), &file, error) < 0)
        return -1;
    const uint8_t *bytes = (const uint8_t *)text_string(&file);
    struct reader reader = { .importer = importer, .profile = { bytes, bytes + file.length } };
    const int result = read_profile(&reader, input->source.name, error);
    struct table *const tables[] = { &reader.mappings, &reader.locations, &reader.functions };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        array_free(&tables[i]->items);
        map_free(&tables[i]->by_id);
    }
    array_free(&reader.strings);
    pool_free(&reader.pool);
    return result;
}
