#include "import/formats.h"

#include "base/array.h"
#include "base/number.h"
#include "base/text.h"
#include "import/json_file.h"
#include "import/readers.h"
#include "source/metrics/prometheus.h"

#include <ctype.h>

/* Enough for a title, and for the longest first line that is likely. */
#define HEAD_BYTES ((size_t)64 << 10)
#define LINES_LOOKED_AT 40
/* perf script prints a tab, and an address in 16 columns. */
#define FRAME_COLUMN 17
#define TAR_MAGIC_OFFSET 257

#define READ(format, what) ((struct file_type){ format, what, NULL })
#define REFUSED(what, remedy) ((struct file_type){ FORMAT_OTHER, what, remedy })

static bool has_at(const struct input *input, size_t offset, const char *magic)
{
    return input->length >= offset + strlen(magic) && memcmp(input->bytes + offset, magic, strlen(magic)) == 0;
}

static struct file_type binary_type(const struct input *input)
{
    if (has_at(input, 0, "PERFILE2") || has_at(input, 0, "PERFFILE") || has_at(input, 0, "2ELIFREP"))
        return READ(FORMAT_PERF_DATA, "a perf.data");
    if (has_at(input, 0, "PK\3\4") || has_at(input, TAR_MAGIC_OFFSET, "ustar"))
        return READ(FORMAT_ARCHIVE, "an archive");
    if (has_at(input, 0, "\xff\xfe") || has_at(input, 0, "\xfe\xff"))
        return REFUSED("UTF-16 text", "convert it with 'iconv -f utf-16 -t utf-8'");
    if (has_at(input, 0, "\177ELF"))
        return REFUSED("a program or a core dump", "give a program to --debug-file, beside a profile");
    if (has_at(input, 0, "\x89PNG") || has_at(input, 0, "\xff\xd8\xff"))
        return REFUSED("a picture", "ask for the SVG or the perf.data that it shows");
    if (has_at(input, 0, "BZh9") || has_at(input, 0, "7z\xbc\xaf") || has_at(input, 0, "Rar!") ||
        has_at(input, 0, "\x04\x22\x4d\x18"))
        return REFUSED("packed with bzip2, 7-Zip, RAR or LZ4", "unpack it first");
    if (has_at(input, 0, "LPKSHHRH"))
        return REFUSED("a binary journal", "save it as text with 'journalctl --file'");
    return is_pprof((const uint8_t *)input->bytes, input->length) ? READ(FORMAT_PPROF, "a pprof profile")
                                                                  : READ(FORMAT_OTHER, NULL);
}

static struct file_type type_of_json(const char *head)
{
    const char *first_key = head + strspn(head, "[{ \t\r\n");
    if (after_prefix(first_key, "\"format\"") &&
        memmem(head, strcspn(head, "\n"), "\"shardprof\"", strlen("\"shardprof\"")))
        return READ(FORMAT_RECORDING, "a recording");
    if (after_prefix(first_key, "\"metrics\""))
        return READ(FORMAT_METRICS_DUMP, "a dump of metrics");
    if (strstr(head, "\"user_backtrace\"") || strstr(head, "\"dropped_samples\""))
        return READ(FORMAT_CPU_PROFILE, "a CPU profile");
    if (strstr(head, "\"preprocessedProfileVersion\"") || strstr(head, "speedscope.app") ||
        strstr(head, "\"traceEvents\""))
        return REFUSED("a viewer's own JSON", "give the perf.data or the recording that it was made from");
    if (strstr(head, "\"resultType\""))
        return REFUSED("a reply of Prometheus's query API", "give that server's URL to --prometheus");
    return after_prefix(head, "{\"") ? READ(FORMAT_JSON, "JSON") : READ(FORMAT_TEXT, "text");
}

static bool is_series(const char *line)
{
    const size_t name = exposition_name_length(line);
    return after_prefix(line, "# HELP ") || after_prefix(line, "# TYPE ") ||
           (name && line[name] == '{' &&
            after_prefix(line + name + 1 + exposition_name_length(line + name + 1), "=\""));
}

