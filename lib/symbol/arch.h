/* What unwinding needs to know of the processor. Each architecture has one file that provides it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REGISTER_LIMIT 33

/* A thread's user-mode registers, by their DWARF numbers. */
struct registers {
    uint64_t pc;
    uint64_t values[REGISTER_LIMIT];
    uint64_t known; /* a bit for each value that is */
};

struct arch {
    uint16_t elf_machine;
    uint8_t stack_pointer, frame_pointer, return_address, first_argument; /* DWARF numbers */
    /* On entry to a function: how far above the stack pointer the caller's stack begins.
     * With 0, the return address is in its register; otherwise it is on the stack. */
    uint8_t entry_frame_bytes;
    uint64_t perf_registers; /* for sample_regs_user */
};

extern const struct arch arch;

/* Reads the values that perf wrote for `mask`: one for each of its bits, in order. */
void arch_read_perf_registers(uint64_t mask, const uint64_t *values, struct registers *registers);

/* A saved return address, without whatever the processor keeps in its spare bits. */
uint64_t arch_code_address(uint64_t saved);

#define CALL_BYTES 8

/* Whether the last of these bytes could be the last of a call instruction. */
bool arch_ends_in_call(const uint8_t bytes[CALL_BYTES]);

/* False unless they end in a direct call. `distance` is from their end to the function that it calls. */
bool arch_direct_call(const uint8_t bytes[CALL_BYTES], int64_t *distance);

/* A loop that spins lies within this many bytes on either side of any of its instructions. */
#define SPIN_REACH_BYTES 64

/* Whether the instruction in the middle of `code` is in a loop that only waits for another CPU to write. */
bool arch_spins(const uint8_t code[2 * SPIN_REACH_BYTES]);
