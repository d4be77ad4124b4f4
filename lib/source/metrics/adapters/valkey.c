/* Valkey's own protocol. From 9.1, INFO cpu has the time in which each thread had something to do. */
#include "source/metrics/adapters/adapter.h"

#include "base/number.h"

#include <sys/socket.h>

#define INFO_REQUEST "*2\r\n$4\r\nINFO\r\n$3\r\ncpu\r\n"
/* It has at most 256 threads, with a line for each. */
#define REPLY_LIMIT_BYTES 65536

/* One line; or after "$LENGTH", that much more. */
static bool is_whole(const struct text *reply)
{
    const char *line_end = strstr(text_string(reply), "\r\n");
    const char *cursor = text_string(reply) + 1;
    uint64_t length;
    return line_end && (*reply->data != '$' || !scan_decimal(&cursor, &length) ||
                        less_or_zero(reply->length, (size_t)(line_end - reply->data) + 4) >= length);
}

static int ask(struct channel *channel, const char *request, struct text *reply, sk_error *error)
{
    if (channel_send(channel, request, strlen(request), error) < 0)
        return -1;
    for (text_cut(reply, 0); !is_whole(reply);) {
        char block[4096];
        const ssize_t length = channel_receive(channel, block, sizeof block, error);
        if (length < 0)
            return -1;
        text_add_bytes(reply, block, (size_t)length);
        if (reply->length > REPLY_LIMIT_BYTES || reply->exhausted || !strchr("$+-", *reply->data))
            return fail(error, SK_BAD_INPUT, "the reply is not the one that was asked for");
    }
    return 0;
}

/* The reply is not read out: a server that does not know a command quotes its arguments, and one without a password
 * refuses, and yet answers the next. */
static int log_in(struct channel *channel, sk_error *error)
{
    const struct credentials *credentials = channel->credentials;
    const bool has_user = credentials->user && *credentials->user;
    scoped_text struct text request = { 0 };
    scoped_text struct text reply = { 0 };
    text_add(&request, "*%d\r\n$4\r\nAUTH\r\n", 2 + has_user);
    if (has_user)
        text_add(&request, "$%zu\r\n%s\r\n", strlen(credentials->user), credentials->user);
    text_add(&request, "$%zu\r\n%s\r\n", strlen(credentials->secret), credentials->secret);
    return ask(channel, text_string(&request), &reply, error);
}

static int read_load(struct channel *channel, struct scrape *scrape, sk_error *error)
{
    scoped_text struct text reply = { 0 };
    if (channel_open(channel, SOCK_STREAM, error) < 0 || (channel->credentials->secret && log_in(channel, error) < 0) ||
        ask(channel, INFO_REQUEST, &reply, error) < 0)
        return -1;
    if (after_prefix(text_string(&reply), "-NOAUTH"))
        return fail(
            error, SK_DENIED, "%s",
            channel->credentials->secret
                ? "it refuses the credentials; write USER:PASSWORD in that file, with 'default' for the usual user"
                : "it wants a password; put that in a file, and give --credentials FILE");
    /* For all other clients, that is a hang. */
    if (after_prefix(text_string(&reply), "-BUSY"))
        return fail(error, SK_TIMED_OUT, "it is busy with a script, which SCRIPT KILL or FUNCTION KILL ends");
    if (*text_string(&reply) == '-')
        return fail(error, SK_NOT_FOUND, "it answers '%.*s'", (int)least_of(strcspn(reply.data + 1, "\r"), 200),
                    reply.data + 1);
    if (!strstr(text_string(&reply), "used_active_time_"))
        return fail(error, SK_NOT_FOUND, "it counts no active time, which takes Valkey 9.1");
    for (char *rest = reply.data, *line; (line = strsep(&rest, "\r\n"));) {
        const char *name = strsep(&line, ":");
        const char *io_thread = after_prefix(name, "used_active_time_io_thread_");
        int32_t thread = 0;
        double seconds;
        if ((io_thread ? parse_id(io_thread, &thread) : equal(name, "used_active_time_main_thread")) && line &&
            parse_real(line, &seconds) && adapter_add(scrape, "used_active_time", "thread", thread, seconds, error) < 0)
            return -1;
    }
    return 0;
}

const struct adapter valkey_adapter = { .name = "valkey", .read_load = read_load, .speaks_tcp = true };
