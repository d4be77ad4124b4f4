/* The TCP sockets on which a process itself listens. */
#pragma once

#include "host/host.h"

struct listener {
    uint16_t port;
    char address[48]; /* one to connect to, as a URL has it: a wildcard becomes loopback */
};

typedef ARRAY(struct listener) listener_array;

/* Adds the process's listeners on any of `ports`. Another process's socket on such a port is never taken. */
int sockets_find_listeners(const struct host *host, int32_t pid, const id_array *ports, listener_array *found,
                           sk_error *error);

/* A TCP socket in the process's network namespace, or -1 with errno set. */
int sockets_open_beside(const struct host *host, int32_t pid, int family);
