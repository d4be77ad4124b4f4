/* What the target's TCP sockets show of its clients. A double is NaN when it was not measured. */
#pragma once

#include "trace/window.h"

/* Two readings are further apart than this, so requests that lay unread between them have waited as long. */
#define UNREAD_MS 200.0

/* The client, or the port, that has most of something. */
struct peer_share {
    const char *name; /* NULL when none stands out */
    double amount, of;
};

struct connections {
    const char *lack;  /* why the sockets say nothing of this window, or NULL */
    bool is_no_server; /* they were read, and it has no port for clients */
    double seconds;    /* that they cover */
    double count;
    double accepted_per_second;

    /* Of the connections that had requests: those on which some lay unread from one reading to the next, and those of
     * which nothing was read for seconds. */
    double unread_percent, frozen_percent;
    double frozen_count;   /* the mean, while there were any */
    double frozen_seconds; /* in which there were only such */

    double lost, segments;
    struct peer_share lossiest; /* segments lost, of those sent */
    struct peer_share busiest;  /* bytes received, of those from all clients */
    struct peer_share slowest;  /* seconds in which it left replies untaken, of all */
    double unsent_bytes, taken_bytes;
    struct peer_share overflowing; /* a port: connections dropped, and its backlog */
};

struct connections connections_account(const struct window *window);
