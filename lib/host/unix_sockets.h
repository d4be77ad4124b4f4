/* The UNIX sockets that a process listens on, and connecting to one without trusting it. */
#pragma once

#include "base/intern.h"
#include "host/host.h"

/* Adds the paths, as the process gave them, of those of its own listeners that match one of `patterns`. */
int unix_sockets_find(const struct host *host, int32_t pid, const string_array *patterns, struct pool *strings,
                      string_array *paths, sk_error *error);

/* A connected socket that does not block, or -1 with errno set. With a `pid`, the path is resolved as that process
 * would, and whoever listens there must be that process or have its user: it could have put any socket in its place. */
int unix_socket_connect(const struct host *host, int32_t pid, const char *path, int type);
