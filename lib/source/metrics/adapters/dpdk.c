/* DPDK's telemetry socket: the server greets, and then answers each packet with one packet of JSON. */
#include "source/metrics/adapters/adapter.h"

#include <sys/socket.h>

#define COMMAND "/eal/lcore/usage"
/* The greeting promises a quarter of this. */
#define PACKET_LIMIT_BYTES 65536

static json_t *receive_packet(struct channel *channel, sk_error *error)
{
    char packet[PACKET_LIMIT_BYTES];
    const ssize_t length = channel_receive(channel, packet, sizeof packet, error);
    json_t *reply = length < 0 ? NULL : json_loadb(packet, (size_t)length, CHANNEL_JSON_FLAGS, NULL);
    if (!reply && length >= 0)
        error_set(error, SK_BAD_INPUT, "the reply is not the JSON that was asked for");
    return reply;
}

static int read_load(struct channel *channel, struct scrape *scrape, sk_error *error)
{
    scoped_json json_t *greeting =
        channel_open(channel, SOCK_SEQPACKET, error) < 0 ? NULL : receive_packet(channel, error);
    scoped_json json_t *reply =
        !greeting || channel_send(channel, COMMAND, strlen(COMMAND), error) < 0 ? NULL : receive_packet(channel, error);
    if (!reply)
        return -1;
    const json_t *usage = json_object_get(reply, COMMAND);
    const json_t *lcores = json_object_get(usage, "lcore_ids");
    if (json_is_null(usage) || (lcores && !json_array_size(lcores)))
        return fail(error, SK_NOT_FOUND,
                    "it counts no busy cycles, which takes DPDK 23.03 and a program that records "
                    "them, as testpmd does with --record-core-cycles");
    static const char *const names[] = { "busy_cycles", "total_cycles" };
    for (size_t i = 0; i < json_array_size(lcores); i++)
        for (size_t name = 0; name < COUNT_OF(names); name++)
            if (adapter_add(scrape, names[name], "lcore", adapter_number(json_array_get(lcores, i)),
                            adapter_number(json_array_get(json_object_get(usage, names[name]), i)), error) < 0)
                return -1;
    return 0;
}

const struct adapter dpdk_adapter = { .name = "dpdk", .read_load = read_load };
