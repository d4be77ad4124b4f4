/* Snapshots of a host, for --sysroot. */
#pragma once

#include "host/host.h"

/* Writes all that was read from a host that keeps a transcript, as a tar file. */
int snapshot_save(const struct host *host, const char *path, sk_error *error);
