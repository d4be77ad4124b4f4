#include "log/handler.h"

#include "base/text.h"

/* Where the trampoline is in each release of the C library that we have seen. */
#define LIBC_FIRST_OFFSET 0x8000
#define LIBC_LAST_OFFSET 0x60000
/* On aarch64 it is in the vDSO. */
#define VDSO_BYTES 0x2000
/* Some releases give a library's addresses as they are in memory. */
#define FIRST_MAPPED_ADDRESS (UINT64_C(1) << 40)

static bool is_system_library(const char *path)
{
    const char *name = base_name(path);
    return after_prefix(name, "libc.") || after_prefix(name, "libc-") || after_prefix(name, "libpthread") ||
           strstr(name, "vdso");
}

/* The return from a signal is aligned, so less one its address ends in f; and it lies far from the handler's
 * functions, which come just before it. So may one of those, in a large program; but not where libraries lie. */
uint32_t handler_depth_by_offsets(const struct stacks *stacks, const struct stack *stack)
{
    uint32_t far_depth = 0;
    for (uint32_t i = 1; i < stack->depth && i < HANDLER_DEPTH; i++) {
        const struct location *location = &stacks->locations.items[stack->locations[i]];
        const struct location *previous = &stacks->locations.items[stack->locations[i - 1]];
        const char *path = stacks->modules.items[location->module].path;
        const uint64_t offset = location->offset;
        const bool is_aligned = offset % 16 == 15;
        const bool is_far = offset < previous->offset / 2 || offset / 1024 > previous->offset;
        if (location->module != previous->module && is_system_library(path))
            return far_depth && !is_aligned ? far_depth : is_aligned || i + 1 < stack->depth ? i + 1 : 0;
        if (*path || !offset)
            continue;
        if (is_aligned && (is_far || i > 1) && offset >= LIBC_FIRST_OFFSET && offset < LIBC_LAST_OFFSET &&
            (is_far || offset + LIBC_FIRST_OFFSET < previous->offset || offset > previous->offset + LIBC_FIRST_OFFSET))
            return i + 1;
        if (is_far && offset % 4 == 3 &&
            (offset >= FIRST_MAPPED_ADDRESS || (offset < VDSO_BYTES && previous->offset > LIBC_LAST_OFFSET)))
            return i + 1;
        far_depth = !far_depth && is_far && is_aligned ? i + 1 : far_depth;
    }
    return far_depth;
}

static bool matches_any(const char *function, const char *const *patterns)
{
    while (*patterns && !pattern_matches(*patterns, function))
        patterns++;
    return *patterns;
}

bool is_signal_handler(const struct stacks *stacks, uint32_t index)
{
    static const char *const patterns[] = { "seastar::reactor::block_notifier",
                                            "*cpu_stall_detector::on_signal",
                                            "*seastar::print_with_backtrace",
                                            "seastar::sig*_action",
                                            "*install_oneshot_signal_handler*",
                                            "FatalSignal::*",
                                            NULL };
    const struct location *location = &stacks->locations.items[index];
    for (uint32_t i = 0; i < location->frame_count; i++)
        if (matches_any(stacks->frames.items[location->first_frame + i].function, patterns))
            return true;
    return false;
}

bool is_reporting_code(const struct stacks *stacks, uint32_t index)
{
    static const char *const patterns[] = { "seastar::current_*trace*",
                                            "*seastar::backtrace<*",
                                            "seastar::memory::*",
                                            "seastar::*report_failed_future",
                                            "operator new*",
                                            "malloc",
                                            "calloc",
                                            "realloc",
                                            "aligned_alloc",
                                            "posix_memalign",
                                            "pthread_kill",
                                            "gsignal",
                                            "raise",
                                            "abort",
                                            NULL };
    const struct location *location = &stacks->locations.items[index];
    return is_system_library(stacks->modules.items[location->module].path) ||
           matches_any(stacks->frames.items[location->first_frame + location->frame_count - 1].function, patterns);
}
