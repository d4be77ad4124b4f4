#include "symbol/elf_file.h"

#include "base/array.h"
#include "base/text.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <unistd.h>

Elf *elf_file_begin(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf && elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

void elf_file_build_id(Elf *elf, char build_id[BUILD_ID_BYTES])
{
    const void *bytes;
    const ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);
    build_id[0] = '\0';
    for (ssize_t i = 0; i < length && i < BUILD_ID_BYTES / 2; i++)
        snprintf(build_id + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *own = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (own && equal(own, name))
            return section;
    }
    return NULL;
}

bool elf_file_in_plt(Elf *elf, uint64_t address)
{
    static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
    GElf_Shdr header;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (elf_file_section(elf, names[i], &header) && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

static bool next_segment(Elf *elf, int *index, uint32_t type, GElf_Phdr *segment)
{
    while (gelf_getphdr(elf, (*index)++, segment))
        if (segment->p_type == type)
            return true;
    return false;
}

bool elf_file_address_of(Elf *elf, uint64_t file_offset, uint64_t length, uint64_t *address)
{
    GElf_Phdr segment;
    /* lld lets segments share a page of the file, so only an executable one tells. */
    for (int index = 0; next_segment(elf, &index, PT_LOAD, &segment);)
        if ((segment.p_flags & PF_X) && file_offset < segment.p_offset + segment.p_filesz &&
            segment.p_offset < file_offset + length) {
            *address = file_offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    return false;
}

bool elf_file_code_ending_at(Elf *elf, uint64_t address, size_t length, const uint8_t **bytes)
{
    GElf_Phdr segment;
    size_t file_size;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_size);
    for (int index = 0; next_segment(elf, &index, PT_LOAD, &segment);) {
        const uint64_t within = address - segment.p_vaddr;
        if (!(segment.p_flags & PF_X) || within >= segment.p_memsz)
            continue;
        const bool present = file && within < segment.p_filesz && within + 1 >= length &&
                             segment.p_offset < file_size && within < file_size - segment.p_offset;
        *bytes = present ? file + segment.p_offset + within + 1 - length : NULL;
        return true;
    }
    return false;
}

bool elf_file_function_start(Elf *elf, uint64_t address, uint64_t *start)
{
    /* The one layout that linkers write: these encodings, a pointer, a count, and pairs of offsets. */
    static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4 };
    const size_t header_bytes = 12;
    const size_t entry_bytes = 8;
    GElf_Phdr segment;
    int index = 0;
    size_t file_size;
    const char *file = elf_rawfile(elf, &file_size);
    if (!file || !next_segment(elf, &index, PT_GNU_EH_FRAME, &segment) || segment.p_offset > file_size ||
        segment.p_filesz > file_size - segment.p_offset || segment.p_filesz < header_bytes ||
        memcmp(file + segment.p_offset, usual, sizeof usual) != 0)
        return false;
    const char *table = file + segment.p_offset + header_bytes;
    uint32_t count;
    memcpy(&count, table - sizeof count, sizeof count);
    if (count > (segment.p_filesz - header_bytes) / entry_bytes)
        return false;
    bool found = false;
    for (size_t low = 0, high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        int32_t relative;
        memcpy(&relative, table + middle * entry_bytes, sizeof relative);
        const uint64_t candidate = segment.p_vaddr + (uint64_t)(int64_t)relative;
        if (candidate <= address) {
            *start = candidate;
            found = true;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

bool elf_file_read_code(Elf *elf, int fd, uint64_t address, uint8_t *code, size_t length)
{
    GElf_Phdr segment;
    for (int index = 0; next_segment(elf, &index, PT_LOAD, &segment);)
        if ((segment.p_flags & PF_X) && address - segment.p_vaddr < segment.p_filesz)
            return pread(fd, code, length, (off_t)(segment.p_offset + address - segment.p_vaddr)) == (ssize_t)length;
    return false;
}
