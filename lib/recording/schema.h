/* How the trace's structs are spelled in a recording. The writer and the reader share these tables. */
#pragma once

#include "trace/trace.h"

#include <jansson.h>

#define RECORDING_FORMAT "shardprof"
#define RECORDING_VERSION 2

/* A location's flags. */
#define LOCATION_UNNAMED 1
#define LOCATION_PENDING 2 /* it is yet to be looked up */
#define LOCATION_SPINS 4

enum field_kind {
    FIELD_BOOL,
    FIELD_PERCENT, /* uint8_t */
    FIELD_INT32,
    FIELD_UINT32,
    FIELD_UINT64,
    FIELD_DOUBLE,  /* null for NaN */
    FIELD_STRING,  /* const char *, pooled; null for NULL */
    FIELD_TIME_NS, /* in columns only: the step from the time before it, which starts as the origin's */
    FIELD_TIME_US,
    FIELD_LABELS, /* const struct labels *, interned */
    FIELD_CPUS,   /* hwloc_bitmap_t, which must exist */
    FIELD_ENUM,   /* by its name in `detail`, which ends with NULL */
    FIELD_STRUCT, /* with the fields in `detail` */
};

/* Tables end with an entry without a key. */
struct field {
    const char *key;
    enum field_kind kind;
    size_t offset, size;
    const void *detail;
};

extern const struct field trace_fields[]; /* struct trace, less its lists */
extern const struct field thread_fields[], task_fields[], series_fields[], segment_fields[];
extern const struct field point_fields[], event_fields[], module_fields[];
extern const struct field frame_rule_fields[], section_fields[], runtime_fields[]; /* less their lists */
extern const char *const event_kind_names[];

json_t *fields_json(const struct field *fields, const void *source);
/* Sets the members that `object` has, and leaves the rest. False when one is of the wrong type. */
bool fields_read(const struct field *fields, const json_t *object, void *target, struct pool *strings);

/* Rows of structs as a list for each field. Where all rows are alike, one value stands for the list. */
struct columns {
    const struct field *fields;
    size_t row_bytes;
    uint64_t origin_ns;
};

/* The most rows that one object may have. */
#define ROW_LIMIT 100000

/* As the member `key` of the object that `line` is in. There is at least one row. */
void columns_write(struct text *line, const char *key, const struct columns *columns, const void *rows, size_t count);
/* Zeroed rows with what `object` has, to be freed. NULL when it is damaged. */
void *columns_read(const struct columns *columns, const json_t *object, size_t *count, struct pool *strings);
