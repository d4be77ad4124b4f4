/* How the observation's structs are spelled in a recording. The writer and the reader share these tables. */
#pragma once

#include "observation/observation.h"

#include <jansson.h>

#define RECORDING_FORMAT "shardprof"
#define RECORDING_VERSION 1

/* In place of a location's "unnamed": no name has been looked for yet. */
#define LOCATION_PENDING 2

enum field_kind {
    FIELD_BOOL,
    FIELD_INT32,
    FIELD_UINT32,
    FIELD_UINT64,
    FIELD_DOUBLE, /* null for NaN */
    FIELD_STRING, /* const char *, pooled; null for NULL */
    FIELD_CHARS,  /* an array of `size` */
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

extern const struct field window_fields[];     /* struct observation, less its lists */
extern const struct field thread_fields[];     /* struct observed_thread */
extern const struct field sleep_fields[];      /* struct sleep */
extern const struct field occupant_fields[];   /* struct occupant */
extern const struct field cpu_usage_fields[];  /* struct cpu_usage */
extern const struct field interrupt_fields[];  /* struct interrupt_rate */
extern const struct field module_fields[];     /* struct module_info */
extern const struct field reading_fields[];    /* struct reading */
extern const struct field frame_rule_fields[]; /* struct frame_rule */
extern const struct field runtime_fields[];    /* struct runtime, less its lists */

/* Sets the members that `object` has, and leaves the rest. False when one is of the wrong type. */
bool fields_read(const struct field *fields, const json_t *object, void *target, struct pool *strings);
