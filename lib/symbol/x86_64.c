#include "symbol/arch.h"

#ifdef __x86_64__

#include <asm/perf_regs.h>
#include <elf.h>

#define BIT(number) (UINT64_C(1) << (number))

/* All the general registers: in a prologue or hand-written code, the frame may be based on any of them. */
#define GENERAL_REGISTERS ((BIT(PERF_REG_X86_IP + 1) - 1) | (BIT(PERF_REG_X86_R15 + 1) - BIT(PERF_REG_X86_R8)))

const struct arch arch = {
    .elf_machine = EM_X86_64,
    .stack_pointer = 7,
    .frame_pointer = 6,
    .return_address = 16,
    .first_argument = 5,
    .entry_frame_bytes = 8,
    .perf_registers = GENERAL_REGISTERS,
};

static unsigned dwarf_number(unsigned perf_number)
{
    static const uint8_t numbers[] = {
        [PERF_REG_X86_AX] = 0, [PERF_REG_X86_DX] = 1, [PERF_REG_X86_CX] = 2,
        [PERF_REG_X86_BX] = 3, [PERF_REG_X86_SI] = 4, [PERF_REG_X86_DI] = 5,
        [PERF_REG_X86_BP] = 6, [PERF_REG_X86_SP] = 7, [PERF_REG_X86_IP] = 16,
    };
    return perf_number <= PERF_REG_X86_IP ? numbers[perf_number] : perf_number - PERF_REG_X86_R8 + 8;
}

void arch_read_perf_registers(uint64_t mask, const uint64_t *values, struct registers *registers)
{
    registers->known = 0;
    registers->pc = 0;
    for (; mask; mask &= mask - 1, values++) {
        const unsigned perf_number = (unsigned)__builtin_ctzll(mask);
        if (!(GENERAL_REGISTERS & BIT(perf_number)))
            continue;
        if (perf_number == PERF_REG_X86_IP)
            registers->pc = *values;
        registers->values[dwarf_number(perf_number)] = *values;
        registers->known |= BIT(dwarf_number(perf_number));
    }
}

uint64_t arch_code_address(uint64_t saved)
{
    return saved;
}

#endif
