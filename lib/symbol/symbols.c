#include "symbol/symbols.h"

#include "base/scoped.h"
#include "symbol/arch.h"
#include "symbol/demangle.h"
#include "symbol/module_symbols.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>

/* The table's own entry, its link in a bucket, and its entry once that bucket is sorted. */
#define BYTES_PER_SYMBOL 56
/* libdwfl unpacks .gnu_debugdata whole, and xz makes mangled names about this much smaller. */
#define XZ_RATIO 12

struct symbols {
    const struct module *file;
    const struct debug_search *search;
    Dwfl *session;
    Elf *elf;
    struct module_symbols index;
    Dwfl_Module *module; /* until its symbols are in the index */
    struct pool demangled;
    struct map demangled_by_start;
    struct text placeholder;
};

static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                           const char *file_name, const char *link_name, GElf_Word link_checksum,
                           char **debug_file_name)
{
    (void)module, (void)name, (void)base, (void)file_name, (void)link_checksum, (void)debug_file_name;
    const struct symbols *symbols = *context;
    return debug_file_open(symbols->search, symbols->file->path, symbols->file->build_id, link_name);
}

static bool open_file(struct symbols *symbols)
{
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file };
    symbols->session = dwfl_begin(&callbacks);
    if (!symbols->session)
        return false;
    const char *path = symbols->file->path;
    const int own_fd = fcntl(symbols->file->fd, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *module = own_fd < 0 ? NULL : dwfl_report_elf(symbols->session, path, path, own_fd, 0, true);
    dwfl_report_end(symbols->session, NULL, NULL);
    if (!module) {
        release_fd(&own_fd);
        return true;
    }
    void **context;
    GElf_Addr bias;
    dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = symbols;
    symbols->elf = dwfl_module_getelf(module, &bias);
    symbols->module = module;
    return true;
}

bool symbols_load(struct symbols *symbols, const struct budget *budget)
{
    GElf_Shdr compressed;
    if (!symbols->module)
        return true;
    if (symbols->elf && elf_file_section(symbols->elf, ".gnu_debugdata", &compressed) &&
        compressed.sh_size > budget_room(budget) / XZ_RATIO)
        return false;
    const int count = dwfl_module_getsymtab(symbols->module);
    if (count > 0 && (uint64_t)count > budget_room(budget) / BYTES_PER_SYMBOL)
        return false;
    if (module_symbols_read(&symbols->index, take(symbols->module)))
        return true;
    module_symbols_free(&symbols->index);
    return false;
}

int symbols_open_dwarf(const struct symbols *symbols)
{
    GElf_Shdr header;
    if (!symbols->elf)
        return -1;
    if (elf_file_section(symbols->elf, ".debug_info", &header) ||
        elf_file_section(symbols->elf, ".zdebug_info", &header))
        return fcntl(symbols->file->fd, F_DUPFD_CLOEXEC, 0);
    return debug_file_open(symbols->search, symbols->file->path, symbols->file->build_id,
                           dwelf_elf_gnu_debuglink(symbols->elf, &(GElf_Word){ 0 }));
}

struct symbols *symbols_open(const struct module *file, const struct debug_search *search)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols)
        return NULL;
    symbols->search = search;
    symbols->file = file;
    if (file->fd < 0 || open_file(symbols))
        return symbols;
    symbols_close(symbols);
    return NULL;
}

void symbols_close(struct symbols *symbols)
{
    if (!symbols)
        return;
    module_symbols_free(&symbols->index);
    dwfl_end(symbols->session);
    pool_free(&symbols->demangled);
    map_free(&symbols->demangled_by_start);
    text_free(&symbols->placeholder);
    free(symbols);
}

static uint64_t function_start(const struct symbols *symbols, uint64_t offset)
{
    uint64_t start;
    return symbols->elf && elf_file_function_start(symbols->elf, offset, &start) ? start : 0;
}

static const char *symbol_name(struct symbols *symbols, uint64_t offset)
{
    const struct symbol *symbol = module_symbols_find(&symbols->index, offset);
    /* On aarch64 the PLT follows _init, which has no size, and no unwind entry marks where the PLT starts. */
    if (symbol && !symbol->size &&
        (function_start(symbols, offset) > symbol->start || (symbols->elf && elf_file_in_plt(symbols->elf, offset))))
        symbol = NULL;
    if (!symbol)
        return symbols->elf && elf_file_in_plt(symbols->elf, offset) ? "[plt]" : NULL;
    uint32_t index = map_get(&symbols->demangled_by_start, symbol->start);
    if (index == NO_INDEX) {
        scoped_text struct text name = { 0 };
        demangle(&name, symbol->name);
        index = pool_add(&symbols->demangled, text_string(&name), name.length);
        if (!map_put(&symbols->demangled_by_start, symbol->start, index))
            return symbol->name;
    }
    return symbols->demangled.entries.items[index].bytes;
}

const char *symbols_find(struct symbols *symbols, uint64_t offset, bool *unnamed)
{
    const char *name = symbol_name(symbols, offset);
    *unnamed = !name || !*name;
    if (!*unnamed)
        return name;
    /* Grouped by function, since a row for every address would hide the hot one. */
    const uint64_t start = function_start(symbols, offset);
    text_cut(&symbols->placeholder, 0);
    text_add(&symbols->placeholder, "%s", base_name(symbols->file->path));
    if (symbols->elf)
        text_add(&symbols->placeholder, "+0x%" PRIx64, start ? start : offset);
    return text_string(&symbols->placeholder);
}

bool symbols_spin_at(const struct symbols *symbols, uint64_t offset)
{
    uint8_t code[2 * SPIN_REACH_BYTES];
    return symbols->elf &&
           elf_file_read_code(symbols->elf, symbols->file->fd, offset - SPIN_REACH_BYTES, code, sizeof code) &&
           arch_spins(code);
}
