#include "log/decode.h"

#include "base/lines.h"

#include "host/regular_file.h"
#include "symbol/arch.h"

#include <fcntl.h>
#include <inttypes.h>

/* The detector's frames and the signal's trampoline are no more than this. */
#define DETECTOR_DEPTH 12
/* Each takes seconds. The first serves a whole log, and later ones a stream of addresses. */
#define PASS_LIMIT 3
#define KALLSYMS_LINE_LIMIT_BYTES 65536
#define KALLSYMS_LIMIT_BYTES ((uint64_t)128 << 20)

static int keep_line(void *context, char *line, size_t length, sk_error *error)
{
    struct backtrace_decoder *decoder = context;
    if (strlen(line) != length)
        return fail(error, SK_BAD_INPUT, "this is not text; give --kallsyms a copy of that node's /proc/kallsyms");
    if (decoder->kernel.symbols.count % 4096 == 4095 && budget_room(decoder->budget) < MIB)
        return fail(error, SK_NO_MEMORY, "the names do not fit in memory; %s", budget_remedy(decoder->budget));
    return symbol_index_add_kallsyms_line(&decoder->kernel, line) ? 0 : fail_memory(error);
}

static int read_kallsyms(struct backtrace_decoder *decoder, const char *path, sk_error *error)
{
    scoped_file FILE *file = fopen(path, "re");
    struct lines lines = { .limit_bytes = KALLSYMS_LINE_LIMIT_BYTES,
                           .total_limit_bytes = KALLSYMS_LIMIT_BYTES,
                           .handle = keep_line,
                           .context = decoder };
    if (!file)
        return fail(error, SK_BAD_INPUT, "cannot read %s; give --kallsyms a copy of that node's /proc/kallsyms", path);
    if (lines_read_file(&lines, file, path, error) < 0)
        return -1;
    symbol_index_sort_kallsyms(&decoder->kernel);
    return decoder->kernel.symbols.count
               ? 0
               : fail(error, SK_BAD_INPUT, "%s has no addresses; copy /proc/kallsyms as root, in the same boot", path);
}

int backtrace_decoder_open(struct backtrace_decoder *decoder, const char *binary, const char *shown_path,
                           const char *kallsyms, const struct debug_search *search, struct budget *budget,
                           sk_error *error)
{
    *decoder = (struct backtrace_decoder){ .path = shown_path, .budget = budget };
    symbolizer_init(&decoder->symbolizer, &decoder->named,
                    &(struct symbolizer_options){ .search = *search, .with_lines = true, .budget = budget });
    const int fd = binary ? open_regular(AT_FDCWD, binary) : -1;
    if (binary && fd < 0)
        return fail_errno(error, "give -e the program's executable, which %s is not", binary);
    if ((binary && !(decoder->binary = allocated(module_new(shown_path, fd, 0), error))) ||
        (kallsyms && read_kallsyms(decoder, kallsyms, error) < 0) ||
        (search->use_debuginfod && debug_file_check_download(error) < 0))
        return -1;
    if (!binary)
        return 0;
    if (!decoder->binary->elf)
        return fail(error, SK_BAD_INPUT,
                    "%s is not an ELF file; if it is a wrapper script, give -e the executable that it starts", binary);
    char debug_id[BUILD_ID_BYTES];
    if (search->file && debug_file_build_id(search->file, debug_id, error) < 0)
        return -1;
    if (search->file && !equal(debug_id, decoder->binary->build_id))
        return fail(error, SK_BAD_INPUT, "%s has build ID %s, and %s has %s; get the debug file of that very build",
                    search->file, debug_id, shown_path, decoder->binary->build_id);
    return 0;
}

void backtrace_decoder_close(struct backtrace_decoder *decoder)
{
    symbolizer_free(&decoder->symbolizer);
    stacks_free(&decoder->named);
    module_free(decoder->binary);
    symbol_index_free(&decoder->kernel);
}

static bool is_the_binarys(const struct backtrace_decoder *decoder, uint64_t address, bool returns_here)
{
    const uint8_t *bytes;
    GElf_Ehdr header;
    if (!elf_file_code_ending_at(decoder->binary->elf, address, CALL_BYTES, &bytes))
        return false;
    /* A debug file has the layout without the code. */
    return !returns_here || !bytes || !gelf_getehdr(decoder->binary->elf, &header) ||
           header.e_machine != arch.elf_machine || arch_ends_in_call(bytes);
}

static bool is_in_program(const struct backtrace_decoder *decoder, const struct module_info *module)
{
    return decoder->binary && (!*module->path || equal(base_name(module->path), base_name(decoder->path)));
}

static uint32_t add_address(struct backtrace_decoder *decoder, uint64_t offset)
{
    return symbolizer_location(&decoder->symbolizer, &(struct code_address){ decoder->binary, offset }, true);
}

