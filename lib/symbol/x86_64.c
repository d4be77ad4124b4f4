#include "symbol/arch.h"

#ifdef __x86_64__

#include <asm/perf_regs.h>
#include <elf.h>
#include <stddef.h>
#include <string.h>

#define CODE_BYTES ((size_t)2 * SPIN_REACH_BYTES)
#define LONGEST_BYTES 15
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

/* Of a ModRM byte, with its SIB byte and displacement. */
static size_t operand_length(uint8_t modrm, uint8_t sib)
{
    const unsigned mode = modrm >> 6;
    const bool has_sib = mode != 3 && (modrm & 7) == 4;
    const bool absolute = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    return 1U + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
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
                                                1 + operand_length(start[1], length > 2 ? start[2] : 0) == length))
            return true;
    }
    return false;
}

struct instruction {
    size_t length; /* 0 for one that no spin loop has */
    bool pauses, swaps;
    bool counts; /* as a back-off does, but also a loop that gets somewhere */
    bool jumps;
    int8_t distance;
};

static struct instruction decode_escaped(const uint8_t *code, bool locked)
{
    const size_t length = 2 + operand_length(code[2], code[3]);
    switch (code[1]) {
    case 0xb0: /* cmpxchg */
    case 0xb1:
        return (struct instruction){ .length = length, .swaps = locked };
    case 0xba: /* bts */
        return (struct instruction){ .length = length + 1, .swaps = locked };
    case 0x1f: /* nop */
    case 0xb6: /* movzx */
    case 0xb7:
        return (struct instruction){ .length = length };
    default: /* a conditional jump, out of the loop */
        return (struct instruction){ .length = (code[1] & 0xf0) == 0x80 ? 6 : 0 };
    }
}

static struct instruction decode_opcode(const uint8_t *code, bool locked)
{
    const size_t length = 1 + operand_length(code[1], code[2]);
    const bool in_memory = code[1] >> 6 != 3;
    const unsigned extension = code[1] >> 3 & 7;
    switch (*code) {
    case 0x0f:
        return decode_escaped(code, locked);
    case 0x70 ... 0x7f:
    case 0xeb:
        return (struct instruction){ .length = 2, .jumps = true, .distance = (int8_t)code[1] };
    case 0x86: /* xchg */
    case 0x87:
        return (struct instruction){ .length = length, .swaps = in_memory };
    case 0x31: /* xor, and mov from a register: neither may store */
    case 0x88:
    case 0x89:
        return (struct instruction){ .length = in_memory ? 0 : length };
    case 0x38 ... 0x3b: /* cmp, test, and loads */
    case 0x84:
    case 0x85:
    case 0x8a:
    case 0x8b:
        return (struct instruction){ .length = length };
    case 0x80: /* arithmetic with a byte, of which 7 is cmp */
    case 0x83:
        return (struct instruction){ .length = length + 1, .counts = extension != 7 };
    case 0xff: /* inc and dec */
        return (struct instruction){ .length = extension <= 1 ? length : 0, .counts = true };
    case 0xf6: /* test */
        return (struct instruction){ .length = extension == 0 ? length + 1 : 0 };
    case 0x3c: /* cmp, test and mov of a constant */
    case 0xa8:
    case 0xb0 ... 0xb7:
        return (struct instruction){ .length = 2 };
    case 0x3d:
    case 0xb8 ... 0xbf:
        return (struct instruction){ .length = 5 };
    default:
        return (struct instruction){ .length = *code == 0x90 };
    }
}

/* Reads at most LONGEST_BYTES. */
static struct instruction decode(const uint8_t *code)
{
    if (code[0] == 0xf3 && code[1] == 0x90)
        return (struct instruction){ .length = 2, .pauses = true };
    const bool locked = *code == 0xf0;
    size_t prefixes = locked;
    while (prefixes < LONGEST_BYTES / 2 && (code[prefixes] == 0x66 || code[prefixes] == 0x2e))
        prefixes++;
    prefixes += (code[prefixes] & 0xf0) == 0x40;
    struct instruction instruction = decode_opcode(code + prefixes, locked);
    instruction.length += instruction.length ? prefixes : 0;
    return instruction;
}

static bool is_spin_loop(const uint8_t *code, size_t start, size_t end)
{
    struct instruction all = { 0 };
    bool has_middle = false;
    size_t next = start;
    while (next < end) {
        const struct instruction instruction = decode(code + next);
        if (!instruction.length)
            return false;
        has_middle |= next == SPIN_REACH_BYTES;
        all.pauses |= instruction.pauses;
        all.swaps |= instruction.swaps;
        all.counts |= instruction.counts;
        next += instruction.length;
    }
    return next == end && has_middle && (all.pauses || (all.swaps && !all.counts));
}

/* Knows a spin loop by its instructions: it is short, pauses or swaps atomically, and does nothing but read. */
bool arch_spins(const uint8_t code[2 * SPIN_REACH_BYTES])
{
    for (size_t next = SPIN_REACH_BYTES; next + LONGEST_BYTES <= CODE_BYTES;) {
        const struct instruction instruction = decode(code + next);
        if (!instruction.length)
            return false;
        next += instruction.length;
        const ptrdiff_t target = (ptrdiff_t)next + instruction.distance;
        if (instruction.jumps && target >= 0 && target <= SPIN_REACH_BYTES && is_spin_loop(code, (size_t)target, next))
            return true;
    }
    return false;
}

#endif
