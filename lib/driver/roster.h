/* Which threads an observation of a live target has, and their roles. */
#pragma once

#include "driver/plan.h"
#include "observation/observation.h"

/* Adds the target's threads, marked as the plan says. */
int roster_add_threads(const sk_target *target, const struct plan *plan, struct observation *observation,
                       sk_error *error);

/* Adds those that have started since, as plain threads. */
void roster_add_new_threads(const sk_target *target, struct observation *observation);

/* A program that we launched names its threads some time after it starts, and may be a script's child. */
struct launched {
    const struct catalog *catalog;
    const struct runtime *rules; /* that have turned out to apply, or NULL */
    int32_t sharded_pid;         /* the process that has the shards, once one has */
};

void roster_look_for_shards(struct launched *launched, const struct host *host, struct observation *observation);
