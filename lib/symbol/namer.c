#include "symbol/namer.h"

#include "base/clock.h"

#include "base/name.h"

#define KERNEL_MODULE "[kernel]"

static uint32_t module_index(struct namer *namer, const struct module *module)
{
    uint32_t index = map_get(&namer->index_by_module, (uintptr_t)module);
    if (index != NO_INDEX)
        return index;
    index = stacks_add_module(namer->stacks, module ? module->path : KERNEL_MODULE, module ? module->build_id : "",
                              !module);
    if (!map_put(&namer->index_by_module, (uintptr_t)module, index))
        return NO_INDEX;
    while (namer->modules.count <= index)
        if (!array_add(&namer->modules, (struct named_module){ 0 }))
            return NO_INDEX;
    namer->modules.items[index].module = module;
    return index;
}

uint32_t namer_add_stack(struct namer *namer, const struct code_address *frames, size_t count, bool truncated)
{
    union stack_buffer buffer;
    struct stack *stack = &buffer.stack;
    stack->depth = (uint32_t)(count < STACK_DEPTH_LIMIT ? count : STACK_DEPTH_LIMIT);
    stack->truncated = truncated || count > STACK_DEPTH_LIMIT;
    for (uint32_t i = 0; i < stack->depth; i++)
        stack->locations[i] =
            stacks_add_location(namer->stacks, module_index(namer, frames[i].module), frames[i].offset);
    return stacks_add(namer->stacks, stack);
}

static void *read_kernel(void *context)
{
    struct namer *namer = context;
    char *text = namer->host ? host_read(namer->host, NULL, "proc/kallsyms") : NULL;
    namer->kernel_exhausted = text && !symbol_index_read_kallsyms(&namer->kernel, text);
    return NULL;
}

void namer_read_kernel_early(struct namer *namer)
{
    namer->tried_kernel = namer->reading_kernel = pthread_create(&namer->kernel_reader, NULL, read_kernel, namer) == 0;
}

static void wait_for_kernel(struct namer *namer)
{
    if (namer->reading_kernel)
        pthread_join(namer->kernel_reader, NULL);
    namer->reading_kernel = false;
}

static bool name_in_kernel(struct namer *namer, uint32_t location)
{
    wait_for_kernel(namer);
    if (!namer->tried_kernel)
        read_kernel(namer);
    namer->tried_kernel = true;
    if (namer->kernel_exhausted)
        return false;
    const struct symbol *symbol = symbol_index_find(&namer->kernel, namer->stacks->locations.items[location].offset);
    scoped_text struct text name = { 0 };
    name_add_normalized(&name, symbol ? symbol->name : KERNEL_MODULE);
    return stacks_name(namer->stacks, location, &(struct source_frame){ .function = text_string(&name) }, 1, !symbol);
}

static bool name_location(struct namer *namer, uint32_t index)
{
    const struct location *location = &namer->stacks->locations.items[index];
    if (location->frame_count)
        return true;
    struct named_module *module = &namer->modules.items[location->module];
    if (!module->module)
        return name_in_kernel(namer, index);
    if (!module->symbols)
        module->symbols = symbols_open(module->module->path, module->module->fd, &namer->search);
    if (!module->symbols)
        return false;
    struct named_address named;
    symbols_find(module->symbols, location->offset, namer->with_lines, &named);
    return stacks_name(namer->stacks, index, named.frames, named.count, named.unnamed);
}

int namer_name_new(struct namer *namer, uint64_t deadline_ns, sk_error *error)
{
    for (; namer->named_count < namer->stacks->locations.count && now_ns() < deadline_ns; namer->named_count++)
        if (!name_location(namer, (uint32_t)namer->named_count))
            return fail_memory(error);
    return 0;
}

void namer_free(struct namer *namer)
{
    wait_for_kernel(namer);
    array_each (module, &namer->modules)
        symbols_close(module->symbols);
    array_free(&namer->modules);
    map_free(&namer->index_by_module);
    symbol_index_free(&namer->kernel);
}
