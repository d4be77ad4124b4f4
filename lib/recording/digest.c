#include "recording/digest.h"

#include "base/clock_time.h"
#include "output/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

/* RFC 1952: ten fixed bytes and the field's length; then each subfield has two letters and its own length. */
#define FIELD_OFFSET 12
#define SUBFIELD_HEAD_BYTES 4
#define TEXT_BYTES (DIGEST_BYTES - SUBFIELD_HEAD_BYTES)
/* The text ends in its own CRC-32, since gzip's does not cover it. Files of earlier releases have blanks there. */
#define CHECKSUM_DIGITS 8
#define JSON_BYTES (TEXT_BYTES - CHECKSUM_DIGITS)
#define HAS_EXTRA_FIELD 4

static const char subfield_head[SUBFIELD_HEAD_BYTES] = { 'S', 'K', (char)(TEXT_BYTES & 0xff), TEXT_BYTES >> 8 };

struct digest digest_of(const struct trace *trace, const incident_array *incidents)
{
    const char *boot_id = trace->origin.boot_id ? trace->origin.boot_id : "";
    const uint64_t start_ns = trace->segments.items[0].start_ns;
    struct digest digest = { .start_ms = trace_unix_ms(trace, start_ns),
                             .end_ms = trace_unix_ms(trace, trace_end_ns(trace)),
                             .start_ns = start_ns,
                             .instance = (uint32_t)hash_bytes(boot_id, strlen(boot_id)),
                             .pid = trace->pid,
                             .frequency_hz = trace->frequency_hz,
                             .incidents = *incidents };
    snprintf(digest.name, sizeof digest.name, "%s", trace->name);
    array_each (thread, &trace->threads)
        digest.instance ^= thread->role == ROLE_SHARD ? (uint32_t)hash_bytes(&thread->tid, sizeof thread->tid) : 0;
    return digest;
}

static json_t *incident_json(const struct incident *incident)
{
    scoped_text struct text shards = { 0 };
    const struct incident_requests *requests = &incident->requests;
    json_t *item = json_pack("[I I s i s o f b I]", (json_int_t)incident->start_ms, (json_int_t)incident->end_ms,
                             incident->id, (int)incident->severity, cpus_format(&shards, incident->shards, CPUS_KERNEL),
                             json_text(incident->cause), round(incident->longest_ms), incident->is_sudden,
                             (json_int_t)incident->worst_ms);
    if (*requests->kind)
        json_array_append_new(item, json_pack("[o o o o]", json_text(requests->kind), json_figure(requests->per_second),
                                              json_figure(requests->failed_percent), json_figure(requests->p99_ms)));
    return item;
}

static void spell_checksum(const char *text, char digits[CHECKSUM_DIGITS + 1])
{
    snprintf(digits, CHECKSUM_DIGITS + 1, "%08" PRIx32, (uint32_t)crc32(0, (const Bytef *)text, JSON_BYTES));
}

bool digest_pack(const struct digest *digest, char field[DIGEST_BYTES])
{
    json_t *list = json_array();
    scoped_json json_t *object =
        json_pack("{sI sI sI sI si so sI sb so}", "start_ms", (json_int_t)digest->start_ms, "end_ms",
                  (json_int_t)digest->end_ms, "start_ns", (json_int_t)digest->start_ns, "instance",
                  (json_int_t)digest->instance, "pid", digest->pid, "name", json_text(digest->name), "frequency_hz",
                  (json_int_t)digest->frequency_hz, "record", digest->is_recorders, "incidents", list);
    json_set(object, "bytes", json_integer((json_int_t)(digest->bytes & INT64_MAX)));
    for (int severity = SK_CRITICAL; object && severity >= SK_NOTE; severity--)
        array_each (incident, &digest->incidents)
            if ((int)incident->severity == severity)
                json_array_append_new(list, incident_json(incident));
    size_t length;
    while ((length = json_dumpb(object, field + SUBFIELD_HEAD_BYTES, JSON_BYTES,
                                JSON_COMPACT | JSON_REAL_PRECISION(12))) > JSON_BYTES)
        json_array_remove(list, json_array_size(list) - 1);
    memcpy(field, subfield_head, SUBFIELD_HEAD_BYTES);
    memset(field + SUBFIELD_HEAD_BYTES + length, ' ', JSON_BYTES - length);
    char digits[CHECKSUM_DIGITS + 1];
    spell_checksum(field + SUBFIELD_HEAD_BYTES, digits);
    memcpy(field + DIGEST_BYTES - CHECKSUM_DIGITS, digits, CHECKSUM_DIGITS);
    return object && json_array_size(list) == digest->incidents.count;
}

