/* Reads the flags and starts the shards. */
#include "demo.h"

#include <getopt.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHARD_LIMIT 4096

struct settings {
    long shards, port, seconds;
    const char *address;
    char *cpus, *load, *requests;
    bool sleeps, unpinned;
};

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "sharddemo: failed at %s; see 'sharddemo --help'\n", what);
    _exit(2);
}

static long number(const char *text, long most, const char *what)
{
    char *end = NULL;
    const long value = text ? strtol(text, &end, 10) : -1;
    require(value >= 0 && value <= most && end && end != text && !*end, what);
    return value;
}

static void print_help(void)
{
    puts("Usage: sharddemo [OPTION]...\n\nA thread-per-core program with a known load.\n\n"
         "  --shards N         how many (default 2); with more than there are CPUs, they share\n"
         "  --cpuset A,B,...   the CPUs to pin them to, in turn (default: those allowed)\n"
         "  --overprovisioned  do not pin them\n"
         "  --sleep            sleep when idle, instead of polling\n"
         "  --port N           metrics on this port (default 9280; 0 for none)\n"
         "  --address A        and this loopback address (default 127.0.0.1)\n"
         "  --seconds N        exit after this long (default 600)\n"
         "  --requests KEY=N,...   make up requests on each shard:\n"
         "          rate=N        a second (default 1000)\n"
         "         queue=MS       each waits this long for a permit\n"
         "        remote=MS       each waits this long for something that no series shows\n"
         "       timeout=PERCENT  so many time out\n"
         "          shed=PERCENT  so many of the rest are shed\n"
         "  --load SHARD:KIND=AMOUNT,...   where KIND is idle or one of:");
    for (const struct load_kind *kind = load_kinds; kind->name; kind++)
        printf("      %8s%s\n", kind->name, kind->help);
}

static struct settings read_flags(int argc, char **argv)
{
    static const struct option options[] = {
        { "shards", required_argument, NULL, 'n' },
        { "cpuset", required_argument, NULL, 'c' },
        { "overprovisioned", no_argument, NULL, 'o' },
        { "sleep", no_argument, NULL, 'z' },
        { "port", required_argument, NULL, 'p' },
        { "address", required_argument, NULL, 'a' },
        { "seconds", required_argument, NULL, 's' },
        { "load", required_argument, NULL, 'l' },
        { "requests", required_argument, NULL, 'r' },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    struct settings settings = { .shards = 2, .port = 9280, .seconds = 600, .address = "127.0.0.1" };
    for (int code; (code = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        require(code != '?', "reading the options");
        settings.shards = code == 'n' ? number(optarg, SHARD_LIMIT, "reading --shards") : settings.shards;
        settings.port = code == 'p' ? number(optarg, UINT16_MAX, "reading --port") : settings.port;
        settings.seconds = code == 's' ? number(optarg, INT32_MAX, "reading --seconds") : settings.seconds;
        settings.address = code == 'a' ? optarg : settings.address;
        settings.cpus = code == 'c' ? optarg : settings.cpus;
        settings.load = code == 'l' ? optarg : settings.load;
        settings.requests = code == 'r' ? optarg : settings.requests;
        settings.sleeps |= code == 'z';
        settings.unpinned |= code == 'o';
        if (code == 'h') {
            print_help();
            exit(0);
        }
    }
    require(optind == argc, "reading the options");
    return settings;
}

/* Both lists are cut up in copies, since our command line is part of what is being looked at. */
static void assign_cpus(const struct settings *settings, struct shard *shards)
{
    int cpus[CPU_SETSIZE];
    int count = 0;
    char *copy = settings->cpus ? strdup(settings->cpus) : NULL;
    for (char *rest = copy; rest && count < CPU_SETSIZE;)
        cpus[count++] = (int)number(strsep(&rest, ","), CPU_SETSIZE - 1, "reading --cpuset");
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "finding the CPUs");
    for (size_t cpu = 0; !copy && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[count++] = (int)cpu;
    free(copy);
    for (int i = 0; i < settings->shards; i++) {
        shards[i].number = i;
        shards[i].cpu = settings->unpinned || !count ? -1 : cpus[i % count];
    }
}

static void assign_loads(const struct settings *settings, struct shard *shards)
{
    char *copy = settings->load ? strdup(settings->load) : NULL;
    for (char *rest = copy; rest;) {
        char *item = strsep(&rest, ",");
        struct shard *shard =
            &shards[number(strsep(&item, ":"), settings->shards - 1, "reading a shard's number in --load")];
        const char *name = item ? strsep(&item, "=") : "";
        for (const struct load_kind *kind = load_kinds; kind->name; kind++)
            if (strcmp(kind->name, name) == 0) {
                shard->kind = kind;
                shard->amount = (uint64_t)number(item, kind->paused || kind->bursts ? INT32_MAX : 100,
                                                 "reading an amount in --load");
            }
        require(shard->kind || strcmp(name, "idle") == 0, "reading a kind in --load");
    }
    free(copy);
}

static struct request_plan plan_requests(const struct settings *settings)
{
    struct request_plan plan = { .per_second = settings->requests ? 1000 : 0 };
    const struct {
        const char *key;
        uint64_t *value;
        long most;
    } keys[] = { { "rate", &plan.per_second, 1000000 },
                 { "queue", &plan.queue_ms, INT32_MAX },
                 { "remote", &plan.remote_ms, INT32_MAX },
                 { "timeout", &plan.timeout_percent, 100 },
                 { "shed", &plan.shed_percent, 100 } };
    const size_t count = sizeof keys / sizeof *keys;
    char *copy = settings->requests ? strdup(settings->requests) : NULL;
    for (char *rest = copy; rest;) {
        char *item = strsep(&rest, ",");
        const char *key = strsep(&item, "=");
        size_t i = 0;
        while (i < count && strcmp(keys[i].key, key) != 0)
            i++;
        require(i < count, "reading a key in --requests");
        *keys[i % count].value = (uint64_t)number(item, keys[i % count].most, "reading an amount in --requests");
    }
    free(copy);
    return plan;
}

int main(int argc, char **argv)
{
    static struct shard shards[SHARD_LIMIT];
    const struct settings settings = read_flags(argc, argv);
    const struct request_plan plan = plan_requests(&settings);
    assign_cpus(&settings, shards);
    assign_loads(&settings, shards);
    signal(SIGPIPE, SIG_IGN);
    alarm((unsigned)settings.seconds);
    const int listener = settings.port ? metrics_listen(settings.address, (uint16_t)settings.port) : -1;
    for (int i = 0; i < settings.shards; i++) {
        shards[i].requests.plan = &plan;
        shard_start(&shards[i], !settings.sleeps);
    }
    puts("ready");
    fflush(stdout);
    if (listener >= 0)
        metrics_serve(listener, shards, (int)settings.shards);
    for (;;)
        pause();
}
