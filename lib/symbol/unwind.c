#include "symbol/unwind.h"

struct walker {
    struct registers registers;
    const uint8_t *stack;
    uint64_t stack_start;
    size_t stack_bytes;
    uint64_t cfa;
};

static inline uint64_t bit(uint8_t number)
{
    return UINT64_C(1) << number;
}

static inline bool locate(const struct walker *walker, const struct recovery *recovery, uint64_t *address)
{
    if (recovery->base != BASE_CFA && !(walker->registers.known & bit(recovery->base)))
        return false;
    const uint64_t base = recovery->base == BASE_CFA ? walker->cfa : walker->registers.values[recovery->base];
    *address = base + (uint64_t)(int64_t)recovery->offset;
    return true;
}

static inline bool recover(const struct walker *walker, const struct recovery *recovery, uint8_t number,
                           uint64_t *value)
{
    if (recovery->kind == RECOVER_SAME)
        return locate(walker, &(struct recovery){ .base = number }, value);
    if (recovery->kind < RECOVER_VALUE || !locate(walker, recovery, value))
        return false;
    if (recovery->kind == RECOVER_VALUE)
        return true;
    const uint64_t position = *value - walker->stack_start;
    if (position >= walker->stack_bytes || walker->stack_bytes - position < sizeof *value)
        return false;
    memcpy(value, walker->stack + position, sizeof *value);
    return true;
}

static inline bool recover_frame_pointer(const struct walker *walker, const struct recovery *recovery, bool innermost,
                                         uint64_t *value)
{
    if (recover(walker, recovery, arch.frame_pointer, value))
        return true;
    /* An epilogue has popped the register, and the table still points to the slot, now below the copy. */
    uint64_t slot;
    return innermost && recovery->kind == RECOVER_LOAD && locate(walker, recovery, &slot) &&
           slot < walker->registers.values[arch.stack_pointer] &&
           recover(walker, &(struct recovery){ .kind = RECOVER_SAME }, arch.frame_pointer, value);
}

/* `innermost` says that the frame was interrupted, and so may be anywhere in its function. */
static inline bool step(struct walker *walker, const struct cfi_row *rule, bool innermost)
{
    struct registers *registers = &walker->registers;
    uint64_t return_address;
    uint64_t frame_pointer = 0;
    if (!recover(walker, &rule->cfa, arch.stack_pointer, &walker->cfa))
        return false;
    walker->cfa += (uint64_t)(int64_t)rule->cfa_addend;
    if (!recover(walker, &rule->return_address, arch.return_address, &return_address))
        return false;
    const bool has_frame_pointer = recover_frame_pointer(walker, &rule->frame_pointer, innermost, &frame_pointer);
    const uint64_t stack_pointer = registers->values[arch.stack_pointer];
    if (!rule->signal_frame && (walker->cfa < stack_pointer || (walker->cfa == stack_pointer && !innermost)))
        return false;
    registers->pc = arch_code_address(return_address);
    registers->values[arch.stack_pointer] = walker->cfa;
    registers->values[arch.frame_pointer] = frame_pointer;
    registers->known = bit(arch.stack_pointer) | (has_frame_pointer ? bit(arch.frame_pointer) : 0);
    return true;
}

size_t unwind(struct address_space *space, const struct snapshot *snapshot, struct code_address *frames, size_t limit,
              bool *truncated)
{
    *truncated = true;
    if (!(snapshot->registers.known & bit(arch.stack_pointer)))
        return 0;
    struct walker walker = { .registers = snapshot->registers,
                             .stack = snapshot->stack,
                             .stack_start = snapshot->registers.values[arch.stack_pointer],
                             .stack_bytes = snapshot->stack_bytes };
    size_t count = 0;
    for (bool innermost = true; count < limit;) {
        const struct site *site = address_space_site(space, walker.registers.pc - !innermost);
        if (!site)
            break;
        frames[count++] = site->code;
        if (site->rule.return_address.kind != RECOVER_UNDEFINED && !step(&walker, &site->rule, innermost))
            break;
        if (site->rule.return_address.kind == RECOVER_UNDEFINED || !walker.registers.pc) {
            *truncated = false;
            break;
        }
        innermost = site->rule.signal_frame;
    }
    return count;
}
