/* A process with sleeping threads of given names and CPUs: named_threads NAME[@CPU]... */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        char *cpu = strdup(argv[i]);
        char *name = strsep(&cpu, "@");
        if (pthread_create(&thread, NULL, rest, NULL) != 0 || pthread_setname_np(thread, name) != 0)
            return 1;
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(cpu ? strtoul(cpu, NULL, 10) : 0, &cpus);
        if (cpu && pthread_setaffinity_np(thread, sizeof cpus, &cpus) != 0)
            return 1;
        free(name);
    }
    puts("ready");
    fflush(stdout);
    rest(NULL);
}
