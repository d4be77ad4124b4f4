/* A reactor with Seastar's thread names and a secret on its stack. SIGUSR1 makes it exec sleep.
 * With an argument, it first makes sixty thousand executable mappings. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void become_sleep(int number)
{
    execl("/bin/sleep", "sleep", "60", (char *)NULL);
    _exit(number);
}

static void *spin(void *unused)
{
    volatile char secret[] = "a password on the stack";
    pthread_setname_np(pthread_self(), "reactor-1");
    puts("ready");
    fflush(stdout);
    while (secret[0])
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    /* Neighbours with equal rights would be merged. */
    for (int i = 0; argc > 1 && i < 60000; i++)
        if (mmap(NULL, 4096, PROT_EXEC | (i % 2 ? PROT_READ : 0), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            return 1;
    signal(SIGUSR1, become_sleep);
    pthread_create(&thread, NULL, spin, argv);
    return pthread_join(thread, NULL);
}
