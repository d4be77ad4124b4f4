#include "common/sigbus.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t shrunk;
static uintptr_t page_bytes;

static void on_bus_error(int number, siginfo_t *fault, void *context)
{
    (void)context;
    void *page = (void *)((uintptr_t)fault->si_addr & ~(page_bytes - 1));
    shrunk = 1;
    if (fault->si_code == BUS_ADRERR &&
        mmap(page, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void survive_sigbus(void)
{
    page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO }, NULL);
}

bool sigbus_was_caught(void)
{
    return shrunk;
}
