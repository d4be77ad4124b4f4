/* One file of code, or a stretch of code that has no file. */
#pragma once

#include "base/scoped.h"
#include "symbol/elf_file.h"

#include <elfutils/libdw.h>

struct module {
    /* These never change, and any thread may read them. */
    char *path; /* as the target sees it */
    char build_id[BUILD_ID_BYTES];
    int fd;        /* -1 without a readable ELF file */
    bool replaced; /* the file at its path is another build */

    /* These belong to whoever is unwinding: libdw's handles are not for sharing. */
    Elf *elf;
    Dwarf_CFI *eh_frame;
    Dwarf *debug_frame; /* opened on first need */
    bool tried_debug_frame;
};

/* An instruction in a module, at the address that the module's file gives it. */
struct code_address {
    const struct module *module; /* NULL for the kernel */
    uint64_t offset;
};

/* Takes over `fd`, which may be -1. NULL when memory is exhausted. */
struct module *module_new(const char *path, int fd);
void module_free(struct module *module);
DEFINE_SCOPED(struct module, module_free)

/* The unwind table's row for an address, to be freed, or NULL. */
Dwarf_Frame *module_find_frame(struct module *module, uint64_t offset);

/* A file with the kernel's vdso, which is the same in every process, or -1. */
int vdso_open(void);
