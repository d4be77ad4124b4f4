/* Takes memory, a mebibyte at a time, and keeps it: hog MEBIBYTES [PAUSE_MS] */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        if (mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0) == MAP_FAILED)
            return 1;
        usleep(argc > 2 ? (useconds_t)strtol(argv[2], NULL, 10) * 1000 : 0);
    }
    puts("ready");
    fflush(stdout);
    pause();
}
