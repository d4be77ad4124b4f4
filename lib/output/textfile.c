#include "output/textfile.h"

#include "base/clock.h"
#include "base/output_file.h"
#include "base/url.h"

#include <stdarg.h>
#include <sys/stat.h>

#define ENDING ".prom"

struct writer {
    FILE *stream;
    const char *labels; /* that every series has */
    const char *name;   /* of the family being written */
};

static void add_label(struct text *labels, const char *name, const char *value)
{
    scoped_text struct text plain = { 0 };
    text_add_escaped(&plain, value, ESCAPE_CONTROL);
    text_join(labels, ",", "%s=\"", name);
    for (const char *next = text_string(&plain); *next; next++)
        text_add(labels, strchr("\\\"", *next) ? "\\%c" : "%c", *next);
    text_add(labels, "\"");
}

static void begin_family(struct writer *writer, const char *name, const char *help)
{
    writer->name = name;
    fprintf(writer->stream, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

/* What was not measured has no series. The digits are written by hand, since the caller's locale may have a comma. */
PRINTF_LIKE(3) static void put(struct writer *writer, double value, const char *more_labels, ...)
{
    if (!isfinite(value))
        return;
    fprintf(writer->stream, "%s{%s", writer->name, writer->labels);
    va_list arguments;
    va_start(arguments, more_labels);
    vfprintf(writer->stream, more_labels, arguments);
    va_end(arguments);
    const long long fixed = llround(fmax(0, value) * 1e4);
    fprintf(writer->stream, fixed % 10000 ? "} %lld.%04lld\n" : "} %lld\n", fixed / 10000, fixed % 10000);
}

static void put_shards(struct writer *writer, const struct ledger *ledger)
{
    begin_family(writer, FLEET_LOAD_METRIC, "Share of the last window in which the shard had something to do.");
    array_each (shard, &ledger->shards)
        if (shard->thread->profiled)
            put(writer, shard->load / 100, ",shard=\"%d\"", shard->thread->shard);
    begin_family(writer, "shardkit_shard_time_ratio", "Share of the last window that the shard spent in each state.");
    array_each (shard, &ledger->shards)
        for (enum state state = 0; shard->thread->profiled && state < STATE_COUNT; state++)
            put(writer, shard->time[state] / 100, ",shard=\"%d\",state=\"%s\"", shard->thread->shard,
                state_name(state));
}

static void put_io(struct writer *writer, const struct ledger *ledger, bool in_disk)
{
    if (in_disk)
        begin_family(writer, "shardkit_io_disk_seconds", "Mean time of a request in the disk, in the last window.");
    else
        begin_family(writer, "shardkit_io_queue_seconds",
                     "Mean wait of a disk request in the application's queue, in the last window.");
    array_each (shard, &ledger->shards)
        array_each (rate, &shard->io) {
            scoped_text struct text labels = { 0 };
            add_label(&labels, "class", rate->class);
            add_label(&labels, "mountpoint", rate->mountpoint);
            put(writer, (in_disk ? rate->disk_ms : rate->queue_ms) / 1000, ",shard=\"%d\",%s", rate->shard,
                text_string(&labels));
        }
}

static void put_findings(struct writer *writer, const struct findings *findings)
{
    scoped(pool_free) struct pool written = { 0 };
    begin_family(writer, "shardkit_finding", "1 for each finding of the last window.");
    array_each (finding, &findings->list) {
        const size_t known = written.entries.count;
        char shard[16] = "";
        if (finding->shard >= 0)
            snprintf(shard, sizeof shard, "%d", finding->shard);
        const char *labels = pool_format(&written, ",shard=\"%s\",id=\"%s\",level=\"%s\"", shard, finding->id,
                                         severity_name(finding->severity));
        if (written.entries.count > known)
            put(writer, 1, "%s", labels);
    }
}

int textfile_check(const char *path, sk_error *error)
{
    scoped(output_file_close) struct output_file trial = { 0 };
    if (!ends_with(path, ENDING))
        return fail(error, SK_BAD_INPUT, "node_exporter would not read %s; end its name in " ENDING, path);
    return output_file_open(&trial, path, error);
}

int textfile_write(const char *path, const struct ledger *ledger, const struct findings *findings, sk_error *error)
{
    const struct window *window = ledger->window;
    scoped(output_file_close) struct output_file file = { 0 };
    scoped_text struct text labels = { 0 };
    /* A PID would make new series at each restart. The file's name tells the instances of one node apart. */
    add_label(&labels, FLEET_FILE_LABEL, base_name(path));
    add_label(&labels, "runtime", ledger->runtime ? ledger->runtime->name : "");
    if (output_file_open(&file, path, error) < 0)
        return -1;
    struct writer writer = { .stream = file.stream, .labels = text_string(&labels) };
    put_shards(&writer, ledger);
    put_io(&writer, ledger, false);
    put_io(&writer, ledger, true);
    put_findings(&writer, findings);
    begin_family(&writer, "shardkit_metrics_hung",
                 "1 while the application's own metrics do not answer, as when a shard is stuck.");
    put(&writer, window_last_scrape(window) == SCRAPE_HUNG, "%s", "");
    begin_family(&writer, FLEET_PID_METRIC, "The process that the figures are of.");
    put(&writer, window->trace->pid, "%s", "");
    begin_family(&writer, FLEET_PORT_METRIC, "Where the application serves metrics itself, or 0.");
    put(&writer,
        window->trace->endpoint && after_prefix(window->trace->endpoint, "http") ? url_port(window->trace->endpoint)
                                                                                 : 0,
        "%s", "");
    begin_family(&writer, FLEET_TIME_METRIC, "When this file was written.");
    put(&writer, floor(seconds_of(clock_read_ns(CLOCK_REALTIME))), "%s", "");
    /* node_exporter runs as a user of its own. */
    if (file.temporary)
        fchmod(fileno(file.stream), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    return labels.exhausted ? fail_memory(error) : output_file_commit(&file, error);
}
