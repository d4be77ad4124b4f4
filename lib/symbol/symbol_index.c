#include "symbol/symbol_index.h"

#include "base/number.h"

/* Of several names for one address the last is used, so put the plainest there: read, not __GI___libc_read. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    if (!a->size != !b->size)
        return COMPARE(a->size, b->size);
    const int underscores = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
    const int lengths = COMPARE(strcspn(b->name, "@"), strcspn(a->name, "@"));
    return underscores ? underscores : lengths ? lengths : strcmp(b->name, a->name);
}

bool symbol_index_read_module(struct symbol_index *index, Dwfl_Module *module)
{
    const int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Word section;
        struct symbol symbol;
        symbol.name = dwfl_module_getsym_info(module, i, &entry, &symbol.start, &section, NULL, NULL);
        /* Leaving out untyped symbols also leaves out ARM's $x and $d markers. */
        if (!symbol.name || !*symbol.name || section == SHN_UNDEF ||
            (GELF_ST_TYPE(entry.st_info) != STT_FUNC && GELF_ST_TYPE(entry.st_info) != STT_GNU_IFUNC))
            continue;
        symbol.size = entry.st_size;
        if (!array_add(&index->symbols, symbol))
            return false;
    }
    array_sort(&index->symbols, compare_symbols);
    return true;
}

/* The kernel lists its own symbols in order of address, and only then its modules'. */
static void sort_mostly_sorted(struct symbol_index *index)
{
    struct symbol *symbols = index->symbols.items;
    const size_t count = index->symbols.count;
    size_t ordered = count > 0;
    while (ordered < count && symbols[ordered - 1].start <= symbols[ordered].start)
        ordered++;
    for (size_t i = ordered; i < count; i++)
        while (ordered && symbols[ordered - 1].start >= symbols[i].start)
            ordered--;
    for (size_t first = 0, end = 1; end <= ordered; end++)
        if (end == ordered || symbols[end].start != symbols[first].start) {
            if (end - first > 1)
                qsort(symbols + first, end - first, sizeof *symbols, compare_symbols);
            first = end;
        }
    if (ordered < count)
        qsort(symbols + ordered, count - ordered, sizeof *symbols, compare_symbols);
}

bool symbol_index_read_kallsyms(struct symbol_index *index, char *text)
{
    index->text = text;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        const char *cursor = line;
        struct symbol symbol = { 0 };
        if (!scan_hex(&cursor, &symbol.start) || !symbol.start || cursor[0] != ' ' || !cursor[1] ||
            !strchr("tTwW", cursor[1]) || cursor[2] != ' ')
            continue;
        symbol.name = cursor + 3;
        line[(size_t)(symbol.name - line) + strcspn(symbol.name, " \t\r")] = '\0';
        if (!after_prefix(symbol.name, "__pfx_") && !array_add(&index->symbols, symbol))
            return false;
    }
    sort_mostly_sorted(index);
    return true;
}

const struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t address)
{
    const struct symbol *symbol = array_floor(&index->symbols, address);
    return symbol && (!symbol->size || address - symbol->start < symbol->size) ? symbol : NULL;
}

void symbol_index_free(struct symbol_index *index)
{
    array_free(&index->symbols);
    free(index->text);
    index->text = NULL;
}
