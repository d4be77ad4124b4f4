#include "output/json.h"

#include <math.h>

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    scoped_text struct text valid = { 0 };
    text_add_escaped(&valid, text, ESCAPE_INVALID);
    return json_string(text_string(&valid));
}

json_t *json_figure(double figure)
{
    /* Adding zero turns -0.0 into 0.0. */
    return isfinite(figure) ? json_real(round(figure * 100) / 100 + 0.0) : json_null();
}

json_t *json_precise(double figure)
{
    return isfinite(figure * 1e6) ? json_real(round(figure * 1e6) / 1e6 + 0.0) : json_null();
}

json_t *json_from(int64_t value, int64_t least)
{
    return value < least ? json_null() : json_integer(value);
}

json_t *json_cpus(hwloc_const_bitmap_t cpus)
{
    scoped_text struct text list = { 0 };
    return json_text(hwloc_bitmap_iszero(cpus) ? NULL : cpus_format(&list, cpus, CPUS_KERNEL));
}

json_t *json_strings(const string_array *strings)
{
    json_t *list = json_array();
    array_each (string, strings)
        json_array_append_new(list, json_text(*string));
    return list;
}

json_t *json_labels(const struct labels *labels)
{
    json_t *object = json_object();
    for (size_t i = 0; labels && i < SERIES_LABEL_LIMIT && labels->items[i].name; i++)
        json_set(object, labels->items[i].name, json_text(labels->items[i].value));
    return object;
}

json_t *json_states(const double figures[STATE_COUNT])
{
    json_t *object = json_object();
    for (enum state state = 0; state < STATE_COUNT; state++)
        json_set(object, state_name(state), json_figure(figures[state]));
    return object;
}

static json_t *json_evidence(const struct evidence *evidence)
{
    if (evidence->text)
        return json_text(evidence->text);
    const bool whole = evidence->number == trunc(evidence->number) && fabs(evidence->number) < 1e15;
    return whole ? json_integer((json_int_t)evidence->number) : json_figure(evidence->number);
}

json_t *json_findings(const struct findings *findings)
{
    json_t *list = json_array();
    array_each (finding, &findings->list) {
        json_t *evidence = json_object();
        for (size_t i = 0; i < finding->evidence_count; i++)
            json_object_set_new(evidence, finding->evidence[i].key, json_evidence(&finding->evidence[i]));
        json_t *object = json_object();
        json_set(object, "id", json_text(finding->id));
        json_set(object, "severity", json_text(severity_name(finding->severity)));
        json_set(object, "pid", json_from(finding->pid, 1));
        json_set(object, "shard", json_from(finding->shard, 0));
        json_set(object, "tid", json_from(finding->tid, 1));
        json_set(object, "message", json_text(finding->message));
        json_set(object, "evidence", evidence);
        json_set(object, "advice", json_text(finding->advice));
        json_set(object, "explains", json_text(finding->explains));
        json_array_append_new(list, object);
    }
    return list;
}

void json_set_outcomes(json_t *document, const struct findings *findings)
{
    json_t *skipped = json_array();
    array_each (check, &findings->skipped)
        json_array_append_new(skipped, json_pack("{ss so}", "id", check->id, "reason", json_text(check->reason)));
    json_set(document, "passed", json_strings(&findings->passed));
    json_set(document, "skipped", skipped);
}

json_t *json_document(void)
{
    return json_pack("{si}", "schema", JSON_SCHEMA);
}

char *json_finish(json_t *document, sk_error *error)
{
    /* With everything outside ASCII escaped, a name cannot act on the terminal that shows the document. */
    char *line = document ? json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(document);
    return allocated(line, error);
}

json_t *json_io_rate(const struct io_rate *rate)
{
    json_t *object = json_object();
    json_set(object, "class", json_text(rate->class));
    json_set(object, "mountpoint", json_text(rate->mountpoint));
    json_set(object, "operations_per_second", json_figure(rate->operations_per_second));
    json_set(object, "bytes_per_second", json_figure(rate->bytes_per_second));
    json_set(object, "queue_ms", json_precise(rate->queue_ms));
    json_set(object, "disk_ms", json_precise(rate->disk_ms));
    json_set(object, "queue_length", json_figure(rate->queue_length));
    return object;
}

json_t *json_requests(const struct requests *requests)
{
    if (requests->lack)
        return json_null();
    json_t *list = json_array();
    array_each (rate, &requests->kinds) {
        json_t *object = json_object();
        json_set(object, "kind", json_text(rate->kind));
        json_set(object, "per_second", json_figure(rate->per_second));
        json_set(object, "failed_percent", json_figure(rate->failed_percent));
        json_set(object, "p50_ms", json_figure(rate->p50_ms));
        json_set(object, "p99_ms", json_figure(rate->p99_ms));
        json_array_append_new(list, object);
    }
    return list;
}
