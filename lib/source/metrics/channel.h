/* A conversation over a UNIX socket or TCP, with every wait and every reply bounded. */
#pragma once

#include "host/host.h"
#include "source/metrics/access.h"
#include "source/metrics/deadline.h"

#include <jansson.h>

/* The reactor's metrics of 256 shards with 24 groups each are under 5 MiB. */
#define CHANNEL_REPLY_LIMIT_BYTES ((size_t)8 << 20)

/* Counters have 64 bits without a sign, which jansson's integers do not hold. */
#define CHANNEL_JSON_FLAGS (JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES)

/* Set all but the last member, and `fd` to -1. */
struct channel {
    const struct host *host;
    int32_t pid;      /* whose socket it must be, and in whose root; 0 for a path that the user gave */
    const char *path; /* or HOST:PORT */
    bool is_tcp;
    const struct credentials *credentials;
    const struct deadline *deadline;

    int fd;
    uint64_t heard_ns;
};

/* Connects, in place of any earlier connection. `type` is SOCK_STREAM or SOCK_SEQPACKET. */
int channel_open(struct channel *channel, int type, sk_error *error);
void channel_close(struct channel *channel);

/* Requests are short, and go in one piece. */
int channel_send(struct channel *channel, const void *bytes, size_t length, sk_error *error);

/* Waits for at least one byte, or one packet, and returns how many came. The peer's closing is a failure. */
ssize_t channel_receive(struct channel *channel, void *bytes, size_t size, sk_error *error);

/* Reads one JSON object of at most `limit_bytes` from a stream. The caller releases it. */
json_t *channel_receive_json(struct channel *channel, size_t limit_bytes, sk_error *error);
