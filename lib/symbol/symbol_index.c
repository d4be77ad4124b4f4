#include "symbol/symbol_index.h"

#include "base/lines.h"
#include "base/number.h"
#include "base/scoped.h"
#include "host/pacer.h"

#define NAME_BLOCK_BYTES ((size_t)256 << 10)
/* The kernel's own limit. */
#define KERNEL_NAME_BYTES 512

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

static void sort_aliases(struct symbol *symbols, size_t count)
{
    for (size_t first = 0, end = 1; end <= count; end++)
        if (end == count || symbols[end].start != symbols[first].start) {
            if (end - first > 1)
                qsort(symbols + first, end - first, sizeof *symbols, compare_symbols);
            first = end;
        }
}

/* The kernel lists its own symbols in order of address, and only then its modules'. So little is left to sort. */
void symbol_index_sort(struct symbol_index *index)
{
    struct symbol *symbols = index->symbols.items;
    const size_t count = index->symbols.count;
    size_t ordered = count > 0;
    while (ordered < count && symbols[ordered - 1].start <= symbols[ordered].start)
        ordered++;
    for (size_t i = ordered; i < count; i++)
        while (ordered && symbols[ordered - 1].start >= symbols[i].start)
            ordered--;
    sort_aliases(symbols, ordered);
    if (ordered < count)
        qsort(symbols + ordered, count - ordered, sizeof *symbols, compare_symbols);
}

static const char *keep_name(struct symbol_index *index, const char *name, size_t length)
{
    if (!index->blocks.count || index->block_used + length >= NAME_BLOCK_BYTES) {
        scoped_free char *block = malloc(NAME_BLOCK_BYTES);
        if (!block || !array_reserve(&index->blocks, 1))
            return NULL;
        index->blocks.items[index->blocks.count++] = take(block);
        index->block_used = 0;
    }
    char *copy = memcpy(*array_last(&index->blocks) + index->block_used, name, length);
    copy[length] = '\0';
    index->block_used += length + 1;
    return copy;
}

bool symbol_index_add_kallsyms_line(struct symbol_index *index, const char *line)
{
    struct symbol symbol = { 0 };
    if (!scan_hex(&line, &symbol.start) || !symbol.start || line[0] != ' ' ||
        ((line[1] | 0x20) != 't' && (line[1] | 0x20) != 'w') || line[2] != ' ' || after_prefix(line + 3, "__pfx_"))
        return true;
    symbol.name = keep_name(index, line + 3, least_of(strcspn(line + 3, " \t\r"), KERNEL_NAME_BYTES));
    return symbol.name && array_add(&index->symbols, symbol);
}

static int add_line(void *index, char *line, size_t length, sk_error *error)
{
    (void)length;
    return symbol_index_add_kallsyms_line(index, line) ? 0 : fail_memory(error);
}

bool symbol_index_read_kallsyms(struct symbol_index *index, int fd, const struct budget *budget)
{
    scoped(lines_free) struct lines lines = { .limit_bytes = NAME_BLOCK_BYTES, .handle = add_line, .context = index };
    char block[4096];
    size_t blocks = 0;
    for (ssize_t length; (length = read(fd, block, sizeof block)) > 0; pacer_yield()) {
        if (lines_feed(&lines, block, (size_t)length, NULL) < 0 ||
            (blocks != index->blocks.count && budget_room(budget) < MIB))
            return false;
        blocks = index->blocks.count;
    }
    const bool whole = lines_finish(&lines, NULL) == 0;
    symbol_index_sort(index);
    return whole;
}

const struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t address)
{
    const struct symbol *symbol = array_floor(&index->symbols, address);
    return symbol && (!symbol->size || address - symbol->start < symbol->size) ? symbol : NULL;
}

void symbol_index_free(struct symbol_index *index)
{
    array_free(&index->symbols);
    array_each (block, &index->blocks)
        free(*block);
    array_free(&index->blocks);
}
