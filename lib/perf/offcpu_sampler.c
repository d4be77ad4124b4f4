#include "perf/offcpu_sampler.h"

#include "base/clock.h"
#include "trace/stacks.h"

/* How far above the stack pointer to look for a frame record. */
#define FRAME_SEARCH_BYTES 8192

static uint64_t read_timeslices(const struct offcpu_thread *probe)
{
    struct task_schedstat schedstat;
    return task_files_read_schedstat(&probe->files, &schedstat) ? schedstat.timeslices : 0;
}

/* How well a return address fits the function that is to return there. */
enum call_fit {
    FIT_NONE,
    FIT_OTHER_FUNCTION, /* which may have jumped to it */
    FIT_INDIRECT,
    FIT_EXACT,
};

static enum call_fit fit_of_call(const struct code_address *callee, const struct code_address *caller)
{
    const uint8_t *bytes;
    uint64_t start;
    int64_t distance;
    if (!callee->module->elf || callee->module != caller->module ||
        !elf_file_function_start(callee->module->elf, callee->offset, &start) ||
        !elf_file_code_ending_at(caller->module->elf, caller->offset, CALL_BYTES, &bytes) || !bytes ||
        !arch_direct_call(bytes, &distance))
        return FIT_INDIRECT;
    return caller->offset + 1 + (uint64_t)distance == start ? FIT_EXACT : FIT_OTHER_FUNCTION;
}

/* /proc does not give the frame pointer. If a frame needs it before any has saved it, it is an address that holds a
 * link up the stack and from which the walk reaches the thread's first function. Calls that have returned leave such
 * links too, so it is the lowest of those whose call fits best. */
size_t unwind_sleep(struct address_space *space, const struct task_wait *wait, const uint8_t *stack, size_t stack_bytes,
                    struct code_address *frames, bool *truncated)
{
    const uint64_t start = wait->stack_pointer;
    struct snapshot snapshot = { .registers = { .pc = wait->pc, .known = UINT64_C(1) << arch.stack_pointer },
                                 .stack = stack,
                                 .stack_bytes = stack_bytes };
    snapshot.registers.values[arch.stack_pointer] = start;
    const size_t known = unwind(space, &snapshot, frames, STACK_DEPTH_LIMIT, truncated);
    struct registers best = snapshot.registers;
    enum call_fit best_fit = FIT_NONE;
    if (!*truncated || !known)
        return known;
    snapshot.registers.known |= UINT64_C(1) << arch.frame_pointer;
    for (size_t offset = 0; offset + sizeof start <= stack_bytes && offset < FRAME_SEARCH_BYTES;
         offset += sizeof start) {
        uint64_t link;
        memcpy(&link, stack + offset, sizeof link);
        if (link <= start + offset || link - start >= stack_bytes)
            continue;
        snapshot.registers.values[arch.frame_pointer] = start + offset;
        const size_t count = unwind(space, &snapshot, frames, STACK_DEPTH_LIMIT, truncated);
        const enum call_fit fit =
            !*truncated && count > known ? fit_of_call(&frames[known - 1], &frames[known]) : FIT_NONE;
        if (fit == FIT_EXACT)
            return count;
        best = fit > best_fit ? snapshot.registers : best;
        best_fit = fit > best_fit ? fit : best_fit;
    }
    snapshot.registers = best;
    return unwind(space, &snapshot, frames, STACK_DEPTH_LIMIT, truncated);
}

void offcpu_sample_take(struct offcpu_thread *probe, uint8_t *stack, size_t stack_bytes, struct offcpu_sample *result,
                        struct code_address *frames)
{
    *result = (struct offcpu_sample){ .time_ns = now_ns(), .tid = probe->tid, .truncated = true };
    const uint64_t timeslices = probe->was_asleep ? read_timeslices(probe) : 0;
    task_files_read_wait(&probe->files, &result->wait);
    const bool asleep = result->wait.state == WAIT_ASLEEP;
    result->same_sleep = asleep && timeslices && timeslices == probe->timeslices;
    if (asleep && !result->same_sleep && !timeslices) {
        /* The count must be from before the look, or the stack could be of a later sleep than the registers. */
        probe->timeslices = read_timeslices(probe);
        struct task_wait again;
        task_files_read_wait(&probe->files, &again);
        if (again.state != WAIT_ASLEEP || again.stack_pointer != result->wait.stack_pointer)
            probe->timeslices = 0;
    } else {
        probe->timeslices = timeslices;
    }
    probe->was_asleep = asleep;
    if (!asleep || result->same_sleep || !result->wait.stack_pointer)
        return;
    const ssize_t copied =
        probe->timeslices ? pread(probe->memory_fd, stack, stack_bytes, (off_t)result->wait.stack_pointer) : -1;
    /* If it ran meanwhile, the copy is torn, and only the leaf is sure. */
    const bool whole = copied > 0 && read_timeslices(probe) == probe->timeslices;
    result->depth = (uint32_t)unwind_sleep(probe->space, &result->wait, stack, whole ? (size_t)copied : 0, frames,
                                           &result->truncated);
}
