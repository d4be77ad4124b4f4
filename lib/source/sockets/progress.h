/* What a server's connections did between two readings of its sockets. It does no I/O. */
#pragma once

#include "host/sock_diag.h"

/* A connection of which nothing is read for this long is frozen. */
#define FROZEN_NS (2 * NS_PER_SECOND)

/* One connection, as it stood at a reading. */
struct connection_mark {
    uint64_t received_bytes, acknowledged_bytes, window_limited_us;
    uint64_t frozen_ns; /* for how long nothing has been read */
    uint32_t unread, unsent, segments, retransmits, undelivered;
};

/* A zeroed one is empty. */
struct connection_marks {
    ARRAY(struct connection_mark) list;
    struct map by_cookie;
    bool is_whole; /* none was left out, so one that is not here is new */
};

void connection_marks_free(struct connection_marks *marks);

/* For a map of peers, whatever their ports. */
uint64_t address_key(const struct tcp_end *end);

struct peer_progress {
    struct tcp_end end;
    uint64_t received_bytes, segments, lost;
};

/* Set the first three, and zero the rest. */
struct progress {
    const struct connection_marks *before;
    uint64_t interval_ns;
    size_t most_connections;

    struct connection_marks marks;
    uint32_t clients, new_clients;
    uint32_t served, unread; /* of those: some was read; and some that was there before is still unread */
    uint32_t active;         /* either */
    uint64_t frozen_ns;      /* summed over them; a connection's first seconds come all at once */
    struct peer_progress total;
    ARRAY(struct peer_progress) peers; /* by address */
    struct map peer_by_address;
    /* The client that leaves most replies untaken. Without one, its bytes are 0. */
    struct tcp_end slowest;
    uint64_t unsent_bytes, taken_bytes;
    bool is_cut; /* some connections were left out */
};

/* A connection that the target opened itself is no client, and only its losses count. */
void progress_add(struct progress *progress, const struct tcp_socket *socket, bool is_client);
void progress_free(struct progress *progress);
