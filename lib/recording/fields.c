/* Turns structs into JSON and back, by the schema's tables. */
#include "recording/schema.h"

#include "output/json.h"
#include "recording/json_line.h"

#include <math.h>

static json_t *double_json(double value)
{
    if (!isfinite(value))
        return json_null();
    return fabs(value) < 0x1p53 && value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *field_json(const struct field *field, const void *member)
{
    switch (field->kind) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_PERCENT:
        return json_integer(*(const uint8_t *)member);
    case FIELD_INT32:
    case FIELD_UINT32:
        return json_integer(*(const int32_t *)member);
    case FIELD_UINT64:
        return json_integer((json_int_t)(*(const uint64_t *)member & INT64_MAX));
    case FIELD_DOUBLE:
        return double_json(*(const double *)member);
    case FIELD_STRING:
        return json_text(*(const char *const *)member);
    case FIELD_LABELS:
        return json_labels(*(const struct labels *const *)member);
    case FIELD_CPUS:
        return json_cpus(*(const hwloc_bitmap_t *)member);
    case FIELD_ENUM:
        return json_string(((const char *const *)field
                                ->detail)[field->size == 1 ? *(const uint8_t *)member : *(const unsigned *)member]);
    default:
        return fields_json(field->detail, member);
    }
}

json_t *fields_json(const struct field *fields, const void *source)
{
    json_t *object = json_object();
    for (const struct field *field = fields; field->key; field++)
        json_object_set_new(object, field->key, field_json(field, (const char *)source + field->offset));
    return object;
}

static bool read_labels(const json_t *object, const struct labels **member, struct pool *strings)
{
    struct labels labels = { 0 };
    size_t count = 0;
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        if (count < SERIES_LABEL_LIMIT && json_is_string(value))
            labels.items[count++] = (struct label){ name, json_string_value(value) };
    *member = labels_intern(strings, &labels);
    return json_is_object(object);
}

static bool read_integer(const struct field *field, const json_t *value, void *member)
{
    const json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < (field->kind == FIELD_INT32 ? INT32_MIN : 0) ||
        (field->kind != FIELD_UINT64 && number > INT32_MAX))
        return false;
    if (field->kind == FIELD_UINT64)
        *(uint64_t *)member = (uint64_t)number;
    else
        *(int32_t *)member = (int32_t)number;
    return true;
}

static bool read_text(const struct field *field, const char *text, void *member, struct pool *strings)
{
    const char *const *names = field->detail;
    if (field->kind == FIELD_STRING) {
        *(const char **)member = pool_string(strings, text);
    } else if (field->kind == FIELD_CPUS) {
        scoped_cpus hwloc_bitmap_t cpus = cpus_parse_list(text, NULL);
        return cpus && hwloc_bitmap_copy(*(hwloc_bitmap_t *)member, cpus) == 0;
    } else {
        while (*names && !equal(*names, text))
            names++;
        const unsigned value = (unsigned)(names - (const char *const *)field->detail);
        if (field->size == 1)
            *(uint8_t *)member = (uint8_t)value;
        else
            *(unsigned *)member = value;
        return *names;
    }
    return true;
}

static bool read_field(const struct field *field, const json_t *value, void *member, struct pool *strings)
{
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_PERCENT:
        *(uint8_t *)member = (uint8_t)json_integer_value(value);
        return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= 100;
    case FIELD_INT32:
    case FIELD_UINT32:
    case FIELD_UINT64:
        return read_integer(field, value, member);
    case FIELD_DOUBLE:
        *(double *)member = json_is_null(value) ? (double)NAN : json_number_value(value);
        return json_is_null(value) || json_is_number(value);
    case FIELD_TIME_NS:
    case FIELD_TIME_US:
        return false;
    case FIELD_LABELS:
        return read_labels(value, member, strings);
    case FIELD_STRUCT:
        return fields_read(field->detail, value, member, strings);
    default:
        return json_is_null(value) ||
               (json_is_string(value) && read_text(field, json_string_value(value), member, strings));
    }
}

