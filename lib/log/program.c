#include "log/program.h"

#include "host/regular_file.h"
#include "symbol/arch.h"

#include <fcntl.h>

/* Each takes seconds. The first serves a whole log, and later ones a stream of addresses. */
#define PASS_LIMIT 3

int program_open(struct program *program, const char *file, const char *shown_path, const struct debug_search *search,
                 struct budget *budget, sk_error *error)
{
    *program = (struct program){ .path = shown_path, .budget = budget };
    symbolizer_init(&program->symbolizer, &program->named,
                    &(struct symbolizer_options){ .search = *search, .with_lines = true, .budget = budget });
    const int fd = open_regular(AT_FDCWD, file);
    if (fd < 0)
        return fail_errno(error, "give -e the program's executable, which %s is not", file);
    if (!(program->binary = allocated(module_new(shown_path, fd), error)))
        return -1;
    return program->binary->elf
               ? 0
               : fail(error, SK_BAD_INPUT,
                      "%s is not an ELF file; if it is a wrapper script, give -e the executable that it starts", file);
}

void program_close(struct program *program)
{
    symbolizer_free(&program->symbolizer);
    stacks_free(&program->named);
    module_free(program->binary);
}

bool program_is_module(const struct program *program, const struct module_info *module)
{
    return !*module->path || equal(base_name(module->path), base_name(program->path));
}

bool program_shows_calls(const struct program *program, uint64_t offset)
{
    const uint8_t *bytes;
    GElf_Ehdr header;
    return elf_file_code_ending_at(program->binary->elf, offset, CALL_BYTES, &bytes) && bytes &&
           gelf_getehdr(program->binary->elf, &header) && header.e_machine == arch.elf_machine;
}

bool program_has_address(const struct program *program, uint64_t offset, bool returns_here)
{
    const uint8_t *bytes;
    return elf_file_code_ending_at(program->binary->elf, offset, CALL_BYTES, &bytes) &&
           (!returns_here || !program_shows_calls(program, offset) || arch_ends_in_call(bytes));
}

static uint32_t add_address(struct program *program, uint64_t offset)
{
    return symbolizer_location(&program->symbolizer, &(struct code_address){ program->binary, offset }, true);
}

/* DWARF that is too large to keep is read once for all the addresses known so far. */
const struct location *program_look_up(struct program *program, const struct stacks *known, uint64_t offset)
{
    struct symbolizer *symbolizer = &program->symbolizer;
    struct allowance allowance = { .budget = program->budget };
    const uint32_t index = add_address(program, offset);
    if (index == NO_INDEX)
        return NULL;
    if (program->named.locations.items[index].frame_count)
        return &program->named.locations.items[index];
    if (!symbolizer_name_location(symbolizer, index) || !symbolizer_name_one(symbolizer, index, &allowance))
        return NULL;
    if (program->named.locations.items[index].naming == NAMING_SYMBOL && program->passes++ < PASS_LIMIT) {
        array_each (location, &known->locations)
            if (program_is_module(program, &known->modules.items[location->module]))
                add_address(program, location->offset);
        if (symbolizer_name_functions(symbolizer, KERNEL_NAMES_LATER, NULL) < 0 ||
            symbolizer_name_inlines(symbolizer, NULL, INLINES_ALL, &allowance, NULL) < 0)
            return NULL;
    }
    const struct location *location = &program->named.locations.items[index];
    if (location->naming == NAMING_NONE || allowance.lacked_memory || program->passes > PASS_LIMIT)
        budget_degrade(program->budget, location->naming == NAMING_NONE ? DEGRADE_NAMES : DEGRADE_INLINES);
    return location;
}