bool digest_store(int fd, const char field[DIGEST_BYTES])
{
    return pwrite(fd, field, DIGEST_BYTES, FIELD_OFFSET) == DIGEST_BYTES;
}

static bool is_period(json_int_t start_ms, json_int_t end_ms)
{
    return start_ms >= 0 && start_ms <= end_ms && end_ms <= LAST_UNIX_MS;
}

static double figure_at(const json_t *list, size_t index)
{
    return json_is_number(json_array_get(list, index)) ? json_number_value(json_array_get(list, index)) : (double)NAN;
}

static void read_requests(const json_t *list, struct incident_requests *requests)
{
    const char *kind = json_string_value(json_array_get(list, 0));
    *requests = (struct incident_requests){ "", figure_at(list, 1), figure_at(list, 2), figure_at(list, 3) };
    snprintf(requests->kind, sizeof requests->kind, "%s", kind ? kind : "");
}

static bool read_incident(json_t *item, incident_array *incidents)
{
    struct incident incident = { 0 };
    json_int_t times_ms[3];
    const char *texts[3];
    int severity;
    int is_sudden;
    if (json_unpack(item, "[I I s i s s F b I]", &times_ms[0], &times_ms[1], &texts[0], &severity, &texts[1], &texts[2],
                    &incident.longest_ms, &is_sudden, &times_ms[2]) < 0 ||
        !is_period(times_ms[0], times_ms[1]) || !is_period(times_ms[0], times_ms[2]) || severity < SK_NOTE ||
        severity > SK_CRITICAL)
        return false;
    scoped_cpus hwloc_bitmap_t shards = incident.shards = cpus_parse_list(texts[1], NULL);
    incident.start_ms = times_ms[0];
    incident.end_ms = times_ms[1];
    incident.worst_ms = times_ms[2];
    incident.severity = (sk_severity)severity;
    incident.is_sudden = is_sudden;
    incident_name(&incident, texts[0]);
    snprintf(incident.cause, sizeof incident.cause, "%s", texts[2]);
    read_requests(json_array_get(item, 9), &incident.requests);
    return shards && incidents_add(incidents, &incident);
}

static json_t *read_object(int fd)
{
    char head[FIELD_OFFSET + DIGEST_BYTES + 1] = "";
    const char *text = head + FIELD_OFFSET + SUBFIELD_HEAD_BYTES;
    char digits[CHECKSUM_DIGITS + 1];
    json_error_t end;
    if (pread(fd, head, sizeof head - 1, 0) != sizeof head - 1 || memcmp(head, "\x1f\x8b", 2) != 0 ||
        !(head[3] & HAS_EXTRA_FIELD) || memcmp(head + FIELD_OFFSET, subfield_head, SUBFIELD_HEAD_BYTES) != 0)
        return NULL;
    scoped_json json_t *object = json_loadb(text, TEXT_BYTES, JSON_DISABLE_EOF_CHECK, &end);
    spell_checksum(text, digits);
    return object && (equal(text + JSON_BYTES, digits) ||
                      (size_t)end.position + strspn(text + end.position, " ") == TEXT_BYTES)
               ? take(object)
               : NULL;
}

bool digest_read(int fd, struct digest *digest)
{
    *digest = (struct digest){ 0 };
    scoped_json json_t *object = read_object(fd);
    /* A recorder may have been in the middle of replacing it. */
    object = object ? object : read_object(fd);
    json_int_t numbers[5];
    const char *name;
    int is_recorders;
    json_t *list;
    if (json_unpack(object, "{sI sI sI sI si ss sI sb so}", "start_ms", &numbers[0], "end_ms", &numbers[1], "start_ns",
                    &numbers[2], "instance", &numbers[3], "pid", &digest->pid, "name", &name, "frequency_hz",
                    &numbers[4], "record", &is_recorders, "incidents", &list) < 0 ||
        !is_period(numbers[0], numbers[1]) || numbers[2] < 0)
        return false;
    digest->bytes = (uint64_t)json_integer_value(json_object_get(object, "bytes"));
    digest->start_ms = numbers[0];
    digest->end_ms = numbers[1];
    digest->start_ns = (uint64_t)numbers[2];
    digest->instance = (uint32_t)numbers[3];
    digest->frequency_hz = (uint32_t)numbers[4];
    digest->is_recorders = is_recorders;
    snprintf(digest->name, sizeof digest->name, "%s", name);
    size_t i;
    json_t *item;
    json_array_foreach (list, i, item)
        if (!read_incident(item, &digest->incidents))
            return false;
    return json_is_array(list);
}
