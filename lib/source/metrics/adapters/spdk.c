/* SPDK's JSON-RPC socket. The server leaves the connection open, so the reply ends where its JSON does. */
#include "source/metrics/adapters/adapter.h"

#include <sys/socket.h>

#define REQUEST "{\"jsonrpc\":\"2.0\",\"method\":\"framework_get_reactors\",\"id\":1}"

static int read_load(struct channel *channel, struct scrape *scrape, sk_error *error)
{
    if (channel_open(channel, SOCK_STREAM, error) < 0 || channel_send(channel, REQUEST, strlen(REQUEST), error) < 0)
        return -1;
    scoped_json json_t *reply = channel_receive_json(channel, CHANNEL_REPLY_LIMIT_BYTES, error);
    if (!reply)
        return -1;
    const char *refusal = json_string_value(json_object_get(json_object_get(reply, "error"), "message"));
    if (refusal)
        return fail(error, SK_NOT_FOUND, "it answers '%.200s'", refusal);
    size_t index;
    const json_t *reactor;
    json_array_foreach (json_object_get(json_object_get(reply, "result"), "reactors"), index, reactor) {
        const double lcore = adapter_number(json_object_get(reactor, "lcore"));
        const double busy = adapter_number(json_object_get(reactor, "busy"));
        const double idle = adapter_number(json_object_get(reactor, "idle"));
        /* In interrupt mode both counters stand still. */
        if (!json_is_true(json_object_get(reactor, "in_interrupt")) &&
            (adapter_add(scrape, "busy_ticks", "lcore", lcore, busy, error) < 0 ||
             adapter_add(scrape, "total_ticks", "lcore", lcore, busy + idle, error) < 0))
            return -1;
    }
    return 0;
}

const struct adapter spdk_adapter = { .name = "spdk", .read_load = read_load };
