/* Two pinned workers that meet at a spin barrier after each round, as Shadow's do: barrier HOW CPU CPU
 * The first has 4 ms of work a round and the second 20 ms. HOW says who does it:
 *   self   the worker        child   a long-lived child process on its CPU        fork   a new child each round */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **arguments;
static atomic_ulong arrivals;

static long long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void simulate_host(int milliseconds)
{
    for (const long long end = cpu_ns() + milliseconds * 1000000LL; cpu_ns() < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static void *work(void *argument)
{
    const int second = argument != NULL;
    const int milliseconds = second ? 20 : 4;
    const int lasting = strcmp(arguments[1], "child") == 0;
    int ends[2];
    char token = 0;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(strtol(arguments[2 + second], NULL, 10), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (lasting && fork() == 0) {
        close(ends[0]);
        for (; recv(ends[1], &token, 1, 0) == 1; send(ends[1], &token, 1, 0))
            simulate_host(milliseconds);
        _exit(0);
    }
    pthread_setname_np(pthread_self(), "shadow-worker");
    for (unsigned long round = 1;; round++) {
        const pid_t child = strcmp(arguments[1], "fork") == 0 ? fork() : -1;
        if (child > 0)
            waitpid(child, NULL, 0);
        else if (lasting && send(ends[0], &token, 1, 0) == 1)
            recv(ends[0], &token, 1, 0);
        else
            simulate_host(milliseconds);
        if (child == 0)
            _exit(0);
        for (arrivals++; arrivals < 2 * round;)
            sched_yield();
    }
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 4)
        return 2;
    arguments = argv;
    pthread_create(&thread, NULL, work, NULL);
    pthread_create(&thread, NULL, work, argv);
    usleep(100000);
    puts("ready");
    fflush(stdout);
    return pthread_join(thread, NULL);
}
