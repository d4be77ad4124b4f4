#include "symbol/symbolizer.h"

#include "base/name.h"
#include "host/pacer.h"

#define KERNEL_MODULE "[kernel]"

/* A stream of DWARF is read only for the addresses that are in this share of the samples. */
#define HOT_PERCENT 0.1

void symbolizer_init(struct symbolizer *symbolizer, struct stacks *stacks, const struct symbolizer_options *options)
{
    *symbolizer = (struct symbolizer){ .stacks = stacks, .options = *options };
}

static uint32_t module_index(struct symbolizer *symbolizer, const struct module *module)
{
    uint32_t index = map_get(&symbolizer->index_by_module, (uintptr_t)module);
    if (index != NO_INDEX)
        return index;
    index = stacks_add_module(symbolizer->stacks, module ? module->path : KERNEL_MODULE, module ? module->build_id : "",
                              !module);
    if (!map_put(&symbolizer->index_by_module, (uintptr_t)module, index))
        return NO_INDEX;
    while (symbolizer->modules.count <= index)
        if (!array_add(&symbolizer->modules, (struct symbolizer_module){ 0 }))
            return NO_INDEX;
    symbolizer->modules.items[index].module = module;
    return index;
}

uint32_t symbolizer_location(struct symbolizer *symbolizer, const struct code_address *code, bool add)
{
    const uint32_t module = module_index(symbolizer, code->module);
    return add ? stacks_add_location(symbolizer->stacks, module, code->offset)
               : stacks_find_location(symbolizer->stacks, module, code->offset);
}

uint32_t symbolizer_add_stack(struct symbolizer *symbolizer, const struct code_address *frames, size_t count,
                              bool truncated)
{
    union stack_buffer buffer;
    struct stack *stack = &buffer.stack;
    stack->depth = (uint32_t)(count < STACK_DEPTH_LIMIT ? count : STACK_DEPTH_LIMIT);
    stack->truncated = truncated || count > STACK_DEPTH_LIMIT;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const size_t known = symbolizer->stacks->locations.count;
        const uint32_t index = stack->locations[i] = symbolizer_location(symbolizer, &frames[i], true);
        /* Beneath the kernel's frames is where the thread was interrupted. */
        if (index == known)
            symbolizer->stacks->locations.items[index].is_call = i && frames[i - 1].module;
    }
    return stacks_add(symbolizer->stacks, stack);
}

static void read_kernel(void *context)
{
    struct symbolizer *symbolizer = context;
    const struct host *host = symbolizer->options.host;
    scoped_fd const int fd = host ? host_open_file(host, "proc/kallsyms") : -1;
    symbolizer->kernel_fits = fd < 0 || symbol_index_read_kallsyms(&symbolizer->kernel, fd, symbolizer->options.budget);
    if (!symbolizer->kernel_fits)
        symbol_index_free(&symbolizer->kernel);
}

void symbolizer_read_kernel_early(struct symbolizer *symbolizer)
{
    symbolizer->tried_kernel = symbolizer->reading_kernel =
        pacer_start(NULL, &symbolizer->kernel_reader, read_kernel, symbolizer) == 0;
}

void symbolizer_ask_kernel(struct symbolizer *symbolizer, kernel_namer *namer, void *context)
{
    symbolizer->ask_kernel = namer && namer(context, 0) ? namer : NULL;
    symbolizer->ask_context = context;
}

bool symbolizer_has_kernel_names(const struct symbolizer *symbolizer)
{
    return symbolizer->ask_kernel || symbolizer->tried_kernel;
}

static void wait_for_kernel(struct symbolizer *symbolizer)
{
    if (symbolizer->reading_kernel)
        pthread_join(symbolizer->kernel_reader, NULL);
    symbolizer->reading_kernel = false;
}

static bool set_function(struct stacks *stacks, uint32_t index, const char *name, bool unnamed, enum naming naming)
{
    struct location *location = &stacks->locations.items[index];
    const bool has_placeholder = location->frame_count && naming == NAMING_NONE;
    if (!has_placeholder && !stacks_name(stacks, index, &(struct source_frame){ .function = name }, 1, unnamed))
        return false;
    location->naming = naming;
    return true;
}

