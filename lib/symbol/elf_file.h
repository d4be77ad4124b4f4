/* Small questions to put to an ELF file. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#define BUILD_ID_BYTES 129

/* NULL unless it is an ELF file. */
Elf *elf_file_begin(int fd);

/* In hex; "" when it has none. */
void elf_file_build_id(Elf *elf, char build_id[BUILD_ID_BYTES]);

/* The section of that name, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Whether the address is in one of the stubs through which libraries are called. */
bool elf_file_in_plt(Elf *elf, uint64_t address);

/* The address that the file gives to a file offset in a mapping of `length` bytes of its code. */
bool elf_file_address_of(Elf *elf, uint64_t file_offset, uint64_t length, uint64_t *address);

/* False unless the address is in code. `bytes` gets the `length` that end with it, or NULL if the file lacks them. */
bool elf_file_code_ending_at(Elf *elf, uint64_t address, size_t length, const uint8_t **bytes);

/* The last function start at or below `address` in the unwind table's index, which stripping leaves. */
bool elf_file_function_start(Elf *elf, uint64_t address, uint64_t *start);

/* Copies code from `fd`, which is the same file, so that no page of it is mapped in. False unless all of it is there.
 */
bool elf_file_read_code(Elf *elf, int fd, uint64_t address, uint8_t *code, size_t length);
