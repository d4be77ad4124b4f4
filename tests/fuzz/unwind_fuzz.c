/* Arbitrary registers and stack bytes, against the unwind tables of this program and its libraries. */
#include "fuzz.h"

#include "symbol/unwind.h"

#define STACK_START UINT64_C(0x7ff000000000)

static struct module_set modules;
static struct address_space space = { .modules = &modules };

/* Random words would miss all code and the stack, so a word's lowest bits may send it into one of them. */
static uint64_t aim(uint64_t word, size_t stack_bytes)
{
    const struct mapping *mapping = &space.mappings.items[(word >> 2 & 0xff) % space.mappings.count];
    if (word % 4 == 0)
        return word;
    return word % 4 == 1 ? STACK_START + (word >> 2) % (stack_bytes + 32) - 16
                         : mapping->start + (word >> 10) % (mapping->end - mapping->start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!space.host) {
        space.host = host_open(NULL, NULL, NULL);
        space.pid = getpid();
        must(space.host && address_space_read_maps(&space, NULL) == 0);
    }
    scoped_free uint64_t *words = (uint64_t *)(void *)fuzz_copy(data, size);
    struct snapshot snapshot;
    if (size < sizeof snapshot.registers)
        return 0;
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = aim(words[i], size);
    memcpy(&snapshot.registers, words, sizeof snapshot.registers);
    snapshot.registers.values[arch.stack_pointer] = STACK_START;
    snapshot.stack = (const uint8_t *)words + sizeof snapshot.registers;
    snapshot.stack_bytes = size - sizeof snapshot.registers;
    struct code_address frames[64];
    bool truncated;
    const size_t count = unwind(&space, &snapshot, frames, COUNT_OF(frames), &truncated);
    must(count <= COUNT_OF(frames) && (count || truncated));
    if (space.sites.count > 1000000)
        address_space_forget_sites(&space);
    return 0;
}
