/* Computes at the end of a random chain of calls, so that hardly any two samples have the same stack. */
#include <stdint.h>
#include <stdio.h>

#define DEPTH 200

static volatile uint64_t sink;
static uint64_t seed = 1;

static void descend(int depth);

__attribute__((noinline)) static void leaf_work(void)
{
    for (uint64_t i = 0; i < 20000; i++)
        sink = sink * 31 + i;
}

__attribute__((noinline)) static void go_left(int depth)
{
    descend(depth - 1);
    sink += 1;
}

__attribute__((noinline)) static void go_right(int depth)
{
    descend(depth - 1);
    sink += 2;
}

__attribute__((noinline)) static void descend(int depth)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    if (!depth)
        leaf_work();
    else if (seed >> 63)
        go_left(depth);
    else
        go_right(depth);
    sink += 3;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        descend(DEPTH);
}
