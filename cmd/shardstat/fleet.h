/* shardstat --prometheus: the hottest shards of all nodes. */
#pragma once

#include "common/command.h"

struct fleet_request {
    const char *url;
    double window_seconds;
    uint32_t top;
};

/* Ranks them `count` times, or with 0 until interrupted. Returns an exit status. */
int show_fleet(const struct fleet_request *request, const struct selection *selection, double interval_seconds,
               int32_t count);
