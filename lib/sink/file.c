#include "sink/file.h"

#include "base/output_file.h"
#include "output/exports.h"
#include "output/profile_json.h"
#include "recording/excerpt.h"

int output_kind_of(const char *path, enum output_kind *kind, sk_error *error)
{
    static const struct {
        const char *ending;
        enum output_kind kind;
    } endings[] = { { ".shardprof", OUTPUT_RECORDING }, { ".html", OUTPUT_HTML },        { ".htm", OUTPUT_HTML },
                    { ".folded", OUTPUT_FOLDED },       { ".collapsed", OUTPUT_FOLDED }, { ".pprof", OUTPUT_PPROF },
                    { ".pb.gz", OUTPUT_PPROF },         { ".pprof.gz", OUTPUT_PPROF },   { ".json", OUTPUT_JSON },
                    { ".json.gz", OUTPUT_FIREFOX } };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(path, endings[i].ending)) {
            *kind = endings[i].kind;
            return 0;
        }
    return fail(
        error, SK_BAD_INPUT,
        "the name %s does not say what to write; end it in .shardprof, .html, .folded, .pprof, .json or .json.gz",
        path);
}

static bool export_json(FILE *stream, const sk_report *report)
{
    scoped_free char *line = json_finish(profile_json(report->ledger, &report->findings, report->shown_states), NULL);
    if (line)
        fprintf(stream, "%s\n", line);
    return line;
}

static int save_recording(const sk_report *report, const char *path, sk_error *error)
{
    const struct window *window = report->window;
    if (!report->ledger->samples || window_ns(window) == 0)
        return fail(error, SK_BAD_INPUT,
                    "a recording needs samples with times, and there are none; export to another format");
    if (trace_table_bytes(window->trace) > STACKS_LIMIT_BYTES / 10 * 9)
        return fail(error, SK_BAD_INPUT,
                    "a recording of so many different stacks could not be opened; export to another format");
    const struct recording_head head = { .made_by = "shardprof report", .options = &report->options };
    return record_excerpt(path, &head, window, report->runtime, error);
}

int report_save(sk_report *report, const char *path, unsigned states, sk_error *error)
{
    enum output_kind kind;
    scoped(output_file_close) struct output_file file = { 0 };
    if (output_kind_of(path, &kind, error) < 0)
        return -1;
    if (kind == OUTPUT_RECORDING)
        return save_recording(report, path, error);
    if (output_file_open(&file, path, error) < 0)
        return -1;
    const bool whole = kind == OUTPUT_HTML      ? export_html(file.stream, report->ledger, &report->findings, states)
                       : kind == OUTPUT_FOLDED  ? export_folded(file.stream, report->ledger, states)
                       : kind == OUTPUT_PPROF   ? export_pprof(file.stream, report->ledger, states)
                       : kind == OUTPUT_FIREFOX ? export_firefox(file.stream, report->ledger, states)
                                                : export_json(file.stream, report);
    return whole ? output_file_commit(&file, error) : fail_memory(error);
}
