/* Serves the shards' counters in Prometheus's text format. */
#include "demo.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

int metrics_listen(const char *address, uint16_t port)
{
    struct sockaddr_in place = { .sin_family = AF_INET, .sin_port = htons(port) };
    require(inet_pton(AF_INET, address, &place.sin_addr) == 1 && ntohl(place.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET,
            "reading --address as one of 127.0.0.0/8");
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    require(bind(listener, (struct sockaddr *)&place, sizeof place) == 0 && listen(listener, 64) == 0,
            "listening on --port");
    return listener;
}

/* A shard's counters are whole only between tasks. So, as in a real reactor, one stuck shard holds up the reply. */
static void wait_for_shards(struct shard *shards, int count)
{
    for (int i = 0; i < count; i++) {
        shards[i].asked = true;
        eventfd_write(shards[i].wake_fd, 1);
    }
    for (int i = 0; i < count; i++)
        while (shards[i].asked)
            usleep(100);
}

static void write_metrics(FILE *reply, const struct shard *shards, int count)
{
    fputs("# TYPE demo_utilization_percent gauge\n", reply);
    for (int i = 0; i < count; i++)
        fprintf(reply, "demo_utilization_percent{shard=\"%d\"} %f\n", i, shards[i].utilization_percent);
    fputs("# TYPE demo_busy_seconds_total counter\n", reply);
    for (int i = 0; i < count; i++)
        fprintf(reply, "demo_busy_seconds_total{shard=\"%d\"} %f\n", i, (double)shards[i].busy_ns / 1e9);
    fputs("# TYPE demo_tasks_total counter\n", reply);
    for (int i = 0; i < count; i++)
        fprintf(reply, "demo_tasks_total{shard=\"%d\"} %.0f\n", i, (double)shards[i].tasks);
    fputs("# TYPE demo_stalls_total counter\n", reply);
    for (int i = 0; i < count; i++)
        fprintf(reply, "demo_stalls_total{shard=\"%d\"} %.0f\n", i, (double)shards[i].stalls);
    fputs("# TYPE demo_group_seconds_total counter\n", reply);
    for (int i = 0; i < count; i++)
        fprintf(reply, "demo_group_seconds_total{group=\"%s\",shard=\"%d\"} %f\n",
                shards[i].kind && shards[i].kind->upkeep ? "upkeep" : "queries", i, (double)shards[i].busy_ns / 1e9);
    for (int i = 0; i < count; i++)
        requests_write(reply, &shards[i].requests, i);
}

void metrics_serve(int listener, struct shard *shards, int count)
{
    for (;;) {
        const int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        FILE *reply = connection < 0 ? NULL : fdopen(connection, "w");
        if (!reply)
            continue;
        char request[4096];
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1 }, sizeof(struct timeval));
        if (read(connection, request, sizeof request) > 0) {
            wait_for_shards(shards, count);
            fputs("HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n", reply);
            write_metrics(reply, shards, count);
        }
        fclose(reply);
    }
}