static bool is_folded(const char *line)
{
    const char *count = line + strlen(line);
    while (count > line && isdigit((unsigned char)count[-1]))
        count--;
    return *count && count > line && isblank((unsigned char)count[-1]) && strchr(line, ';') && !strstr(line, "; ");
}

/* By the first line that tells, since a title or a pasted command may come before it. */
static struct file_type type_by_lines(char *head)
{
    size_t looked = 0;
    for (char *line; looked < LINES_LOOKED_AT && (line = strsep(&head, "\n"));) {
        const bool next_is_frame = head && is_perf_script_frame(head);
        line = trim(line);
        looked += *line && *line != '#';
        if (pattern_list_matches("# Overhead *, # Children *, # Samples: * of event*, Samples: * of event*", line))
            return REFUSED("the text of 'perf report'", "ask for the perf.data, or for the output of 'perf script'");
        if (strstr(line, "Performance counter stats for"))
            return REFUSED("the text of 'perf stat'", "it has no stacks; ask for a perf.data from 'perf record -g'");
        if (is_series(line))
            return READ(FORMAT_SCRAPE, "a scrape of metrics");
        if (*line != '#' && is_perf_script_heading(line, next_is_frame))
            return READ(FORMAT_PERF_SCRIPT, "the text of 'perf script'");
        if (next_is_frame && *head == '\t' && strcspn(head, "\n") > FRAME_COLUMN && head[FRAME_COLUMN] == ' ' &&
            isxdigit((unsigned char)head[FRAME_COLUMN - 1]) && !strchr(line, ':'))
            return REFUSED("the text of 'perf script' without thread ids", "run it again without -F");
        if (*line != '#' && looked <= 2 && is_folded(line))
            return READ(FORMAT_FOLDED, "folded stacks");
    }
    return READ(FORMAT_TEXT, "text");
}

struct file_type file_type_of(const struct input *input)
{
    const struct file_type binary = binary_type(input);
    scoped_text struct text copy = { 0 };
    if (!input->length || binary.what)
        return input->length ? binary : READ(FORMAT_EMPTY, "empty");
    text_add_bytes(&copy, input->bytes, least_of(input->length, HEAD_BYTES));
    if (!copy.data || strlen(copy.data) < least_of(copy.length, TAR_MAGIC_OFFSET))
        return READ(FORMAT_OTHER, "not text");
    char *head = copy.data + bom_bytes(copy.data);
    head += strspn(head, "\r\n");
    const char *start = head + strspn(head, " \t\r\n");
    if (pattern_list_matches("<?xml*, <svg*, <!DOCTYPE svg*, <!--*<svg*", start))
        return strstr(start, "<svg") ? READ(FORMAT_FLAME_GRAPH, "a flame graph") : READ(FORMAT_OTHER, "XML");
    if (strncasecmp(start, "<!DOCTYPE html", strlen("<!DOCTYPE html")) == 0 || after_prefix(start, "<html"))
        return REFUSED("a web page", "download the file itself, and not the page that shows it");
    if (*start == '{' || (*start == '[' && start[1 + strspn(start + 1, " \t\r\n")] == '{'))
        return type_of_json(start);
    /* Below a pasted command, or the headers of `curl -i`. */
    if ((strstr(head, "\n<?xml") || strstr(head, "\n<svg")) && strstr(head, "<svg") && strstr(head, "<title>"))
        return READ(FORMAT_FLAME_GRAPH, "a flame graph");
    const struct file_type json = type_of_json(json_file_start(head));
    return json.format == FORMAT_CPU_PROFILE || json.format == FORMAT_METRICS_DUMP ? json : type_by_lines(head);
}

int refuse_file_type(struct file_type type, const char *name, sk_error *error)
{
    return type.remedy ? fail(error, SK_BAD_INPUT, "%s is %s; %s", name, type.what, type.remedy) : 0;
}
