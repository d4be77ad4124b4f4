#include "symbol/symbols.h"

#include "base/name.h"

#include "base/scoped.h"
#include "symbol/demangle.h"
#include "symbol/symbol_index.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>

struct symbols {
    char *path;
    char build_id[BUILD_ID_BYTES];
    const struct debug_search *search;
    Dwfl *session;
    Elf *elf;
    struct symbol_index index;
    struct inlines *inlines; /* NULL without DWARF */
    Dwfl_Module *module;     /* until its DWARF has been looked for */
    uint64_t dwarf_bias;
    Dwarf *shared_dwarf; /* the part that dwz moved to another file, or NULL */
    struct pool demangled;
    struct map demangled_by_start;
    struct text placeholder;
};

static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                           const char *file_name, const char *link_name, GElf_Word link_checksum,
                           char **debug_file_name)
{
    (void)name, (void)base, (void)file_name, (void)link_checksum, (void)debug_file_name;
    const struct symbols *symbols = *context;
    Dwarf_Addr dwarf_bias;
    dwfl_module_info(module, NULL, NULL, NULL, &dwarf_bias, NULL, NULL, NULL);
    /* Once it has the DWARF, libdwfl asks through this same call for the part that dwz moved to a shared file. */
    if (dwarf_bias != (Dwarf_Addr)-1)
        return -1;
    return debug_file_open(symbols->search, symbols->path, symbols->build_id, link_name);
}

/* False when that part is missing: libdw would then open whatever path the file names, in our root. */
static bool load_shared_dwarf(struct symbols *symbols, Dwarf *dwarf)
{
    const char *name;
    const void *id = NULL;
    const ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
    scoped_text struct text build_id = { 0 };
    text_add_hex(&build_id, id, length > 0 ? (size_t)length : 0);
    scoped_fd const int fd =
        length > 0 ? debug_file_open(symbols->search, symbols->path, text_string(&build_id), name) : -1;
    symbols->shared_dwarf = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
    if (symbols->shared_dwarf)
        dwarf_setalt(dwarf, symbols->shared_dwarf);
    return length <= 0 || symbols->shared_dwarf;
}

/* Without memory for the index, there are still the symbols. */
static void load_dwarf(struct symbols *symbols)
{
    Dwarf *dwarf = dwfl_module_getdwarf(take(symbols->module), &symbols->dwarf_bias);
    /* libdw also looks for the .dwo files of split DWARF by itself, so those are read only for a file that the user
     * gave. */
    if (dwarf && load_shared_dwarf(symbols, dwarf))
        symbols->inlines = inlines_new(dwarf, symbols->search->follows_split_dwarf);
}

static bool load(struct symbols *symbols, int fd)
{
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file };
    symbols->session = dwfl_begin(&callbacks);
    if (!symbols->session)
        return false;
    const int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    Dwfl_Module *module =
        own_fd < 0 ? NULL : dwfl_report_elf(symbols->session, symbols->path, symbols->path, own_fd, 0, true);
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
    if (symbols->elf)
        elf_file_build_id(symbols->elf, symbols->build_id);
    symbols->module = module;
    return symbol_index_read_module(&symbols->index, module);
}

struct symbols *symbols_open(const char *path, int fd, const struct debug_search *search)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols)
        return NULL;
    symbols->search = search;
    symbols->path = strdup(path);
    if (symbols->path && (fd < 0 || load(symbols, fd)))
        return symbols;
    symbols_close(symbols);
    return NULL;
}

void symbols_close(struct symbols *symbols)
{
    if (!symbols)
        return;
    inlines_free(symbols->inlines);
    symbol_index_free(&symbols->index);
    dwfl_end(symbols->session);
    dwarf_end(symbols->shared_dwarf);
    pool_free(&symbols->demangled);
    map_free(&symbols->demangled_by_start);
    text_free(&symbols->placeholder);
    free(symbols->path);
    free(symbols);
}

static uint64_t function_start(const struct symbols *symbols, uint64_t offset)
{
    uint64_t start;
    return symbols->elf && elf_file_function_start(symbols->elf, offset, &start) ? start : 0;
}

static const char *symbol_name(struct symbols *symbols, uint64_t offset)
{
    const struct symbol *symbol = symbol_index_find(&symbols->index, offset);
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

void symbols_find(struct symbols *symbols, uint64_t offset, bool with_lines, struct named_address *named)
{
    /* Unpacking the C library's DWARF is a fifth of a short run, and what is inlined there only repeats its wrappers.
     */
    if (symbols->module && (with_lines || !is_c_library(symbols->path)))
        load_dwarf(symbols);
    named->count =
        symbols->inlines ? inlines_find(symbols->inlines, offset - symbols->dwarf_bias, with_lines, named->frames) : 0;
    if (!named->count)
        named->frames[named->count++] = (struct source_frame){ .function = "" };
    for (size_t i = 0; i + 1 < named->count; i++)
        if (!*named->frames[i].function)
            named->frames[i].function = "[inlined]";
    struct source_frame *outermost = &named->frames[named->count - 1];
    const char *name = symbol_name(symbols, offset);
    if (name)
        outermost->function = name;
    named->unnamed = !*outermost->function;
    if (!named->unnamed)
        return;
    /* Grouped by function, since a row for every address would hide the hot one. */
    const uint64_t start = function_start(symbols, offset);
    text_cut(&symbols->placeholder, 0);
    text_add(&symbols->placeholder, "%s", base_name(symbols->path));
    if (symbols->elf)
        text_add(&symbols->placeholder, "+0x%" PRIx64, start ? start : offset);
    outermost->function = text_string(&symbols->placeholder);
}
