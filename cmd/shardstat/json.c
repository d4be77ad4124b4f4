#include "shardstat/output.h"

#include "base/clock.h"
#include "base/number.h"
#include "output/json.h"

static json_t *counters_json(const struct counter_list *counters, const struct thread_row *row)
{
    json_t *object = json_object();
    for (size_t i = 0; i < counters->count; i++)
        json_object_set_new(object, counters->names[i],
                            isnan(row->counters[i]) ? json_null() : json_integer(llround(row->counters[i])));
    bool asked;
    const double ipc = instructions_per_cycle(counters, row, &asked);
    if (asked)
        json_object_set_new(object, "ipc", json_figure(ipc));
    return object;
}

static json_t *row_json(const struct output *output, const struct thread_row *row)
{
    static const char *const keys[COLUMN_COUNT] = { "user",
                                                    "system",
                                                    "waiting",
                                                    "sleeping",
                                                    "lock_wait",
                                                    "io_wait",
                                                    "voluntary_switches",
                                                    "involuntary_switches",
                                                    "migrations",
                                                    "minor_faults",
                                                    "major_faults" };
    json_t *object = json_pack("{so so so so so so}", "pid", json_from(row->pid, 1), "tid", json_from(row->tid, 1),
                               "name", json_text(row->name), "shard", json_from(row->shard, 0), "utilization",
                               json_figure(row->utilization), "load", json_figure(row->load));
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        json_object_set_new(object, keys[column], json_figure(scaled(output, row, column)));
    if (output->counters->count)
        json_object_set_new(object, "counters", counters_json(output->counters, row));
    return object;
}

json_t *interval_json(const struct output *output, const struct interval *interval)
{
    json_t *threads = json_array();
    json_t *files = json_array();
    array_each (row, &interval->rows)
        json_array_append_new(threads, row_json(output, row));
    const double whole = interval->seconds * output->cpus;
    array_each (file, &interval->files)
        json_array_append_new(
            files, json_pack("{si si si so so so sI sI}", "pid", file->pid, "tid", file->tid, "fd", file->fd, "path",
                             json_text(file->path), "read_percent",
                             json_figure(clamp(percent_of(seconds_of(file->time_ns[DIRECTION_READ]), whole), 0, 100)),
                             "write_percent",
                             json_figure(clamp(percent_of(seconds_of(file->time_ns[DIRECTION_WRITE]), whole), 0, 100)),
                             "read_bytes", (json_int_t)file->bytes[DIRECTION_READ], "write_bytes",
                             (json_int_t)file->bytes[DIRECTION_WRITE]));
    json_t *document =
        json_pack("{si si sf si so so sI so so}", "schema", JSON_SCHEMA, "pid", output->pid, "seconds",
                  round(interval->seconds * 1e4) / 1e4, "basis_cpus", output->cpus, "user",
                  json_figure(interval->user / output->cpus), "system", json_figure(interval->system / output->cpus),
                  "resident_bytes", (json_int_t)interval->resident_bytes, "threads", threads, "files", files);
    if (!output->io)
        return document;
    json_t *io = json_array();
    array_each (rate, output->io) {
        json_t *object = json_io_rate(rate);
        json_set(object, "shard", json_integer(rate->shard));
        json_array_append_new(io, object);
    }
    json_set(document, "io", interval->scraped ? json_incref(io) : json_null());
    json_decref(io);
    return document;
}