static const char *find_in_kallsyms(struct symbolizer *symbolizer, uint64_t address)
{
    wait_for_kernel(symbolizer);
    if (!symbolizer->tried_kernel)
        read_kernel(symbolizer);
    symbolizer->tried_kernel = true;
    const struct symbol *symbol = symbol_index_find(&symbolizer->kernel, address);
    return symbol ? symbol->name : "";
}

static bool name_in_kernel(struct symbolizer *symbolizer, uint32_t index)
{
    const uint64_t address = symbolizer->stacks->locations.items[index].offset;
    const char *asked = symbolizer->ask_kernel ? symbolizer->ask_kernel(symbolizer->ask_context, address) : NULL;
    const char *function = asked ? asked : find_in_kallsyms(symbolizer, address);
    scoped_text struct text name = { 0 };
    name_add_normalized(&name, *function ? function : KERNEL_MODULE);
    return set_function(symbolizer->stacks, index, text_string(&name), !*function,
                        asked || symbolizer->kernel_fits ? NAMING_FULL : NAMING_NONE);
}

bool symbolizer_name_location(struct symbolizer *symbolizer, uint32_t index)
{
    const struct location *location = &symbolizer->stacks->locations.items[index];
    if (location->naming != NAMING_NONE)
        return true;
    struct symbolizer_module *module = &symbolizer->modules.items[location->module];
    pacer_yield();
    if (!module->module)
        return name_in_kernel(symbolizer, index);
    if (!module->symbols)
        module->symbols = symbols_open(module->module, &symbolizer->options.search);
    if (!module->symbols)
        return false;
    const bool loaded = symbols_load(module->symbols, symbolizer->options.budget);
    symbolizer->stacks->locations.items[index].spins =
        !location->is_call && symbols_spin_at(module->symbols, location->offset);
    bool unnamed;
    const char *name = symbols_find(module->symbols, location->offset, &unnamed);
    return set_function(symbolizer->stacks, index, name, unnamed, loaded ? NAMING_SYMBOL : NAMING_NONE);
}

int64_t symbolizer_name_functions(struct symbolizer *symbolizer, enum kernel_names kernel, sk_error *error)
{
    struct stacks *stacks = symbolizer->stacks;
    int64_t left = 0;
    while (symbolizer->named_count < stacks->locations.count &&
           stacks->locations.items[symbolizer->named_count].naming != NAMING_NONE)
        symbolizer->named_count++;
    /* The program's names have the first claim on the budget. */
    for (int in_kernel = 0; in_kernel <= 1; in_kernel++)
        for (uint32_t i = symbolizer->named_count; i < stacks->locations.count; i++) {
            const struct location *location = &stacks->locations.items[i];
            if (location->naming != NAMING_NONE || stacks->modules.items[location->module].kernel != in_kernel)
                continue;
            const bool wanted = !in_kernel || kernel == KERNEL_NAMES_NOW || symbolizer_has_kernel_names(symbolizer);
            if (wanted
                    ? !symbolizer_name_location(symbolizer, i)
                    : kernel == KERNEL_NAMES_NOT_NEEDED && !set_function(stacks, i, KERNEL_MODULE, false, NAMING_NONE))
                return fail_memory(error);
            left += wanted && location->naming == NAMING_NONE;
        }
    return left;
}

struct weighted {
    double weight;
    uint32_t location;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weighted *a = left;
    const struct weighted *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->location, b->location);
}

static struct debug_info *debug_info_of(struct symbolizer *symbolizer, struct symbolizer_module *module)
{
    if (!module->tried_debug_info)
        module->debug_info = debug_info_open(module->symbols, module->module->path, &symbolizer->options.search,
                                             symbolizer->options.with_lines);
    module->tried_debug_info = true;
    return module->debug_info;
}

