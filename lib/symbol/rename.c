#include "symbol/rename.h"

#include "base/scoped.h"
#include "base/text.h"
#include "symbol/symbols.h"

int debug_file_check(const struct debug_search *search, const struct stacks *stacks, sk_error *error)
{
    char build_id[BUILD_ID_BYTES];
    const struct module_info *likeliest = NULL;
    if (search->directory && access(search->directory, X_OK) < 0)
        return fail_errno(error, "cannot search the debug folder %s", search->directory);
    if (search->use_debuginfod && debug_file_check_download(error) < 0)
        return -1;
    if (!search->file)
        return 0;
    if (debug_file_build_id(search->file, build_id, error) < 0)
        return -1;
    array_each (module, &stacks->modules) {
        if (equal(module->build_id, build_id))
            return 0;
        const bool is_program = *module->path == '/' && !strstr(module->path, ".so");
        if (*module->build_id &&
            (after_prefix(base_name(search->file), base_name(module->path)) || (!likeliest && is_program)))
            likeliest = module;
    }
    return fail(error, SK_BAD_INPUT, "%s has build ID %s, and %s has %s; get the debug file of that very build",
                search->file, build_id, likeliest ? likeliest->path : "no module here",
                likeliest ? likeliest->build_id : "that");
}

static bool rename_module(struct stacks *stacks, uint32_t module, struct symbols *symbols)
{
    for (uint32_t i = 0; i < stacks->locations.count; i++) {
        struct named_address named;
        if (stacks->locations.items[i].module != module)
            continue;
        symbols_find(symbols, stacks->locations.items[i].offset, true, &named);
        if (!named.unnamed && !stacks_name(stacks, i, named.frames, named.count, false))
            return false;
    }
    return true;
}

int stacks_rename(struct stacks *stacks, const struct debug_search *search, sk_error *error)
{
    if (debug_file_check(search, stacks, error) < 0)
        return -1;
    for (uint32_t i = 0; i < stacks->modules.count; i++) {
        const struct module_info *module = &stacks->modules.items[i];
        scoped_fd const int fd = debug_file_open(search, module->path, module->build_id, NULL);
        struct symbols *symbols = fd < 0 ? NULL : symbols_open(module->path, fd, search);
        const bool whole = fd < 0 || (symbols && rename_module(stacks, i, symbols));
        symbols_close(symbols);
        if (!whole)
            return fail_memory(error);
    }
    return 0;
}
