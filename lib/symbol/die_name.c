#include "symbol/die_name.h"

#include "symbol/demangle.h"

#include <dwarf.h>

/* Damaged DWARF can refer to itself. */
#define HOP_LIMIT 16
#define SCOPE_LIMIT 32

static const char *name_within(struct die_names *names, Dwarf_Die *die, unsigned hops);

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* The entry that stands within the function's class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die *function)
{
    Dwarf_Die die = *function;
    Dwarf_Attribute attribute;
    for (unsigned hops = 0; hops < HOP_LIMIT; hops++) {
        Dwarf_Die next;
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &attribute) ||
              dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

static const offset_array *children_of(struct die_names *names, Dwarf_Die *parent)
{
    const uint32_t index = map_get(&names->children_by_die, (uintptr_t)parent->addr);
    if (index != NO_INDEX)
        return &names->children.items[index];
    if (!array_add(&names->children, (offset_array){ 0 }))
        return NULL;
    offset_array *offsets = array_last(&names->children);
    Dwarf_Die child;
    for (int more = dwarf_child(parent, &child); more == 0; more = dwarf_siblingof(&child, &child))
        if (!array_add(offsets, dwarf_dieoffset(&child)))
            return NULL;
    return map_put(&names->children_by_die, (uintptr_t)parent->addr, names->children.count - 1) ? offsets : NULL;
}

/* Entries do not point to their parents, so go down from the unit: each holds all that lies before its sibling. */
static void add_scopes(struct die_names *names, Dwarf_Die *declaration, struct text *name, unsigned hops)
{
    const Dwarf_Off wanted = dwarf_dieoffset(declaration);
    Dwarf_Die scope;
    if (!dwarf_diecu(declaration, &scope, NULL, NULL) || dwarf_srclang(&scope) == DW_LANG_C99 ||
        dwarf_srclang(&scope) == DW_LANG_C11)
        return;
    for (unsigned depth = 0; depth < SCOPE_LIMIT; depth++) {
        const offset_array *offsets = children_of(names, &scope);
        const uint64_t *holder = offsets ? array_floor(offsets, wanted) : NULL;
        if (!holder || *holder == wanted || !dwarf_offdie(dwarf_cu_getdwarf(scope.cu), *holder, &scope))
            return;
        const int tag = dwarf_tag(&scope);
        const char *own = dwarf_diename(&scope);
        if (tag == DW_TAG_subprogram) {
            text_cut(name, 0);
            text_add(name, "%s()::", name_within(names, &scope, hops + 1));
        } else if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine) {
            text_add(name, "%s::", own ? own : tag == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}");
        }
    }
}

static const char *name_within(struct die_names *names, Dwarf_Die *die, unsigned hops)
{
    Dwarf_Die declaration = declaration_of(die);
    const uint32_t known = map_get(&names->name_by_die, (uintptr_t)declaration.addr);
    if (known != NO_INDEX)
        return names->strings.entries.items[known].bytes;
    const char *symbol = string_of(die, DW_AT_linkage_name);
    if (!symbol)
        symbol = string_of(die, DW_AT_MIPS_linkage_name);
    const char *plain = string_of(die, DW_AT_name);
    scoped_text struct text name = { 0 };
    if (symbol && (*symbol == '_' || !plain) && !after_prefix(symbol, "__")) {
        demangle(&name, symbol);
    } else if (plain) {
        /* gcc gives no symbol to what cannot be linked to, such as a lambda and any template made for one. */
        if (hops < HOP_LIMIT)
            add_scopes(names, &declaration, &name, hops);
        text_add(&name, "%s", plain);
    }
    const uint32_t index = pool_add(&names->strings, text_string(&name), name.length);
    if (index == NO_INDEX)
        return "";
    map_put(&names->name_by_die, (uintptr_t)declaration.addr, index);
    return names->strings.entries.items[index].bytes;
}

const char *die_name(struct die_names *names, Dwarf_Die *function)
{
    return name_within(names, function, 0);
}

void die_names_free(struct die_names *names)
{
    array_each (offsets, &names->children)
        array_free(offsets);
    array_free(&names->children);
    map_free(&names->children_by_die);
    map_free(&names->name_by_die);
    pool_free(&names->strings);
}
