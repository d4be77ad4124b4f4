/* Which sockets of a network namespace are the target's. */
#pragma once

#include "host/sock_diag.h"

struct own_listener {
    struct tcp_socket socket;
    uint8_t family;
};

/* A zeroed one is empty. */
struct ownership {
    ARRAY(struct own_listener) listeners; /* for its clients, as they stood at the last reading */
    uint32_t all_listeners[2];            /* of the namespace: IPv4 and IPv6 */
    bool has_neighbours;                  /* another process listens there too */
    struct map inodes;                    /* of its sockets, as of the last search */
    struct map judged;                    /* the inodes of the listeners that were there then */
};

/* Reads the listeners again, and searches the process's descriptors if there is a new one. The ports of `ignored` have
 * no clients. False on failure. */
bool ownership_read(struct ownership *ownership, struct sock_diag *diag, const struct host *host, int32_t pid,
                    const id_array *ignored);
/* Whether a connection came through one of the listeners for clients. */
bool ownership_accepted(const struct ownership *ownership, const struct tcp_socket *socket);
void ownership_free(struct ownership *ownership);
