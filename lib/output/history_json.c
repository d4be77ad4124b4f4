#include "output/history_json.h"

#include "base/clock_time.h"

static json_t *json_time(int64_t unix_ms)
{
    scoped_text struct text text = { 0 };
    text_add_time(&text, "%FT%T", unix_ms);
    text_add(&text, ".%03d", (int)(unix_ms % 1000));
    text_add_time(&text, "%z", unix_ms);
    return json_sprintf("%.*s:%s", (int)text.length - 2, text_string(&text),
                        text.length > 2 ? text.data + text.length - 2 : "");
}

void json_set_period(json_t *object, int64_t start_ms, int64_t end_ms)
{
    json_set(object, "start", json_time(start_ms));
    json_set(object, "end", json_time(end_ms));
    json_set(object, "start_unix_ms", json_integer(start_ms));
    json_set(object, "end_unix_ms", json_integer(end_ms));
}

static json_t *requests_json(const struct incident_requests *requests)
{
    if (!*requests->kind)
        return json_null();
    json_t *object = json_object();
    json_set(object, "kind", json_text(requests->kind));
    json_set(object, "per_second", json_figure(requests->per_second));
    json_set(object, "failed_percent", json_figure(requests->failed_percent));
    json_set(object, "p99_ms", json_figure(requests->p99_ms));
    return json_pack("[o]", object);
}

json_t *incidents_json(const incident_array *incidents)
{
    json_t *list = json_array();
    array_each (incident, incidents) {
        json_t *object = json_object();
        json_t *shards = json_array();
        cpus_each (shard, incident->shards)
            json_array_append_new(shards, json_integer(shard));
        json_set_period(object, incident->start_ms, incident->end_ms);
        json_set(object, "id", json_text(incident->id));
        json_set(object, "severity", json_string(severity_name(incident->severity)));
        json_set(object, "shards", shards);
        json_set(object, "cause", json_text(incident->cause));
        json_set(object, "longest_ms", json_figure(incident->longest_ms > 0 ? incident->longest_ms : (double)NAN));
        json_set(object, "requests", requests_json(&incident->requests));
        json_array_append_new(list, object);
    }
    return list;
}
