/* Interrupts itself all over a known chain of calls, then unwinds and names each copy of its stack.
 * Prints a line for each, outermost function first, and then how many had a signed address in the link register. */
#include "symbol/symbols.h"
#include "symbol/unwind.h"

#include <alloca.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define SAMPLE_COUNT 2000
#define STACK_BYTES 16384
#define FRAME_LIMIT 32
#define ADDRESS_BITS 48

static struct snapshot snapshots[SAMPLE_COUNT];
static uint8_t stacks[SAMPLE_COUNT][STACK_BYTES];
static uintptr_t stack_end;
static volatile sig_atomic_t started, taken;
static volatile int sink;

/* It keeps its return address in the link register. The word of data gets a $d symbol, and what follows it a $x. */
__attribute__((noinline)) static void leaf(void)
{
#ifdef __aarch64__
    __asm__ volatile("b 1f; .word 0; 1:");
#endif
    sink++;
}

/* With -fno-builtin, abs is reached through the PLT. */
__attribute__((noinline)) static void calls_library(void)
{
    leaf();
    sink = abs(sink) % 64;
}

__attribute__((noinline)) static void large_frame(void)
{
    static void (*volatile const indirect)(void) = calls_library;
    volatile uint8_t room[5000];
    room[sink] = 1;
    indirect();
    sink += room[0] & 1;
}

/* Its frame is found by the frame pointer, which the functions beneath it leave alone. */
__attribute__((noinline)) static void variable_frame(void)
{
    volatile uint8_t *room = alloca((size_t)sink + 1);
    room[0] = 1;
    large_frame();
    sink += room[0];
}

static void take_sample(int number, siginfo_t *information, void *context)
{
    if (!started || taken == SAMPLE_COUNT)
        return;
    uint64_t values[REGISTER_LIMIT] = { 0 };
#ifdef __aarch64__
    /* In perf's order: x0 to x30, sp, pc. */
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    memcpy(values, machine->regs, sizeof machine->regs);
    values[31] = machine->sp;
    values[32] = machine->pc;
#endif
    struct snapshot *snapshot = &snapshots[taken];
    arch_read_perf_registers(arch.perf_registers, values, &snapshot->registers);
    const uintptr_t start = snapshot->registers.values[arch.stack_pointer];
    snapshot->stack_bytes = stack_end - start < STACK_BYTES ? stack_end - start : STACK_BYTES;
    snapshot->stack = memcpy(stacks[taken], (const void *)start, snapshot->stack_bytes);
    taken++;
}

/* The kernel's list of mappings would be the emulator's, so ask the loader. */
static int add_mappings(struct dl_phdr_info *object, size_t size, void *space)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        const struct mapping_record record = { .start = object->dlpi_addr + segment->p_vaddr,
                                               .length = segment->p_memsz,
                                               .file_offset = segment->p_offset,
                                               .path =
                                                   *object->dlpi_name ? object->dlpi_name : program_invocation_name };
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && !address_space_add_mapping(space, &record))
            abort();
    }
    return 0;
}

static const char *function_at(const struct code_address *code)
{
    static const struct debug_search search;
    static struct map index_by_module;
    static ARRAY(struct symbols *) opened;
    const struct module *module = code->module;
    if (map_get(&index_by_module, (uintptr_t)module) == NO_INDEX) {
        struct symbols *symbols = symbols_open(module, &search);
        if (!symbols || !symbols_load(symbols, NULL) || !map_put(&index_by_module, (uintptr_t)module, opened.count) ||
            !array_add(&opened, symbols))
            abort();
    }
    return symbols_find(opened.items[map_get(&index_by_module, (uintptr_t)module)], code->offset, &(bool){ false });
}

static bool ends_call(const struct code_address *code)
{
    const uint8_t *bytes;
    return elf_file_code_ending_at(code->module->elf, code->offset, CALL_BYTES, &bytes) && bytes &&
           arch_ends_in_call(bytes);
}

static void print_stack(struct address_space *space, const struct snapshot *snapshot)
{
    struct code_address frames[FRAME_LIMIT];
    bool truncated;
    const size_t count = unwind(space, snapshot, frames, FRAME_LIMIT, &truncated);
    printf("%s", truncated ? "[truncated]" : "");
    for (size_t i = count; i-- > 0;)
        printf("%s%s%s", function_at(&frames[i]), i && !ends_call(&frames[i]) ? "[no call]" : "", i ? ";" : "");
    printf("\n");
}

int main(int argc, char **argv)
{
    stack_end = (uintptr_t)argv;
    sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = take_sample, .sa_flags = SA_SIGINFO }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ .it_interval.tv_usec = 500, .it_value.tv_usec = 500 }, NULL);
    for (started = true; taken < SAMPLE_COUNT;)
        variable_frame();
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);

    static struct module_set modules;
    static struct address_space space = { .modules = &modules };
    dl_iterate_phdr(add_mappings, &space);
    size_t signed_count = 0;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        print_stack(&space, &snapshots[i]);
        signed_count += snapshots[i].registers.values[arch.return_address] >> ADDRESS_BITS != 0;
    }
    printf("signed %zu\n", signed_count);
}
