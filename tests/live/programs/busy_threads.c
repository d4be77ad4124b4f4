/* Threads that behave in known ways: busy_threads MODE [NUMBER]
 *   files    one thread moves bytes through a file, a pipe and a socket, and the totals are printed at the end
 *   locks    thread "waiter" waits for a mutex for ever, and thread "napper" sleeps
 *   churn    one CPU's worth of threads that each live for 10 ms
 *   ticking  NUMBER threads that each wake twice a second */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *wait_for_mutex(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

static void *tick(void *unused)
{
    for (;;)
        usleep(500000);
    return unused;
}

static void *live_briefly(void *unused)
{
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < 0.01)
        ;
    return unused;
}

static pthread_t start(void *(*body)(void *), const char *name)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) != 0)
        exit(1);
    pthread_setname_np(thread, name);
    return thread;
}

static int move_bytes(void)
{
    static char block[5000];
    struct sockaddr_in place = { .sin_family = AF_INET,
                                 .sin_port = htons(7777),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    const int file = open("data", O_RDWR | O_CREAT, 0600);
    const int udp = socket(AF_INET, SOCK_DGRAM, 0);
    int ends[2];
    if (pipe(ends) < 0 || bind(udp, (struct sockaddr *)&place, sizeof place) < 0 ||
        connect(udp, (struct sockaddr *)&place, sizeof place) < 0)
        return 1;
    long written = 0;
    long piped = 0;
    long received = 0;
    for (const double end = seconds(CLOCK_MONOTONIC) + 1.5; seconds(CLOCK_MONOTONIC) < end; usleep(50)) {
        written += pwrite(file, block, 1 + (size_t)written % sizeof block, 0);
        piped += write(ends[1], block, 700) > 0 ? read(ends[0], block, sizeof block) : 0;
        received += send(udp, block, 123, 0) > 0 ? recv(udp, block, sizeof block, 0) : 0;
    }
    fprintf(stderr, "{\"written\":%ld,\"piped\":%ld,\"received\":%ld}\n", written, piped, received);
    return 0;
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "files"))
        return move_bytes();
    pthread_mutex_lock(&lock);
    if (!strcmp(argv[1], "locks")) {
        start(wait_for_mutex, "waiter");
        start(tick, "napper");
    }
    for (long i = argc > 2 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--)
        start(tick, "ticker");
    puts("ready");
    fflush(stdout);
    while (!strcmp(argv[1], "churn"))
        pthread_join(start(live_briefly, "brief"), NULL);
    pause();
}
