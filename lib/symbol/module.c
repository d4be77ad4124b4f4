#include "symbol/module.h"

#include "base/scoped.h"
#include "symbol/arch.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct module *module_new(const char *path, int fd)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module || !(module->path = strdup(path))) {
        release_fd(&fd);
        free(module);
        return NULL;
    }
    module->elf = elf_file_begin(fd);
    module->fd = module->elf ? fd : -1;
    if (!module->elf) {
        release_fd(&fd);
        return module;
    }
    GElf_Ehdr header;
    elf_file_build_id(module->elf, module->build_id);
    if (gelf_getehdr(module->elf, &header) && header.e_machine == arch.elf_machine)
        module->eh_frame = dwarf_getcfi_elf(module->elf);
    return module;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    dwarf_cfi_end(module->eh_frame);
    dwarf_end(module->debug_frame);
    elf_end(module->elf);
    release_fd(&module->fd);
    free(module->path);
    free(module);
}

Dwarf_Frame *module_find_frame(struct module *module, uint64_t offset)
{
    Dwarf_Frame *frame;
    if (module->eh_frame && dwarf_cfi_addrframe(module->eh_frame, offset, &frame) == 0)
        return frame;
    GElf_Shdr header;
    if (!module->tried_debug_frame && module->elf && elf_file_section(module->elf, ".debug_frame", &header))
        module->debug_frame = dwarf_begin_elf(module->elf, DWARF_C_READ, NULL);
    module->tried_debug_frame = true;
    Dwarf_CFI *table = module->debug_frame ? dwarf_getcfi(module->debug_frame) : NULL;
    return table && dwarf_cfi_addrframe(table, offset, &frame) == 0 ? frame : NULL;
}

int vdso_open(void)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    const int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    /* The section headers end the image. */
    const size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    if (write(fd, image, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}