int symbolizer_name_inlines(struct symbolizer *symbolizer, const double *weights, enum inline_scope scope,
                            struct allowance *allowance, sk_error *error)
{
    struct stacks *stacks = symbolizer->stacks;
    scoped_array ARRAY(struct weighted) order = { 0 };
    scoped(map_free) struct map done = { 0 };
    scoped_array index_array wanted = { 0 };
    for (uint32_t i = 0; i < stacks->locations.count; i++) {
        struct location *location = &stacks->locations.items[i];
        if (location->naming != NAMING_SYMBOL)
            continue;
        struct symbolizer_module *module = &symbolizer->modules.items[location->module];
        /* Unpacking the C library's DWARF is a fifth of a short run, and what is inlined there only repeats its
         * wrappers. */
        const bool in_libc = is_c_library(module->module->path);
        if ((in_libc && (!symbolizer->options.with_lines || scope == INLINES_PROGRAM)) ||
            !debug_info_of(symbolizer, module))
            location->naming = NAMING_FULL;
        else if (!array_add(&order, (struct weighted){ in_libc ? -1 : weights ? weights[i] : HOT_PERCENT, i }))
            return fail_memory(error);
    }
    array_sort(&order, heaviest_first);
    if (!array_reserve(&wanted, order.count))
        return fail_memory(error);
    array_each (hottest, &order) {
        const uint32_t module = stacks->locations.items[hottest->location].module;
        if (map_get(&done, module) != NO_INDEX)
            continue;
        if (!map_put(&done, module, 0))
            return fail_memory(error);
        struct debug_info *info = symbolizer->modules.items[module].debug_info;
        const bool streamed = debug_info_is_streamed(info, allowance);
        wanted.count = 0;
        array_each (entry, &order)
            if (stacks->locations.items[entry->location].module == module &&
                (!streamed || (scope != INLINES_CHEAP && entry->weight >= HOT_PERCENT)))
                wanted.items[wanted.count++] = entry->location;
        if (wanted.count && !debug_info_name(info, stacks, &wanted, allowance))
            return fail_memory(error);
    }
    return 0;
}

int symbolizer_name_all(struct symbolizer *symbolizer, sk_error *error)
{
    struct allowance allowance = { .budget = symbolizer->options.budget };
    const int64_t left = symbolizer_name_functions(symbolizer, KERNEL_NAMES_NOW, error);
    if (left < 0 || symbolizer_name_inlines(symbolizer, NULL, INLINES_ALL, &allowance, error) < 0)
        return -1;
    if (left)
        budget_degrade(allowance.budget, DEGRADE_NAMES);
    for (uint32_t i = 0; allowance.lacked_memory && i < symbolizer->stacks->locations.count; i++)
        if (symbolizer_lacks_inlines(symbolizer, i))
            budget_degrade(allowance.budget, DEGRADE_INLINES);
    return 0;
}

bool symbolizer_name_one(struct symbolizer *symbolizer, uint32_t index, struct allowance *allowance)
{
    struct location *location = &symbolizer->stacks->locations.items[index];
    if (location->naming != NAMING_SYMBOL)
        return true;
    struct debug_info *info = debug_info_of(symbolizer, &symbolizer->modules.items[location->module]);
    location->naming = info ? NAMING_SYMBOL : NAMING_FULL;
    return !info || debug_info_is_streamed(info, allowance) ||
           debug_info_name(info, symbolizer->stacks, &(index_array){ .items = &index, .count = 1 }, allowance);
}

bool symbolizer_lacks_inlines(const struct symbolizer *symbolizer, uint32_t index)
{
    const struct location *location = &symbolizer->stacks->locations.items[index];
    if (location->naming != NAMING_SYMBOL && location->naming != NAMING_INLINES)
        return false;
    const struct symbolizer_module *module = &symbolizer->modules.items[location->module];
    return module->debug_info && !is_c_library(module->module->path);
}

bool symbolizer_drop_inlines(struct symbolizer *symbolizer)
{
    bool any = false;
    array_each (module, &symbolizer->modules) {
        any |= module->debug_info != NULL;
        debug_info_close(take(module->debug_info));
        module->tried_debug_info = true;
    }
    return any;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    wait_for_kernel(symbolizer);
    symbolizer_drop_inlines(symbolizer);
    array_each (module, &symbolizer->modules)
        symbols_close(module->symbols);
    array_free(&symbolizer->modules);
    map_free(&symbolizer->index_by_module);
    symbol_index_free(&symbolizer->kernel);
}