/* NULL when memory is exhausted. DWARF that is too large to keep is read once for all the addresses known so far. */
static const struct location *look_up(struct backtrace_decoder *decoder, const struct stacks *stacks, uint64_t offset)
{
    struct symbolizer *symbolizer = &decoder->symbolizer;
    struct allowance allowance = { .budget = decoder->budget };
    const uint32_t index = add_address(decoder, offset);
    if (index == NO_INDEX)
        return NULL;
    if (decoder->named.locations.items[index].frame_count)
        return &decoder->named.locations.items[index];
    if (!symbolizer_name_location(symbolizer, index) || !symbolizer_name_one(symbolizer, index, &allowance))
        return NULL;
    if (decoder->named.locations.items[index].naming == NAMING_SYMBOL && decoder->passes++ < PASS_LIMIT) {
        array_each (location, &stacks->locations)
            if (is_in_program(decoder, &stacks->modules.items[location->module]))
                add_address(decoder, location->offset);
        if (symbolizer_name_functions(symbolizer, KERNEL_NAMES_LATER, NULL) < 0 ||
            symbolizer_name_inlines(symbolizer, NULL, INLINES_ALL, &allowance, NULL) < 0)
            return NULL;
    }
    const struct location *location = &decoder->named.locations.items[index];
    if (location->naming == NAMING_NONE || allowance.lacked_memory || decoder->passes > PASS_LIMIT)
        budget_sacrifice(decoder->budget, location->naming == NAMING_NONE ? SACRIFICE_NAMES : SACRIFICE_INLINES);
    return location;
}

bool backtrace_decoder_name(struct backtrace_decoder *decoder, struct stacks *stacks, uint32_t index, bool returns_here)
{
    const struct location *location = &stacks->locations.items[index];
    const struct module_info *module = &stacks->modules.items[location->module];
    if (location->frame_count)
        return true;
    const bool in_program = is_in_program(decoder, module);
    const bool in_binary = in_program && is_the_binarys(decoder, location->offset, returns_here);
    const struct symbol *symbol = module->kernel ? symbol_index_find(&decoder->kernel, location->offset) : NULL;
    const struct location *found = in_binary ? look_up(decoder, stacks, location->offset) : NULL;
    if (in_binary && !found)
        return false;
    struct source_frame frames[INLINE_DEPTH_LIMIT];
    const size_t count = found ? found->frame_count : 1;
    for (size_t i = 0; i < count; i++)
        frames[i] = found ? decoder->named.frames.items[found->first_frame + i] : (struct source_frame){ 0 };
    if (found && !found->unnamed)
        return stacks_name(stacks, index, frames, count, false);
    const char *owner = in_program && !in_binary ? LIBRARY_MARK : module->kernel ? "" : base_name(module->path);
    /* The line table may cover code that has no name. */
    frames[count - 1].function =
        symbol ? symbol->name
               : pool_format(&stacks->strings, "%s%s0x%" PRIx64, owner, *owner ? "+" : "", location->offset);
    return stacks_name(stacks, index, frames, count, !symbol);
}

/* The C library's return from a signal is aligned, so less one its address ends in f; and it lies far from the
 * detector's functions, which come just before it. */
static uint32_t find_trampoline(const struct stacks *stacks, const struct stack *stack)
{
    for (uint32_t i = 1; i < stack->depth && i < DETECTOR_DEPTH; i++) {
        const struct location *location = &stacks->locations.items[stack->locations[i]];
        const struct location *previous = &stacks->locations.items[stack->locations[i - 1]];
        const char *path = base_name(stacks->modules.items[location->module].path);
        const bool far = location->offset < previous->offset / 2 || location->offset / 1024 > previous->offset;
        if (location->module != previous->module
                ? after_prefix(path, "libc") || after_prefix(path, "libpthread") || strstr(path, "vdso")
                : far && location->offset % 16 == 15)
            return i + 1;
    }
    return 0;
}

static bool is_detector(const struct stacks *stacks, uint32_t index)
{
    const struct location *location = &stacks->locations.items[index];
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const char *function = stacks->frames.items[location->first_frame + i].function;
        if (equal(function, "seastar::reactor::block_notifier") || ends_with(function, "cpu_stall_detector::on_signal"))
            return true;
    }
    return false;
}

int64_t backtrace_decoder_name_trace(struct backtrace_decoder *decoder, struct stacks *stacks, uint32_t stack_index)
{
    const struct stack *stack = stacks_get(stacks, stack_index);
    uint32_t hidden = find_trampoline(stacks, stack);
    /* Where the offsets do not show the trampoline, it is the frame after the signal's handler. */
    for (uint32_t i = 0, by_offsets = hidden;
         decoder->binary && !by_offsets && i < stack->depth && i < DETECTOR_DEPTH && (!hidden || i < hidden); i++) {
        if (!backtrace_decoder_name(decoder, stacks, stack->locations[i], false))
            return -1;
        hidden = is_detector(stacks, stack->locations[i]) && i + 2 <= stack->depth ? i + 2 : hidden;
    }
    /* The first frame was interrupted, and so may be anywhere. */
    for (uint32_t i = hidden; i < stack->depth; i++)
        if (!backtrace_decoder_name(decoder, stacks, stack->locations[i], i > hidden))
            return -1;
    return hidden;
}
