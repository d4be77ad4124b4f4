/* Spins on the clock. Each SIGUSR1 makes it print the nanoseconds lost in gaps, and those that passed, since the last.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

/* A turn takes some tens of nanoseconds. A longer gap than the second is another task's doing. */
#define LEAST_GAP_NS 500
#define MOST_GAP_NS 200000

static volatile sig_atomic_t asked;

static void ask(int number)
{
    asked = number;
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* A sample copies the stack, so this has as much of it as a server's task does. */
int main(void)
{
    volatile char frames[4096];
    frames[0] = 0;
    signal(SIGUSR1, ask);
    pthread_setname_np(pthread_self(), "shard-0");
    setlinebuf(stdout);
    puts("ready");
    for (;;) {
        const long long start = now_ns();
        long long lost = frames[0];
        long long last = start;
        while (!asked) {
            const long long now = now_ns();
            lost += now - last >= LEAST_GAP_NS && now - last <= MOST_GAP_NS ? now - last : 0;
            last = now;
        }
        asked = 0;
        printf("%lld %lld\n", lost, last - start);
    }
}
