#include "import/saved_scrapes.h"

#include "base/clock_time.h"
#include "base/number.h"
#include "source/metrics/scrape.h"

#define LINE_LIMIT_BYTES ((size_t)1 << 20)
#define TOTAL_LIMIT_BYTES ((uint64_t)1 << 30)
#define NAME_LIMIT 65536
#define NAME_LIMIT_BYTES 256
#define HEAD_BYTES ((size_t)64 << 10)
/* OpenMetrics has seconds where the older format has milliseconds. This is the year 5138, or 1973. */
#define LEAST_UNIX_MS 1e11

struct reader {
    struct saved_scrape scrape;
    uint64_t room_bytes;
    struct text name; /* of the last line */
    bool wants_name;
};

static void saved_scrape_free(struct saved_scrape *scrape)
{
    text_free(&scrape->lines);
    pool_free(&scrape->names);
}

void saved_scrapes_free(saved_scrape_array *scrapes)
{
    array_each (scrape, scrapes)
        saved_scrape_free(scrape);
    array_free(scrapes);
}

const struct runtime *runtime_of_metrics(const struct catalog *catalog, const char *lines)
{
    const struct runtime *general = NULL;
    if (catalog->chosen)
        return catalog->chosen;
    for (const char *line = lines; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
        for (size_t i = catalog->runtimes.count; i-- > 0;)
            if (array_find(prefix, &catalog->runtimes.items[i]->metric_prefixes, after_prefix(line, *prefix)))
                return catalog->runtimes.items[i];
    array_each (runtime, &catalog->runtimes)
        if (!general && !(*runtime)->processes.count && (*runtime)->shard_labels.count && (*runtime)->main_shard >= 0)
            general = *runtime;
    return general;
}

static bool wants(const struct runtime *runtime, const char *name)
{
    const size_t length = strlen(name);
    return runtime_match_metric(runtime, name, length) ||
           array_find(rule, &runtime->selected, metric_rule_matches(rule, name, length)) ||
           array_find(uptime, &runtime->uptimes, uptime_has_metric(*uptime, name));
}

void saved_scrape_add(struct saved_scrape *scrape, const struct exposed_series *series)
{
    struct text *lines = &scrape->lines;
    if (!isfinite(series->value) || series->name[exposition_name_length(series->name)] ||
        !wants(scrape->runtime, series->name))
        return;
    text_add(lines, "%s{", series->name);
    for (const struct label *label = series->labels; label < series->labels + series->label_count; label++) {
        if (!*label->name || label->name[exposition_name_length(label->name)] || strchr(label->name, ':'))
            continue;
        text_add(lines, "%s=\"", label->name);
        for (const char *next = label->value; *next; next++)
            text_add(lines, strchr("\\\"\n", *next) ? "\\%c" : "%c", *next == '\n' ? 'n' : *next);
        text_add(lines, "\",");
    }
    /* The caller's locale may have a comma, so the number has no point. */
    text_add(lines, "} %.0fe-6\n", series->value * 1e6);
}

static void note_time(struct saved_scrape *scrape, const char *line)
{
    const char *labels_end = strrchr(line, '}');
    const char *cursor = labels_end ? labels_end + 1 : line + exposition_name_length(line);
    double stamp;
    skip_words(&cursor, 1);
    if (parse_real(cursor + strspn(cursor, " \t"), &stamp) && stamp > 0 && stamp < (double)LAST_UNIX_MS)
        scrape->unix_ms = (int64_t)(stamp < LEAST_UNIX_MS ? stamp * 1000 : stamp);
}

/* What is no series that we ask for, such as a title or the headers of `curl -i`, is passed over. */
static int on_line(void *context, char *line, size_t length, sk_error *error)
{
    struct reader *reader = context;
    struct exposed_series series;
    line = trim(line);
    length = exposition_name_length(line);
    if (length != reader->name.length || strncmp(line, text_string(&reader->name), length) != 0) {
        text_cut(&reader->name, 0);
        text_add_bytes(&reader->name, line, length);
        reader->wants_name = length && wants(reader->scrape.runtime, text_string(&reader->name));
        if (length && length <= NAME_LIMIT_BYTES && line[length] == '{' &&
            reader->scrape.names.entries.count < NAME_LIMIT)
            pool_add(&reader->scrape.names, line, length);
    }
    if (!reader->wants_name)
        return 0;
    if (!reader->scrape.lines.length)
        note_time(&reader->scrape, line);
    text_add(&reader->scrape.lines, "%s\n", line);
    const char *fault = exposition_parse(line, strlen(line), &series);
    if (fault)
        return fail(error, SK_BAD_INPUT, "the line is not Prometheus text (%s); save the scrape again", fault);
    if (reader->scrape.lines.length > reader->room_bytes / 4)
        return fail(error, SK_NO_MEMORY, "the scrape does not fit in memory; give a larger --memory");
    return reader->scrape.lines.exhausted ? fail_memory(error) : 0;
}

static int read_text(saved_scrape_array *scrapes, struct input *input, const char *name, const struct catalog *catalog,
                     uint64_t room_bytes, sk_error *error)
{
    scoped_text struct text head = { 0 };
    text_add_bytes(&head, input->bytes, least_of(input->length, HEAD_BYTES));
    struct reader reader = { .scrape = { .name = name, .runtime = runtime_of_metrics(catalog, text_string(&head)) },
                             .room_bytes = room_bytes };
    const struct lines lines = {
        .limit_bytes = LINE_LIMIT_BYTES, .total_limit_bytes = TOTAL_LIMIT_BYTES, .handle = on_line, .context = &reader
    };
    if (!reader.scrape.runtime)
        return fail(error, SK_BAD_INPUT, "%s has metrics, which only a description can read; drop --runtime none",
                    name);
    const int result = lines_read(&lines, input, error) < 0 ? -1
                       : array_add(scrapes, reader.scrape)  ? 0
                                                            : fail_memory(error);
    if (result < 0)
        saved_scrape_free(&reader.scrape);
    text_free(&reader.name);
    return result;
}

static int check_load(const struct saved_scrape *saved, sk_error *error)
{
    scoped(pool_free) struct pool strings = { 0 };
    scoped(readings_free) struct readings readings = { 0 };
    scoped(scrape_free) struct scrape scrape;
    sk_error cause;
    scrape_begin(&scrape, saved->runtime, &strings);
    if (lines_feed(&scrape.lines, text_string(&saved->lines), saved->lines.length, &cause) == 0 &&
        scrape_finish(&scrape, &readings, &cause) == 0)
        return 0;
    if (cause.status == SK_NOT_FOUND)
        return fail(error, SK_BAD_INPUT,
                    "%s has no load of any shard; save the program's own metrics whole, or give --runtime",
                    saved->name);
    return fail(error, cause.status, "%s: %s; give one scrape of one node in each file", saved->name, cause.message);
}

int saved_scrapes_read(saved_scrape_array *scrapes, enum file_format format, struct input *input, const char *name,
                       const struct catalog *catalog, uint64_t room_bytes, sk_error *error)
{
    const size_t known = scrapes->count;
    int result =
        (format == FORMAT_SCRAPE ? read_text : metrics_dump_read)(scrapes, input, name, catalog, room_bytes, error);
    for (size_t i = known; result == 0 && i < scrapes->count; i++)
        result = check_load(&scrapes->items[i], error);
    while (result < 0 && scrapes->count > known)
        saved_scrape_free(&scrapes->items[--scrapes->count]);
    return result;
}
