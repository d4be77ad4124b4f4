#include "log/kernel_names.h"

#include "base/lines.h"
#include "base/scoped.h"

#define LINE_LIMIT_BYTES 65536
#define FILE_LIMIT_BYTES ((uint64_t)128 << 20)
#define FUNCTION_LIMIT_BYTES ((uint64_t)1 << 20)
/* KASLR moves the kernel by a multiple of this. */
#define SLIDE_BYTES ((uint64_t)2 << 20)
/* More of those than any kernel's code takes. */
#define SLIDE_REACH 32

struct loading {
    struct symbol_index *names;
    const struct budget *budget;
};

static int keep_line(void *context, char *line, size_t length, sk_error *error)
{
    const struct loading *loading = context;
    if (strlen(line) != length)
        return fail(error, SK_BAD_INPUT, "this is not text; give --kallsyms a copy of that node's /proc/kallsyms");
    if (loading->names->symbols.count % 4096 == 4095 && budget_room(loading->budget) < MIB)
        return fail(error, SK_NO_MEMORY, "the names do not fit in memory; %s", budget_remedy(loading->budget));
    return symbol_index_add_kallsyms_line(loading->names, line) ? 0 : fail_memory(error);
}

int kernel_names_read(struct symbol_index *names, const char *path, const struct budget *budget, sk_error *error)
{
    scoped_file FILE *file = fopen(path, "re");
    struct lines lines = { .limit_bytes = LINE_LIMIT_BYTES,
                           .total_limit_bytes = FILE_LIMIT_BYTES,
                           .handle = keep_line,
                           .context = &(struct loading){ names, budget } };
    if (!file)
        return fail(error, SK_BAD_INPUT, "cannot read %s; give --kallsyms a copy of that node's /proc/kallsyms", path);
    const struct input_source source = { .name = path, .file = file, .shortage = budget_shortage, .budget = budget };
    scoped(input_close_scoped) struct input *input = input_open(&source, error);
    if (!input || lines_read(&lines, input, error) < 0)
        return -1;
    symbol_index_sort(names);
    return names->symbols.count
               ? 0
               : fail(error, SK_BAD_INPUT, "%s has no addresses; copy /proc/kallsyms as root, in the same boot", path);
}

const char *kernel_name_of(const struct symbol_index *names, uint64_t address)
{
    const struct symbol *symbol = symbol_index_find(names, address);
    return symbol && address - symbol->start < FUNCTION_LIMIT_BYTES && !equal(symbol->name, "_etext") &&
                   !ends_with(symbol->name, "inittext")
               ? symbol->name
               : NULL;
}

static bool is_entry(const char *name)
{
    static const char *const patterns[] = { "entry_SYSCALL*", "asm_exc_*", "asm_sysvec_*", "asm_common_interrupt",
                                            "el0t_64_*" };
    for (size_t i = 0; name && i < COUNT_OF(patterns); i++)
        if (pattern_matches(patterns[i], name))
            return true;
    return false;
}

bool kernel_names_fit(const struct symbol_index *names, const struct stacks *stacks, const struct stack *stack)
{
    uint64_t root = 0;
    for (uint32_t i = 0; i < stack->depth; i++)
        if (!kernel_name_of(names, root = stacks->locations.items[stack->locations[i]].offset))
            return false;
    /* Two boots may overlap. A stack starts where the kernel is entered, so a slide would put its root there. */
    if (is_entry(kernel_name_of(names, root)))
        return true;
    for (uint64_t slides = 1; slides <= SLIDE_REACH; slides++)
        if (is_entry(kernel_name_of(names, root + slides * SLIDE_BYTES)) ||
            is_entry(kernel_name_of(names, root - slides * SLIDE_BYTES)))
            return false;
    return true;
}
