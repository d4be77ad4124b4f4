/* A small thread-per-core program whose load is set by flags, to try shardkit on and to test it with. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define MS UINT64_C(1000000)
#define SECOND (1000 * MS)

struct load_kind {
    const char *name;
    const char *help;
    bool paused; /* its amount is the milliseconds of one task a second, and not a percentage of the time */
    bool bursts; /* its amount is the milliseconds of short tasks after each second */
    bool upkeep; /* it runs in the background group */
    void (*task)(uint64_t duration_ns);
};

/* Ended by one without a name. */
extern const struct load_kind load_kinds[];

/* Of each shard. A zeroed one has no requests, and then the metrics tell of none. */
struct request_plan {
    uint64_t per_second;
    uint64_t queue_ms, remote_ms; /* that each waits: for a permit, and for something that no series shows */
    uint64_t timeout_percent, shed_percent;
};

#define LATENCY_BUCKETS 40

struct requests {
    const struct request_plan *plan;
    uint64_t start_ns;
    _Atomic uint64_t arrived, finished, served, timed_out, shed;
    _Atomic uint64_t latencies[LATENCY_BUCKETS];
};

/* Takes in those that have come, and ends those that have waited long enough. */
void requests_poll(struct requests *requests, uint64_t now);
void requests_write(FILE *reply, const struct requests *requests, int shard);

struct shard {
    int number;
    int cpu; /* or -1 for any */
    bool sleeps;
    const struct load_kind *kind; /* or NULL for none */
    uint64_t amount;
    int wake_fd;
    pthread_t thread;

    /* Measured by the shard, and read by the metrics server. */
    _Atomic uint64_t busy_ns, tasks, stalls;
    _Atomic double utilization_percent;
    struct requests requests;
    atomic_bool asked; /* the server is waiting for the loop to come round */
};

uint64_t now_ns(void);

/* Ends the program with a message, unless `condition` holds. */
void require(bool condition, const char *what);

void shard_start(struct shard *shard, bool polls);

/* Returns a socket that listens on a loopback address. */
int metrics_listen(const char *address, uint16_t port);
void metrics_serve(int listener, struct shard *shards, int count);
