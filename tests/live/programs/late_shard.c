/* Two shards that compute all the time. The second starts a second after the first. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *compute(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (volatile unsigned long turns = 0;; turns++)
        continue;
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, compute, "late-0");
    usleep(100000);
    puts("ready");
    fflush(stdout);
    sleep(1);
    pthread_create(&thread, NULL, compute, "late-1");
    pause();
}
