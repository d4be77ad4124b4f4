#include "common/memory_limit.h"

#include "base/number.h"
#include "common/command.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>

#define OOM_SCORE_FILE "/proc/self/oom_score_adj"
#define FIRST_TO_DIE "1000"
/* So much may be allocated between two checks of the budget. */
#define UNCHECKED_BYTES (MIB / 4)

static struct budget *budget;
static atomic_bool is_enforced;
static _Atomic uint64_t unchecked_bytes;
static char inherited_score[16];

static void write_score(const char *score)
{
    scoped_fd const int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && *score)
        dprintf(fd, "%s", score);
}

void memory_limit_begin(uint64_t memory_bytes)
{
    sk_error error;
    scoped_fd const int fd = open(OOM_SCORE_FILE, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, inherited_score, sizeof inherited_score - 1) > 0)
        write_score(FIRST_TO_DIE);
    if (!(budget = budget_open(memory_bytes, true, &error)))
        exit(trouble("%s", error.message));
}

void oom_adjust_restore(void)
{
    write_score(inherited_score);
}

struct budget *command_budget(void)
{
    return budget;
}

void remark_on_degradation(void)
{
    scoped_text struct text line = { 0 };
    if (budget_take_remark(budget, &line))
        remark("%s", text_string(&line));
}

static void admit(size_t count, size_t size, void *replaced)
{
    size_t bytes;
    if (!is_enforced || __builtin_mul_overflow(count, size, &bytes))
        return;
    bytes = less_or_zero(bytes, malloc_usable_size(replaced));
    const uint64_t charged = bytes + sizeof(max_align_t);
    if (atomic_fetch_add(&unchecked_bytes, charged) + charged < UNCHECKED_BYTES)
        return;
    unchecked_bytes = 0;
    if (budget_room_for_heap(budget) >= bytes || !atomic_exchange(&is_enforced, false))
        return;
    scoped_text struct text cause = { 0 };
    budget_add_cause(budget, &cause);
    remark("%s, which is too little for this input; %s", text_string(&cause), budget_remedy(budget));
    _exit(EXIT_TROUBLE);
}

/* The linker's --wrap sends our own calls of the allocator to the first of each pair. */
void *checked_malloc(size_t size) __asm__("__wrap_malloc");
void *plain_malloc(size_t size) __asm__("__real_malloc");
void *checked_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *plain_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *checked_realloc(void *old, size_t size) __asm__("__wrap_realloc");
void *plain_realloc(void *old, size_t size) __asm__("__real_realloc");
void *checked_reallocarray(void *old, size_t count, size_t size) __asm__("__wrap_reallocarray");
void *plain_reallocarray(void *old, size_t count, size_t size) __asm__("__real_reallocarray");

void *checked_malloc(size_t size)
{
    admit(1, size, NULL);
    return plain_malloc(size);
}

void *checked_calloc(size_t count, size_t size)
{
    admit(count, size, NULL);
    return plain_calloc(count, size);
}

void *checked_realloc(void *old, size_t size)
{
    admit(1, size, old);
    return plain_realloc(old, size);
}

void *checked_reallocarray(void *old, size_t count, size_t size)
{
    admit(count, size, old);
    return plain_reallocarray(old, count, size);
}

void memory_limit_enforce(void)
{
    json_set_alloc_funcs(checked_malloc, free);
    is_enforced = true;
}
