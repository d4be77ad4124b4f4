#include "symbol/module_symbols.h"

#include "base/number.h"

/* If they were spread over the whole file. They are only in its code, so a bucket has several times as many. */
#define SYMBOLS_IN_BUCKET 4

static bool read_function(Dwfl_Module *module, uint32_t number, struct symbol *symbol)
{
    GElf_Sym entry;
    GElf_Word section;
    symbol->name = dwfl_module_getsym_info(module, (int)number, &entry, &symbol->start, &section, NULL, NULL);
    /* Leaving out untyped symbols also leaves out ARM's $x and $d markers. */
    if (!symbol->name || !entry.st_name || section == SHN_UNDEF ||
        (GELF_ST_TYPE(entry.st_info) != STT_FUNC && GELF_ST_TYPE(entry.st_info) != STT_GNU_IFUNC))
        return false;
    symbol->size = entry.st_size;
    return true;
}

static size_t bucket_of(const struct module_symbols *symbols, uint64_t address)
{
    return least_of(less_or_zero(address, symbols->low) / symbols->bucket_bytes, symbols->bucket_count - 1);
}

bool module_symbols_read(struct module_symbols *symbols, Dwfl_Module *module)
{
    const int count = dwfl_module_getsymtab(module);
    Dwarf_Addr high;
    if (count <= 0)
        return true;
    symbols->module = module;
    dwfl_module_info(module, NULL, &symbols->low, &high, NULL, NULL, NULL, NULL);
    symbols->bucket_count = (size_t)count / SYMBOLS_IN_BUCKET + 1;
    symbols->bucket_bytes = most_of(1, less_or_zero(high, symbols->low) / symbols->bucket_count);
    symbols->first = calloc(symbols->bucket_count, sizeof *symbols->first);
    symbols->next = calloc((size_t)count, sizeof *symbols->next);
    if (!symbols->first || !symbols->next)
        return false;
    for (uint32_t number = 1; number < (uint32_t)count; number++) {
        struct symbol symbol;
        if (!read_function(module, number, &symbol))
            continue;
        uint32_t *first = &symbols->first[bucket_of(symbols, symbol.start)];
        symbols->next[number] = *first;
        *first = number;
    }
    return true;
}

/* NULL when memory is exhausted. */
static const struct symbol_index *sorted_bucket(struct module_symbols *symbols, size_t bucket)
{
    const uint32_t known = map_get(&symbols->sorted_by_bucket, bucket);
    if (known != NO_INDEX)
        return &symbols->sorted.items[known];
    if (!array_add(&symbols->sorted, (struct symbol_index){ 0 }))
        return NULL;
    struct symbol_index *index = array_last(&symbols->sorted);
    for (uint32_t number = symbols->first[bucket]; number; number = symbols->next[number]) {
        struct symbol symbol;
        if (read_function(symbols->module, number, &symbol) && !array_add(&index->symbols, symbol))
            return NULL;
    }
    symbol_index_sort(index);
    return map_put(&symbols->sorted_by_bucket, bucket, symbols->sorted.count - 1) ? index : NULL;
}

const struct symbol *module_symbols_find(struct module_symbols *symbols, uint64_t address)
{
    for (size_t bucket = symbols->module ? bucket_of(symbols, address) + 1 : 0; bucket-- > 0;) {
        if (!symbols->first[bucket])
            continue;
        const struct symbol_index *index = sorted_bucket(symbols, bucket);
        if (!index)
            return NULL;
        if (array_floor(&index->symbols, address))
            return symbol_index_find(index, address);
    }
    return NULL;
}

void module_symbols_free(struct module_symbols *symbols)
{
    array_each (index, &symbols->sorted)
        symbol_index_free(index);
    array_free(&symbols->sorted);
    map_free(&symbols->sorted_by_bucket);
    free(symbols->first);
    free(symbols->next);
    *symbols = (struct module_symbols){ 0 };
}
