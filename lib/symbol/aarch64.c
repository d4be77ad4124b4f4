#include "symbol/arch.h"

#ifdef __aarch64__

#include <asm/perf_regs.h>
#include <elf.h>
#include <string.h>

const struct arch arch = {
    .elf_machine = EM_AARCH64,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .return_address = 30,
    .first_argument = 0,
    .entry_frame_bytes = 0,
    .perf_registers = (UINT64_C(1) << (PERF_REG_ARM64_PC + 1)) - 1,
};

/* perf and DWARF number the registers alike. */
void arch_read_perf_registers(uint64_t mask, const uint64_t *values, struct registers *registers)
{
    registers->known = 0;
    registers->pc = 0;
    for (mask &= arch.perf_registers; mask; mask &= mask - 1, values++) {
        const unsigned number = (unsigned)__builtin_ctzll(mask);
        registers->values[number] = *values;
        if (number == PERF_REG_ARM64_PC)
            registers->pc = *values;
        else
            registers->known |= UINT64_C(1) << number;
    }
}

/* A signed return address has its signature in the bits that the address does not use. xpaclri strips it as this
 * machine lays them out, and does nothing on one without pointer authentication. */
uint64_t arch_code_address(uint64_t saved)
{
    register uint64_t link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link));
    return link;
}

bool arch_direct_call(const uint8_t bytes[CALL_BYTES], int64_t *distance)
{
    uint32_t instruction;
    memcpy(&instruction, bytes + CALL_BYTES - sizeof instruction, sizeof instruction);
    /* BL counts instructions from its own start, in 26 bits with a sign. */
    *distance = ((int64_t)((instruction & 0x3ffffff) ^ 0x2000000) - 0x2000000 - 1) * 4;
    return instruction >> 26 == 0x25;
}

bool arch_ends_in_call(const uint8_t bytes[CALL_BYTES])
{
    uint32_t instruction;
    memcpy(&instruction, bytes + CALL_BYTES - sizeof instruction, sizeof instruction);
    const bool direct = (instruction & 0xfc000000) == 0x94000000;
    return direct || (instruction & 0xfefff000) == 0xd63f0000;
}

/* A loop of a few instructions that calls nothing, and has yield, wfe or isb. */
bool arch_spins(const uint8_t code[2 * SPIN_REACH_BYTES])
{
    const int longest = 8;
    uint32_t words[SPIN_REACH_BYTES / 2];
    const int middle = SPIN_REACH_BYTES / 4;
    memcpy(words, code, sizeof words);
    for (int end = middle; end < middle + longest; end++) {
        const uint32_t word = words[end];
        const bool conditional = (word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000;
        const int distance = conditional                         ? (int32_t)(word << 8) >> 13
                             : (word & 0x7e000000) == 0x36000000 ? (int32_t)(word << 13) >> 18
                             : (word & 0xfc000000) == 0x14000000 ? (int32_t)(word << 6) >> 6
                                                                 : 0;
        bool relaxes = false;
        bool calls = false;
        for (int i = end + distance; distance > -longest && end + distance <= middle && i < end; i++) {
            relaxes |= words[i] == 0xd503203f || words[i] == 0xd503205f || words[i] == 0xd5033fdf;
            calls |= (words[i] & 0xfc000000) == 0x94000000 || (words[i] & 0xfefff000) == 0xd63f0000;
        }
        if (relaxes && !calls)
            return true;
    }
    return false;
}

#endif
