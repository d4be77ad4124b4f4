#include "stall/decode.h"

#include "base/lines.h"

#include "host/regular_file.h"
#include "symbol/arch.h"

#include <fcntl.h>
#include <inttypes.h>

/* The detector's frames and the signal's trampoline are no more than this. */
#define DETECTOR_DEPTH 12
#define KALLSYMS_LINE_LIMIT_BYTES 65536
#define KALLSYMS_LIMIT_BYTES ((uint64_t)128 << 20)

static int keep_line(void *text, char *line, size_t length, sk_error *error)
{
    if (strlen(line) != length)
        return fail(error, SK_BAD_INPUT, "this is not text; give --kallsyms a copy of that node's /proc/kallsyms");
    text_add(text, "%s\n", line);
    return 0;
}

static int read_kallsyms(struct trace_decoder *decoder, const char *path, sk_error *error)
{
    scoped_file FILE *file = fopen(path, "re");
    scoped_text struct text text = { 0 };
    struct lines lines = { .limit_bytes = KALLSYMS_LINE_LIMIT_BYTES,
                           .total_limit_bytes = KALLSYMS_LIMIT_BYTES,
                           .handle = keep_line,
                           .context = &text };
    if (!file)
        return fail(error, SK_BAD_INPUT, "cannot read %s; give --kallsyms a copy of that node's /proc/kallsyms", path);
    if (lines_read_file(&lines, file, path, error) < 0)
        return -1;
    if (!symbol_index_read_kallsyms(&decoder->kernel, take(text.data)))
        return fail_memory(error);
    return decoder->kernel.symbols.count
               ? 0
               : fail(error, SK_BAD_INPUT, "%s has no addresses; copy /proc/kallsyms as root, in the same boot", path);
}

int trace_decoder_open(struct trace_decoder *decoder, const char *binary, const char *shown_path, const char *kallsyms,
                       const struct debug_search *search, sk_error *error)
{
    *decoder = (struct trace_decoder){ .search = *search,
                                       .path = shown_path,
                                       .fd = binary ? open_regular(AT_FDCWD, binary) : -1 };
    if (binary && decoder->fd < 0)
        return fail_errno(error, "give -e the program's executable, which %s is not", binary);
    if ((kallsyms && read_kallsyms(decoder, kallsyms, error) < 0) ||
        (search->use_debuginfod && debug_file_check_download(error) < 0))
        return -1;
    if (!binary)
        return 0;
    decoder->elf = elf_file_begin(decoder->fd);
    if (!decoder->elf)
        return fail(error, SK_BAD_INPUT,
                    "%s is not an ELF file; if it is a wrapper script, give -e the executable that it starts", binary);
    elf_file_build_id(decoder->elf, decoder->build_id);
    char debug_id[BUILD_ID_BYTES];
    if (search->file && debug_file_build_id(search->file, debug_id, error) < 0)
        return -1;
    if (search->file && !equal(debug_id, decoder->build_id))
        return fail(error, SK_BAD_INPUT, "%s has build ID %s, and %s has %s; get the debug file of that very build",
                    search->file, debug_id, shown_path, decoder->build_id);
    decoder->symbols = allocated(symbols_open(shown_path, decoder->fd, &decoder->search), error);
    return decoder->symbols ? 0 : -1;
}

void trace_decoder_close(struct trace_decoder *decoder)
{
    symbols_close(decoder->symbols);
    elf_end(decoder->elf);
    if (decoder->path)
        release_fd(&decoder->fd);
    symbol_index_free(&decoder->kernel);
}

static bool is_the_binarys(const struct trace_decoder *decoder, uint64_t address, bool returns_here)
{
    const uint8_t *bytes;
    GElf_Ehdr header;
    if (!elf_file_code_ending_at(decoder->elf, address, CALL_BYTES, &bytes))
        return false;
    /* A debug file has the layout without the code. */
    return !returns_here || !bytes || !gelf_getehdr(decoder->elf, &header) || header.e_machine != arch.elf_machine ||
           arch_ends_in_call(bytes);
}

bool trace_decoder_name(struct trace_decoder *decoder, struct stacks *stacks, uint32_t index, bool returns_here)
{
    const struct location *location = &stacks->locations.items[index];
    const struct module_info *module = &stacks->modules.items[location->module];
    if (location->frame_count)
        return true;
    const bool in_program =
        decoder->elf && (!*module->path || equal(base_name(module->path), base_name(decoder->path)));
    const bool in_binary = in_program && is_the_binarys(decoder, location->offset, returns_here);
    const struct symbol *symbol = module->kernel ? symbol_index_find(&decoder->kernel, location->offset) : NULL;
    struct named_address named;
    named.count = 1;
    named.frames[0] = (struct source_frame){ 0 };
    if (in_binary)
        symbols_find(decoder->symbols, location->offset, true, &named);
    if (in_binary && !named.unnamed)
        return stacks_name(stacks, index, named.frames, named.count, false);
    const char *owner = in_program && !in_binary ? LIBRARY_MARK : module->kernel ? "" : base_name(module->path);
    /* The line table may cover code that has no name. */
    named.frames[named.count - 1].function =
        symbol ? symbol->name
               : pool_format(&stacks->strings, "%s%s0x%" PRIx64, owner, *owner ? "+" : "", location->offset);
    return stacks_name(stacks, index, named.frames, named.count, !symbol);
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

int64_t trace_decoder_name_trace(struct trace_decoder *decoder, struct stacks *stacks, uint32_t stack_index)
{
    const struct stack *stack = stacks_get(stacks, stack_index);
    uint32_t hidden = find_trampoline(stacks, stack);
    /* Where the offsets do not show the trampoline, it is the frame after the signal's handler. */
    for (uint32_t i = 0, by_offsets = hidden;
         decoder->elf && !by_offsets && i < stack->depth && i < DETECTOR_DEPTH && (!hidden || i < hidden); i++) {
        if (!trace_decoder_name(decoder, stacks, stack->locations[i], false))
            return -1;
        hidden = is_detector(stacks, stack->locations[i]) && i + 2 <= stack->depth ? i + 2 : hidden;
    }
    /* The first frame was interrupted, and so may be anywhere. */
    for (uint32_t i = hidden; i < stack->depth; i++)
        if (!trace_decoder_name(decoder, stacks, stack->locations[i], i > hidden))
            return -1;
    return hidden;
}
