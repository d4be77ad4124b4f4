#include "symbol/cfi_row.h"

#include "base/scoped.h"
#include "symbol/arch.h"

#include <dwarf.h>

#define BASE_NONE (BASE_CFA - 1)
#define EXPRESSION_DEPTH 8

/* The value of part of an expression: base + offset, or the word there plus an addend. */
struct term {
    uint64_t offset, addend;
    uint8_t base;
    bool loaded;
};

struct machine {
    struct term stack[EXPRESSION_DEPTH];
    size_t depth;
    uint64_t pc;
};

static bool push(struct machine *machine, uint64_t base, uint64_t offset)
{
    if (machine->depth == EXPRESSION_DEPTH || (base >= REGISTER_LIMIT && base != BASE_CFA && base != BASE_NONE))
        return false;
    /* Rules are kept by exact address, so a PLT's test of the instruction pointer folds to a constant. */
    const bool is_pc = base == arch.return_address && arch.entry_frame_bytes;
    machine->stack[machine->depth++] = is_pc ? (struct term){ .base = BASE_NONE, .offset = machine->pc + offset }
                                             : (struct term){ .base = (uint8_t)base, .offset = offset };
    return true;
}

static bool combine(struct machine *machine, uint8_t operation)
{
    if (machine->depth < 2 || machine->stack[machine->depth - 1].base != BASE_NONE)
        return false;
    const uint64_t constant = machine->stack[--machine->depth].offset;
    struct term *term = &machine->stack[machine->depth - 1];
    if (operation == DW_OP_plus || operation == DW_OP_minus) {
        *(term->loaded ? &term->addend : &term->offset) += operation == DW_OP_plus ? constant : -constant;
        return true;
    }
    if (operation == DW_OP_and)
        term->offset &= constant;
    else if (operation == DW_OP_ge)
        term->offset = (int64_t)term->offset >= (int64_t)constant;
    else
        term->offset <<= constant & 63;
    return term->base == BASE_NONE;
}

static bool execute(struct machine *machine, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return push(machine, op->atom - (uint64_t)DW_OP_breg0, op->number);
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return push(machine, BASE_NONE, op->atom - (uint64_t)DW_OP_lit0);
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return push(machine, BASE_NONE, op->number);
    struct term *top = machine->depth ? &machine->stack[machine->depth - 1] : NULL;
    switch (op->atom) {
    case DW_OP_bregx:
        return op->number < REGISTER_LIMIT && push(machine, op->number, op->number2);
    case DW_OP_call_frame_cfa:
        return push(machine, BASE_CFA, 0);
    case DW_OP_plus_uconst:
        return push(machine, BASE_NONE, op->number) && combine(machine, DW_OP_plus);
    case DW_OP_plus:
    case DW_OP_minus:
    case DW_OP_and:
    case DW_OP_ge:
    case DW_OP_shl:
        return combine(machine, op->atom);
    case DW_OP_deref:
        if (!top || top->loaded || top->base == BASE_NONE)
            return false;
        top->loaded = true;
        return true;
    default:
        return false;
    }
}

static bool fits(uint64_t offset)
{
    return (int64_t)offset >= INT32_MIN && (int64_t)offset <= INT32_MAX;
}

static bool reduce(const Dwarf_Op *ops, size_t count, uint64_t pc, struct term *result)
{
    struct machine machine = { .pc = pc };
    for (size_t i = 0; i < count; i++)
        if (!execute(&machine, &ops[i]))
            return false;
    if (!machine.depth)
        return false;
    *result = machine.stack[machine.depth - 1];
    return result->base != BASE_NONE && fits(result->offset) && fits(result->addend);
}

static struct recovery recovery_of(enum recovery_kind kind, uint8_t base, int64_t offset)
{
    return (struct recovery){ .kind = (uint8_t)kind, .base = base, .offset = (int32_t)offset };
}

static struct recovery register_recovery(Dwarf_Frame *frame, int number, uint64_t pc)
{
    const struct recovery unknown = { .kind = RECOVER_UNKNOWN };
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) < 0)
        return unknown;
    if (!count)
        return recovery_of(ops ? RECOVER_UNDEFINED : RECOVER_SAME, 0, 0);
    if (ops[0].atom == DW_OP_regx)
        return ops[0].number < REGISTER_LIMIT ? recovery_of(RECOVER_VALUE, (uint8_t)ops[0].number, 0) : unknown;
    const bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    struct term term;
    if (!reduce(ops, count - is_value, pc, &term) || (term.loaded && (!is_value || term.addend)))
        return unknown;
    return recovery_of(is_value && !term.loaded ? RECOVER_VALUE : RECOVER_LOAD, term.base, (int64_t)term.offset);
}

static struct cfi_row from_table(Dwarf_Frame *frame, uint64_t pc)
{
    struct cfi_row rule = { 0 };
    const int return_column = dwarf_frame_info(frame, NULL, NULL, &rule.signal_frame);
    Dwarf_Op *ops;
    size_t count;
    struct term cfa;
    if (return_column < 0)
        return rule;
    rule.return_address = register_recovery(frame, return_column, pc);
    rule.frame_pointer = register_recovery(frame, arch.frame_pointer, pc);
    if (dwarf_frame_cfa(frame, &ops, &count) == 0 && reduce(ops, count, pc, &cfa) && cfa.base != BASE_CFA) {
        rule.cfa = recovery_of(cfa.loaded ? RECOVER_LOAD : RECOVER_VALUE, cfa.base, (int64_t)cfa.offset);
        rule.cfa_addend = (int32_t)cfa.addend;
    }
    return rule;
}

struct cfi_row cfi_row_for(struct module *module, uint64_t offset)
{
    scoped_free Dwarf_Frame *frame = module_find_frame(module, offset);
    if (frame)
        return from_table(frame, offset);
    if (module->elf && elf_file_in_plt(module->elf, offset))
        return (struct cfi_row){
            .cfa = recovery_of(RECOVER_VALUE, arch.stack_pointer, arch.entry_frame_bytes),
            .return_address = recovery_of(arch.entry_frame_bytes ? RECOVER_LOAD : RECOVER_SAME, BASE_CFA, -8),
            .frame_pointer = recovery_of(RECOVER_SAME, 0, 0),
        };
    /* Compiled code that has a table may use the frame pointer for anything. Following a stale one would skip the
     * task's frames and land in the poll loop, so only code made at run time, or without any table, gets this guess. */
    if (module->eh_frame || module->debug_frame || (!module->elf && *module->path == '/'))
        return (struct cfi_row){ 0 };
    return (struct cfi_row){
        .cfa = recovery_of(RECOVER_VALUE, arch.frame_pointer, 16),
        .return_address = recovery_of(RECOVER_LOAD, BASE_CFA, -8),
        .frame_pointer = recovery_of(RECOVER_LOAD, BASE_CFA, -16),
    };
}
