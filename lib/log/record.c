#include "log/record.h"

#include <stdio.h>

/* At which Docker cuts a line. */
#define DOCKER_PART_BYTES 16384
#define DEPTH_LIMIT 4
#define PATH_BYTES 128

enum role {
    FIELD_MESSAGE,
    FIELD_TIME,
    FIELD_POD,
    FIELD_HOST,
    FIELD_CONTAINER,
    FIELD_PID,
    FIELD_PARTIAL,
    FIELD_ROLES
};

/* By the end of their path, in any case; the best first. Of several messages, the longest is taken. */
static const char *const field_names[FIELD_ROLES][16] = {
    [FIELD_MESSAGE] = { "log", "message", "msg", "line", "textPayload", "short_message", "full_message", "body",
                        "body.stringValue", "_msg", "_raw", "content", "text" },
    [FIELD_TIME] = { "_SOURCE_REALTIME_TIMESTAMP", "__REALTIME_TIMESTAMP", "time", "@timestamp", "timestamp", "ts",
                     "timeUnixNano", "_time", "timereported", "date" },
    [FIELD_POD] = { "pod_name", "pod.name", "podName", "pod" },
    [FIELD_HOST] = { "_HOSTNAME", "host.name", "hostname", "host", "Computer", "node_name", "node", "instance_id",
                     "instance", "logStreamName", "@logStream", "logStream", "source" },
    [FIELD_CONTAINER] = { "container_id", "container.id", "container_name", "container.name", "containerName",
                          "container", "attrs.tag", "log.file.path" },
    [FIELD_PID] = { "_PID", "pid", "procid" },
    [FIELD_PARTIAL] = { "CONTAINER_PARTIAL_MESSAGE", "logtag", "_p" },
};

struct fields {
    json_t *values[FIELD_ROLES];
    size_t ranks[FIELD_ROLES];
};

static size_t size_of(const json_t *value)
{
    return json_string_length(value) + json_array_size(value);
}

static void consider(struct fields *fields, const char *path, size_t length, json_t *value)
{
    for (enum role role = 0; role < FIELD_ROLES; role++)
        for (size_t rank = 0; field_names[role][rank]; rank++) {
            const size_t name_length = strlen(field_names[role][rank]);
            if (name_length >= length || path[length - name_length - 1] != '.' ||
                strcasecmp(path + length - name_length, field_names[role][rank]) != 0)
                continue;
            if (role == FIELD_MESSAGE ? !json_is_number(value) && size_of(value) >= size_of(fields->values[role])
                                      : !fields->values[role] || rank < fields->ranks[role]) {
                fields->values[role] = value;
                fields->ranks[role] = rank;
            }
        }
}

static void find_fields(json_t *object, char path[PATH_BYTES], size_t length, unsigned depth, struct fields *fields);

static void find_field(const char *key, json_t *value, char path[PATH_BYTES], size_t length, unsigned depth,
                       struct fields *fields)
{
    const size_t end = length + 1 + strlen(key);
    if (end >= PATH_BYTES)
        return;
    path[length] = '.';
    memcpy(path + length + 1, key, end - length);
    if (json_is_string(value) || json_is_number(value) || json_is_integer(json_array_get(value, 0)))
        consider(fields, path, end, value);
    else if (depth < DEPTH_LIMIT)
        find_fields(value, path, end, depth + 1, fields);
}

static void find_fields(json_t *object, char path[PATH_BYTES], size_t length, unsigned depth, struct fields *fields)
{
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach (object, key, value)
        find_field(key, value, path, length, depth, fields);
    /* OpenTelemetry's attributes. */
    json_array_foreach (object, index, value)
        if ((key = json_string_value(json_object_get(value, "key"))))
            find_field(key, json_object_get(json_object_get(value, "value"), "stringValue"), path, length, DEPTH_LIMIT,
                       fields);
}

/* Never NULL. */
static const char *spelled(const json_t *value, char number[32])
{
    if (json_is_integer(value))
        snprintf(number, 32, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        snprintf(number, 32, "%.6f", json_real_value(value));
    return json_is_number(value) ? number : json_is_string(value) ? json_string_value(value) : "";
}

bool record_read(json_t *record, int64_t latest_ms, bool ends_lines, struct log_metadata *metadata,
                 struct text *message)
{
    static const enum host_rank host_ranks[FIELD_ROLES] = { [FIELD_POD] = HOST_POD, [FIELD_HOST] = HOST_GUESSED };
    struct fields fields = { 0 };
    char path[PATH_BYTES];
    char number[32];
    size_t index;
    json_t *byte;
    find_fields(record, path, 0, 0, &fields);
    /* Loki and Fluent Bit give a time, and then the message or the record. */
    if (json_is_array(record) && stamp_read(spelled(json_array_get(record, 0), number), latest_ms, &metadata->stamp) &&
        json_is_string(json_array_get(record, 1)))
        fields.values[FIELD_MESSAGE] = json_array_get(record, 1);
    const json_t *text = fields.values[FIELD_MESSAGE];
    text_add_bytes(message, spelled(text, number), json_string_length(text));
    /* journalctl gives the bytes of a message that is not plain text. */
    json_array_foreach (text, index, byte)
        text_add_bytes(message, &(char){ (char)json_integer_value(byte) }, 1);
    stamp_read(spelled(fields.values[FIELD_TIME], number), latest_ms, &metadata->stamp);
    for (enum role role = FIELD_POD; role <= FIELD_PID; role++) {
        const char *name = spelled(fields.values[role], number);
        log_metadata_add_name(metadata, name, strlen(name), host_ranks[role]);
    }
    const char *partial =
        json_is_string(fields.values[FIELD_PARTIAL]) ? json_string_value(fields.values[FIELD_PARTIAL]) : "";
    metadata->is_stdout = equal(spelled(json_object_get(record, "stream"), number), "stdout");
    const bool is_dockers = text && text == json_object_get(record, "log") && json_object_get(record, "stream");
    metadata->is_partial = equal(partial, "P") || equal(partial, "true") ||
                           (is_dockers && !*partial && (ends_lines || message->length == DOCKER_PART_BYTES) &&
                            !ends_with(text_string(message), "\n"));
    return text;
}
