#include "symbol/inlines.h"

#include <dwarf.h>

/* Damaged DWARF must not exhaust our stack. */
#define NESTING_LIMIT 64

struct range {
    uint64_t start, end;
    Dwarf_Die die;
    uint32_t unit; /* in the index of units */
};

enum indexed {
    INDEXED_NOT,
    INDEXED_NAMESPACES, /* where nearly all functions are defined */
    INDEXED_ALL,        /* also within classes and other functions, which is most of the unit */
};

struct unit {
    enum indexed indexed;
    range_array functions;
    uint64_t bytes;
    bool has_lines;
};

static bool add_ranges(range_array *ranges, Dwarf_Die *die, uint32_t unit)
{
    struct range range = { .die = *die, .unit = unit };
    Dwarf_Addr base;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        /* The linker leaves the functions that it discarded at address 0 or 1. */
        if (range.start > 1 && range.start < range.end && !array_add(ranges, range))
            return false;
    return true;
}

/* A function that several units define is the first one's, so that unit must sort last. */
static int compare_unit_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->unit, a->unit);
}

void inlines_free(struct inlines *inlines)
{
    array_each (unit, &inlines->units)
        array_free(&unit->functions);
    array_free(&inlines->units);
    array_free(&inlines->unit_ranges);
    die_names_free(&inlines->names);
}

bool inlines_add_unit(struct inlines *inlines, bool alone)
{
    Dwarf_Die die;
    Dwarf_Die split = { 0 };
    uint8_t type;
    if (alone)
        inlines_free(inlines);
    if (dwarf_get_units(inlines->dwarf, inlines->last_unit, &inlines->last_unit, NULL, &type, &die,
                        inlines->with_split_units ? &split : NULL) != 0)
        return false;
    if (type != DW_UT_compile && type != DW_UT_skeleton)
        return true;
    const Dwarf_Off start = dwarf_dieoffset(&die) - dwarf_cuoffset(&die);
    Dwarf_Off end = start;
    dwarf_next_unit(inlines->dwarf, start, &end, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    const size_t first = inlines->unit_ranges.count;
    inlines->sorted = false;
    if (!array_add(&inlines->units, (struct unit){ .bytes = end > start && end != (Dwarf_Off)-1 ? end - start : 0 }) ||
        !add_ranges(&inlines->unit_ranges, &die, (uint32_t)inlines->units.count - 1))
        return false;
    for (size_t i = first; type == DW_UT_skeleton && split.addr && i < inlines->unit_ranges.count; i++)
        inlines->unit_ranges.items[i].die = split;
    return true;
}

static bool may_hold_functions(int tag, enum indexed reach)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module ||
           (reach == INDEXED_ALL &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
             tag == DW_TAG_structure_type || tag == DW_TAG_union_type));
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == NESTING_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            add_ranges(&unit->functions, &die, 0);
        if (may_hold_functions(tag, unit->indexed))
            index_functions(unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static struct range *range_at(const range_array *ranges, uint64_t address)
{
    struct range *range = array_floor(ranges, address);
    return range && address < range->end ? range : NULL;
}

static struct range *unit_at(struct inlines *inlines, uint64_t address)
{
    if (!inlines->sorted)
        array_sort(&inlines->unit_ranges, compare_unit_ranges);
    inlines->sorted = true;
    return range_at(&inlines->unit_ranges, address);
}

bool inlines_covers(struct inlines *inlines, uint64_t address)
{
    return unit_at(inlines, address);
}

uint64_t inlines_unread_bytes(struct inlines *inlines, uint64_t address, bool with_lines)
{
    const struct range *range = unit_at(inlines, address);
    const struct unit *unit = range ? &inlines->units.items[range->unit] : NULL;
    return unit && (unit->indexed == INDEXED_NOT || (with_lines && !unit->has_lines)) ? unit->bytes : 0;
}

static struct range *function_at(struct unit *unit, Dwarf_Die *unit_die, uint64_t address)
{
    while (!range_at(&unit->functions, address) && unit->indexed != INDEXED_ALL) {
        unit->indexed++;
        unit->functions.count = 0;
        index_functions(unit, unit_die, 0);
        array_sort(&unit->functions, compare_leading_key);
    }
    return range_at(&unit->functions, address);
}

/* Finds the call inlined directly into `parent` that covers the address, looking through plain blocks. */
static bool inlined_call_at(Dwarf_Die *parent, uint64_t address, Dwarf_Die *call, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == NESTING_LIMIT || dwarf_child(parent, &die) != 0)
        return false;
    do {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *call = die;
            return true;
        }
        if (tag != DW_TAG_lexical_block && tag != DW_TAG_try_block && tag != DW_TAG_catch_block)
            continue;
        const bool bounded = dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges);
        if ((!bounded || dwarf_haspc(&die, address) > 0) && inlined_call_at(&die, address, call, nesting + 1))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static void set_own_line(struct source_frame *frame, Dwarf_Die *unit_die, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit_die, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        frame->file = dwarf_linesrc(row, NULL, NULL);
        frame->line = (uint32_t)line;
    }
}

static void set_calling_line(struct source_frame *frame, Dwarf_Die *unit_die, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(unit_die, &files, NULL) == 0)
        frame->file = dwarf_filesrc(files, number, NULL, NULL);
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        frame->line = (uint32_t)number;
}

size_t inlines_find(struct inlines *inlines, uint64_t address, bool with_lines,
                    struct source_frame frames[INLINE_DEPTH_LIMIT])
{
    struct range *unit = unit_at(inlines, address);
    if (!unit)
        return 0;
    inlines->units.items[unit->unit].has_lines |= with_lines;
    const struct range *function = function_at(&inlines->units.items[unit->unit], &unit->die, address);
    Dwarf_Die scopes[INLINE_DEPTH_LIMIT];
    size_t count = 1;
    if (function) {
        scopes[0] = function->die;
        while (count < INLINE_DEPTH_LIMIT && inlined_call_at(&scopes[count - 1], address, &scopes[count], 0))
            count++;
    }
    for (size_t i = 0; i < count; i++) {
        const size_t scope = count - 1 - i;
        frames[i] = (struct source_frame){ .function = function ? die_name(&inlines->names, &scopes[scope]) : "" };
        if (with_lines && i == 0)
            set_own_line(&frames[i], &unit->die, address);
        else if (with_lines)
            set_calling_line(&frames[i], &unit->die, &scopes[scope + 1]);
    }
    return count;
}
