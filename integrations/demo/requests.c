/* Requests that come at a steady rate, wait, and are served or fail. The shard makes them up itself. */
#include "demo.h"

#include <inttypes.h>

#define FIRST_BOUND_NS (MS / 8)

/* Spreads a percentage evenly over the requests. */
static bool is_among(uint64_t request, uint64_t percent)
{
    return (request + 1) * percent / 100 != request * percent / 100;
}

static uint64_t bound_ns(unsigned bucket)
{
    return (FIRST_BOUND_NS << bucket / 2) * (2 + bucket % 2) / 2;
}

static void finish(struct requests *requests, uint64_t latency_ns)
{
    const struct request_plan *plan = requests->plan;
    const uint64_t number = requests->finished++;
    unsigned bucket = 0;
    while (bucket + 1 < LATENCY_BUCKETS && latency_ns > bound_ns(bucket))
        bucket++;
    requests->latencies[bucket]++;
    if (is_among(number, plan->timeout_percent))
        requests->timed_out++;
    else if (is_among(number - requests->timed_out, plan->shed_percent))
        requests->shed++;
    else
        requests->served++;
}

void requests_poll(struct requests *requests, uint64_t now)
{
    const struct request_plan *plan = requests->plan;
    if (!plan->per_second)
        return;
    requests->start_ns = requests->start_ns ? requests->start_ns : now;
    const uint64_t gap_ns = SECOND / plan->per_second;
    const uint64_t wait_ns = (plan->queue_ms + plan->remote_ms) * MS;
    const uint64_t age_ns = now - requests->start_ns;
    requests->arrived = age_ns / gap_ns + 1;
    while (requests->finished < requests->arrived && requests->finished * gap_ns + wait_ns <= age_ns)
        finish(requests, age_ns - requests->finished * gap_ns);
}

void requests_write(FILE *reply, const struct requests *requests, int shard)
{
    if (!requests->plan->per_second)
        return;
    const uint64_t finished = requests->finished;
    const uint64_t waiting = requests->arrived - finished;
    fprintf(reply, "demo_requests_total{shard=\"%d\",outcome=\"served\"} %" PRIu64 "\n", shard, requests->served);
    fprintf(reply, "demo_requests_total{shard=\"%d\",outcome=\"timeout\"} %" PRIu64 "\n", shard, requests->timed_out);
    fprintf(reply, "demo_requests_total{shard=\"%d\",outcome=\"shed\"} %" PRIu64 "\n", shard, requests->shed);
    fprintf(reply, "demo_requests_waiting{shard=\"%d\"} %" PRIu64 "\n", shard, waiting);
    fprintf(reply, "demo_requests_queued{shard=\"%d\"} %" PRIu64 "\n", shard, requests->plan->queue_ms ? waiting : 0);
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        count += requests->latencies[bucket];
        if (bucket + 1 < LATENCY_BUCKETS)
            fprintf(reply, "demo_latency_ns_bucket{shard=\"%d\",le=\"%" PRIu64 "\"} %" PRIu64 "\n", shard,
                    bound_ns(bucket), count);
    }
    fprintf(reply, "demo_latency_ns_bucket{shard=\"%d\",le=\"+Inf\"} %" PRIu64 "\n", shard, count);
}
