/* Open vSwitch's control socket. It speaks JSON-RPC, and each result is the text that ovs-appctl prints. */
#include "source/metrics/adapters/adapter.h"

#include "base/number.h"

#include <sys/socket.h>

#define REQUEST(command, arguments) "{\"method\":\"dpif-netdev/" command "\",\"params\":[" arguments "],\"id\":0}"

/* To be freed. */
static char *ask(struct channel *channel, const char *request, sk_error *error)
{
    if (channel_open(channel, SOCK_STREAM, error) < 0 || channel_send(channel, request, strlen(request), error) < 0)
        return NULL;
    scoped_json json_t *reply = channel_receive_json(channel, CHANNEL_REPLY_LIMIT_BYTES, error);
    const char *result = json_string_value(json_object_get(reply, "result"));
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    if (reply && !result)
        error_set(error, SK_NOT_FOUND, "it answers '%.*s'", refusal ? (int)least_of(strcspn(refusal, "\n"), 200) : 0,
                  refusal ? refusal : "");
    return result ? allocated(strdup(result), error) : NULL;
}

static double number_after(const char *line, const char *words)
{
    const char *cursor = strstr(line, words);
    uint64_t number;
    cursor = cursor ? cursor + strlen(words) : NULL;
    return cursor && scan_decimal(&cursor, &number) ? (double)number : (double)NAN;
}

/* A section starts at the margin, with its thread. The main thread has no core. */
static double core_after(const char *line, double core)
{
    return *line == ' ' ? core : number_after(line, " core_id ");
}

static int read_load(struct channel *channel, struct scrape *scrape, sk_error *error)
{
    scoped_free char *text = ask(channel, REQUEST("pmd-stats-show", ""), error);
    double core = NAN;
    double idle = NAN;
    if (!text)
        return -1;
    if (strstr(text, "Used TSC cycles"))
        return fail(error, SK_NOT_FOUND,
                    "from 4.0 it gives busy cycles only as a rounded share of all time since its start");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const double busy = number_after(line, "  processing cycles:");
        core = core_after(line, core);
        if (!isnan(busy) && (adapter_add(scrape, "processing_cycles", "core", core, busy, error) < 0 ||
                             adapter_add(scrape, "total_cycles", "core", core, busy + idle, error) < 0))
            return -1;
        idle = number_after(line, "  idle cycles:");
    }
    return 0;
}

/* "  port: p0  queue-id:  1 (enabled)   pmd usage: 93 %" */
static int add_queue(struct scrape *scrape, double core, char *line, sk_error *error)
{
    char digits[2][32];
    char *queue = strstr(line, " queue-id:");
    if (!queue || !after_prefix(line, "  port: "))
        return 0;
    snprintf(digits[0], sizeof digits[0], "%.0f", core);
    snprintf(digits[1], sizeof digits[1], "%.0f", number_after(queue, "queue-id:"));
    const double usage = number_after(queue, "pmd usage:");
    *queue = '\0';
    const struct exposed_series series = {
        .name = "pmd_usage",
        .labels = { { "core", digits[0] }, { "port", trim(line + strlen("  port: ")) }, { "queue", digits[1] } },
        .label_count = 3,
        .value = usage,
    };
    return scrape_add(scrape, &series, error);
}

/* Before 3.1 it takes no -secs, and gives the mean of a minute. */
static int read_details(struct channel *channel, struct scrape *scrape, sk_error *error)
{
    scoped_free char *text = ask(channel, REQUEST("pmd-rxq-show", "\"-secs\",\"5\""), error);
    double core = NAN;
    text = text ? text : ask(channel, REQUEST("pmd-rxq-show", ""), error);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (add_queue(scrape, core = core_after(line, core), line, error) < 0)
            return -1;
    return text ? 0 : -1;
}

const struct adapter ovs_adapter = { .name = "ovs", .read_load = read_load, .read_details = read_details };
