#include "symbol/resymbolize.h"

#include "base/scoped.h"
#include "base/text.h"
#include "host/regular_file.h"
#include "symbol/symbolizer.h"

#include <fcntl.h>

int debug_file_check(const struct debug_search *search, const struct stacks *stacks, sk_error *error)
{
    char build_id[BUILD_ID_BYTES];
    const struct module_info *likeliest = NULL;
    if (search->directory && access(search->directory, X_OK) < 0)
        return fail_errno(error, "cannot search the debug folder %s", search->directory);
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

/* Names the module's locations in stacks of their own, so that one that gets no name keeps what it has.
 * Takes over `fd`, which is -1 for the kernel. */
static int name_module(struct stacks *stacks, uint32_t module, int fd, bool pending_only,
                       const struct symbolizer_options *options, sk_error *error)
{
    const struct module_info *info = &stacks->modules.items[module];
    scoped(module_free_scoped) struct module *file = info->kernel ? NULL : module_new(info->path, fd);
    scoped(stacks_free) struct stacks named = { 0 };
    scoped(symbolizer_free) struct symbolizer symbolizer;
    scoped_array index_array originals = { 0 };
    symbolizer_init(&symbolizer, &named, options);
    if (!info->kernel && (!file || !equal(file->build_id, info->build_id)))
        return 0;
    for (uint32_t i = 0; i < stacks->locations.count; i++) {
        const struct location *location = &stacks->locations.items[i];
        if (location->module == module && (!pending_only || location->naming == NAMING_NONE) &&
            (symbolizer_location(&symbolizer, &(struct code_address){ file, location->offset }, true) == NO_INDEX ||
             !array_add(&originals, i)))
            return fail_memory(error);
    }
    if (symbolizer_name_all(&symbolizer, error) < 0)
        return -1;
    for (size_t i = 0; i < originals.count && i < named.locations.count; i++) {
        const struct location *found = &named.locations.items[i];
        const struct location *original = &stacks->locations.items[originals.items[i]];
        stacks->locations.items[originals.items[i]].spins |= found->spins;
        const bool better = original->naming == NAMING_NONE
                                ? found->naming != NAMING_NONE
                                : !found->unnamed && (found->naming == NAMING_FULL || original->unnamed);
        if (better && !stacks_name(stacks, originals.items[i], &named.frames.items[found->first_frame],
                                   found->frame_count, found->unnamed))
            return fail_memory(error);
    }
    return 0;
}

int resymbolize(struct stacks *stacks, const struct debug_search *search, struct budget *budget, sk_error *error)
{
    const struct symbolizer_options options = { .search = *search, .with_lines = true, .budget = budget };
    if (debug_file_check(search, stacks, error) < 0)
        return -1;
    for (uint32_t i = 0; i < stacks->modules.count; i++) {
        const struct module_info *module = &stacks->modules.items[i];
        const int fd = module->kernel ? -1 : debug_file_open(search, module->path, module->build_id, NULL);
        if (fd >= 0 && name_module(stacks, i, fd, false, &options, error) < 0)
            return -1;
    }
    return 0;
}

static int64_t count_pending(const struct stacks *stacks, uint32_t module)
{
    int64_t count = 0;
    array_each (location, &stacks->locations)
        count += location->naming == NAMING_NONE && location->module == module;
    return count;
}

int64_t symbolize_pending(struct stacks *stacks, const struct host *kernel, struct budget *budget, sk_error *error)
{
    const struct symbolizer_options options = {
        .host = kernel, .search.target_root_fd = -1, .with_lines = true, .budget = budget
    };
    int64_t left = 0;
    for (uint32_t i = 0; i < stacks->modules.count; i++) {
        const struct module_info *module = &stacks->modules.items[i];
        if ((module->kernel ? !kernel : !*module->build_id) || !count_pending(stacks, i))
            continue;
        const int fd = module->kernel                  ? -1
                       : equal(module->path, "[vdso]") ? vdso_open()
                                                       : open_regular(AT_FDCWD, module->path);
        if (name_module(stacks, i, fd, true, &options, error) < 0)
            return -1;
        left += *module->path == '/' ? count_pending(stacks, i) : 0;
    }
    return left;
}
