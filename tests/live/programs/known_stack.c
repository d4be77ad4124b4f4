/* Spins in a known stack, for tests that build it in many ways: known_stack [big | context | LIBRARY]
 * Built with -shared, it is that library, which is loaded a second after the start. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined_step(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink = sink * 31 + i;
}

static KEPT void inner(void)
{
    inlined_step();
    sink++;
}

KEPT void outer(void)
{
    while (sink != 1 || getpid()) {
        inner();
        sink++;
    }
}

static KEPT void under_big_frame(void)
{
    char frame[65536];
    __asm__ volatile("" : : "r"(frame) : "memory");
    outer();
    sink++;
}

static void on_own_stack(void)
{
    static char stack[1 << 17];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&context, outer, 0);
    setcontext(&context);
}

static void in_library(const char *path)
{
    sleep(1);
    void (*entry)(void) = (void (*)(void))dlsym(dlopen(path, RTLD_NOW), "outer");
    entry();
}

int main(int argc, char **argv)
{
    puts("ready");
    fflush(stdout);
    if (argc < 2)
        outer();
    else if (strcmp(argv[1], "big") == 0)
        under_big_frame();
    else if (strcmp(argv[1], "context") == 0)
        on_own_stack();
    else
        in_library(argv[1]);
    return (int)sink;
}
