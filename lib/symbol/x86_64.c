#include "symbol/arch.h"

#ifdef __x86_64__

#include <asm/perf_regs.h>
#include <elf.h>
#include <string.h>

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

/* The length of "ff /2", by its ModRM byte and the one after it. */
static unsigned indirect_call_length(uint8_t modrm, uint8_t sib)
{
    const unsigned mode = modrm >> 6;
    const bool has_sib = mode != 3 && (modrm & 7) == 4;
    const bool absolute = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    return 2U + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

bool arch_direct_call(const uint8_t bytes[CALL_BYTES], int64_t *distance)
{
    int32_t displacement;
    memcpy(&displacement, bytes + CALL_BYTES - sizeof displacement, sizeof displacement);
    *distance = displacement;
    return bytes[CALL_BYTES - 1 - sizeof displacement] == 0xe8;
}

bool arch_ends_in_call(const uint8_t bytes[CALL_BYTES])
{
    for (unsigned length = 2; length < CALL_BYTES; length++) {
        const uint8_t *start = bytes + CALL_BYTES - length;
        if ((length == 5 && *start == 0xe8) || (*start == 0xff && (start[1] >> 3 & 7) == 2 &&
                                                indirect_call_length(start[1], length > 2 ? start[2] : 0) == length))
            return true;
    }
    return false;
}

#endif
