/* A program whose threads spin, and whose control socket answers as told; it prints each request:
 *     mock_poller PROTOCOL SOCKET MODE NAME=CPU[:BUSY_PERCENT]...
 * The first thread is the main one, and a thread without a percentage sleeps. Counters are by CPU.
 * PROTOCOL is ceph, dpdk or spdk. MODE is one of these, or else the path of a file to give as the reply:
 *   good   hang   close   cut (in mid-reply)   garbage   endless   drip   deep (nested JSON) */
#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static struct poller {
    const char *name;
    int cpu, busy;
} pollers[16];
static int count, listener;
static const char *protocol, *mode;

static int is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static void *run(void *argument)
{
    const struct poller *poller = argument;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(poller->cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    pthread_setname_np(pthread_self(), poller->name);
    if (poller == pollers)
        puts("ready");
    for (volatile unsigned turns = 0;; turns++)
        if (poller->busy < 0)
            pause();
    return NULL;
}

/* In ticks of a 3 GHz clock that has run for a century, so that they need all 64 bits. */
static unsigned long long ticks(int percent)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (9400000000000000000ULL / 100 + (now.tv_sec * 1000000000ULL + now.tv_nsec) * 3 / 100) * percent;
}

static void write_dpdk(FILE *reply)
{
    static const char *const keys[] = { "lcore_ids", "total_cycles", "busy_cycles" };
    fputs("{\"/eal/lcore/usage\":{", reply);
    for (int key = 0; key < 3; key++) {
        fprintf(reply, "%s\"%s\":[", key ? "," : "", keys[key]);
        for (int i = 0, listed = 0; i < count; i++)
            if (pollers[i].busy >= 0)
                fprintf(reply, "%s%llu", listed++ ? "," : "",
                        key ? ticks(key == 1 ? 100 : pollers[i].busy) : (unsigned long long)pollers[i].cpu);
        fputs("]", reply);
    }
    fputs("}}", reply);
}

static void write_spdk(FILE *reply)
{
    fputs("{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"tick_rate\":3000000000,\"reactors\":[", reply);
    for (int i = 0; i < count; i++) {
        const int busy = pollers[i].busy;
        fprintf(reply, "%s{\"lcore\":%d,\"busy\":%llu,\"idle\":%llu,\"in_interrupt\":%s,\"lw_threads\":[]}",
                i ? "," : "", pollers[i].cpu, busy < 0 ? 0 : ticks(busy), busy < 0 ? 0 : ticks(100 - busy),
                busy < 0 ? "true" : "false");
    }
    fputs("]}}\n", reply);
}

static void write_ceph(FILE *reply)
{
    fputs("{\"metrics\":[", reply);
    for (int i = 0; i < count; i++)
        fprintf(reply, "%s{\"reactor_cpu_busy_ms\":{\"shard\":\"%d\",\"value\":%llu}}", i ? "," : "", i,
                pollers[i].busy < 0 ? 0 : ticks(pollers[i].busy) / 3000000);
    fputs("]}", reply);
}

static void write_reply(FILE *reply)
{
    FILE *file = strchr(mode, '/') ? fopen(mode, "r") : NULL;
    for (int byte; file && (byte = getc(file)) != EOF;)
        putc(byte, reply);
    for (int i = 0; i < 20000 && (is(mode, "garbage") || is(mode, "deep")); i++)
        putc(is(mode, "deep") ? '[' : i * 7919 % 251, reply);
    if (file)
        fclose(file);
    else if (is(mode, "endless") || is(mode, "drip"))
        fputs("{\"metrics\":[", reply);
    else if (is(mode, "good") || is(mode, "cut"))
        (is(protocol, "ceph") ? write_ceph : is(protocol, "dpdk") ? write_dpdk : write_spdk)(reply);
}

static void answer(int connection)
{
    char *bytes;
    size_t length;
    FILE *reply = open_memstream(&bytes, &length);
    write_reply(reply);
    fclose(reply);
    const int goes_on = is(mode, "endless") || is(mode, "drip");
    if (is(protocol, "ceph"))
        send(connection, &(uint32_t){ htonl(goes_on ? 8 << 20 : length) }, 4, 0);
    send(connection, bytes, is(mode, "cut") ? length / 2 : length, 0);
    free(bytes);
    const char *more = "\"and then some more of it, and more, and more, and more, and yet more of it than before\",";
    while (goes_on && send(connection, more, strlen(more), 0) > 0)
        if (is(mode, "drip"))
            usleep(200000);
    /* Only Ceph's server closes first. */
    if (is(mode, "good") && !is(protocol, "ceph"))
        recv(connection, &(char){ 0 }, 1, 0);
}

static void *serve(void *unused)
{
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;) {
        char request[4096] = "";
        if (is(protocol, "dpdk"))
            dprintf(connection, "{\"version\":\"DPDK 24.11.0\",\"pid\":%d,\"max_output_len\":16384}", getpid());
        const ssize_t length = is(mode, "close") ? 0 : recv(connection, request, sizeof request - 1, 0);
        printf("%s%s\n", request, length > 0 && !request[length - 1] ? " NUL" : "");
        if (is(mode, "hang"))
            continue;
        if (length > 0)
            answer(connection);
        close(connection);
    }
    return unused;
}

int main(int argc, char **argv)
{
    struct sockaddr_un place = { .sun_family = AF_UNIX };
    pthread_t thread;
    protocol = argv[1];
    mode = argv[3];
    snprintf(place.sun_path, sizeof place.sun_path, "%s", argv[2]);
    unlink(place.sun_path);
    listener = socket(AF_UNIX, is(protocol, "dpdk") ? SOCK_SEQPACKET : SOCK_STREAM, 0);
    if (bind(listener, (const struct sockaddr *)&place, sizeof place) < 0 || listen(listener, 16) < 0)
        return 1;
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    pthread_create(&thread, NULL, serve, NULL);
    for (int i = 4; i < argc && strchr(argv[i], '='); i++) {
        char *rest = strdup(argv[i]);
        struct poller *poller = &pollers[count++];
        poller->name = strsep(&rest, "=");
        poller->cpu = (int)strtol(strsep(&rest, ":"), NULL, 10);
        poller->busy = rest ? (int)strtol(rest, NULL, 10) : -1;
    }
    for (int i = 1; i < count; i++)
        pthread_create(&thread, NULL, run, &pollers[i]);
    usleep(100000);
    run(pollers);
}