bool fields_read(const struct field *fields, const json_t *object, void *target, struct pool *strings)
{
    for (const struct field *field = fields; field->key; field++) {
        const json_t *value = json_object_get(object, field->key);
        if (value && !read_field(field, value, (char *)target + field->offset, strings))
            return false;
    }
    return json_is_object(object);
}

/* 0 for a field that is no time. */
static int64_t time_unit_ns(const struct field *field)
{
    return field->kind == FIELD_TIME_US ? 1000 : field->kind == FIELD_TIME_NS;
}

static int64_t time_at(const struct columns *columns, const struct field *field, const char *row)
{
    return (int64_t)(*(const uint64_t *)(row + field->offset) - columns->origin_ns) / time_unit_ns(field);
}

/* From the time before it: in this row, or else the last of the row before. */
static int64_t step_at(const struct columns *columns, const struct field *field, const char *rows, size_t index)
{
    const char *row = rows + index * columns->row_bytes;
    if (field > columns->fields && time_unit_ns(field - 1))
        return time_at(columns, field, row) - time_at(columns, field - 1, row);
    const struct field *last = time_unit_ns(field + 1) ? field + 1 : field;
    return time_at(columns, field, row) - (index ? time_at(columns, last, row - columns->row_bytes) : 0);
}

static void write_column(struct text *line, const struct columns *columns, const struct field *field, const char *rows,
                         size_t count)
{
    const char *first = rows + field->offset;
    const bool timed = time_unit_ns(field);
    bool alike = true;
    for (size_t i = 1; alike && i < count; i++)
        alike = timed ? step_at(columns, field, rows, i) == step_at(columns, field, rows, 0)
                      : memcmp(first + i * columns->row_bytes, first, field->size) == 0;
    json_line_key(line, field->key);
    if (!alike)
        json_line_open(line, NULL, '[');
    for (size_t i = 0; i < (alike ? 1 : count); i++)
        json_line_value(line, timed ? json_integer(step_at(columns, field, rows, i))
                                    : field_json(field, first + i * columns->row_bytes));
    if (!alike)
        json_line_close(line, ']');
}

void columns_write(struct text *line, const char *key, const struct columns *columns, const void *rows, size_t count)
{
    json_line_open(line, key, '{');
    json_line_key(line, "rows");
    json_line_integer(line, (int64_t)count);
    for (const struct field *field = columns->fields; field->key; field++)
        write_column(line, columns, field, rows, count);
    json_line_close(line, '}');
}

void *columns_read(const struct columns *columns, const json_t *object, size_t *count, struct pool *strings)
{
    *count = (size_t)json_integer_value(json_object_get(object, "rows"));
    scoped_free char *rows = *count <= ROW_LIMIT ? calloc(*count + 1, columns->row_bytes) : NULL;
    for (const struct field *field = columns->fields; rows && field->key; field++) {
        const json_t *column = json_object_get(object, field->key);
        for (size_t i = 0; column && i < *count; i++) {
            const json_t *value = json_is_array(column) ? json_array_get(column, i) : column;
            void *member = rows + i * columns->row_bytes + field->offset;
            if (time_unit_ns(field) ? !json_is_integer(value) : !value || !read_field(field, value, member, strings))
                return NULL;
            if (time_unit_ns(field))
                *(uint64_t *)member = (uint64_t)json_integer_value(value) * (uint64_t)time_unit_ns(field);
        }
    }
    uint64_t time_ns = columns->origin_ns;
    for (size_t i = 0; rows && i < *count; i++)
        for (const struct field *field = columns->fields; field->key; field++)
            if (time_unit_ns(field)) {
                uint64_t *member = (uint64_t *)(rows + i * columns->row_bytes + field->offset);
                *member = time_ns += *member;
            }
    return take(rows);
}
