/* The code that a process has mapped, and what is known of each address at which it was seen. */
#pragma once

#include "base/intern.h"
#include "host/host.h"
#include "symbol/cfi_row.h"
#include "symbol/debug_file.h"

/* The modules of every process that we look at. They stay until the end, since stacks point to them. */
struct module_set {
    ARRAY(struct module *) modules;
    struct pool keys;                  /* by the module's index */
    bool lacks_descriptors;            /* so some module has no file */
    const struct debug_search *search; /* where else the files of a process that is long gone may be; or NULL */
    struct pool expected;              /* "PATH" and "PATH BUILD_ID" of the files whose builds are known */
};

struct mapping_record {
    uint64_t start, length, file_offset;
    uint64_t inode;
    const char *path;
    const uint8_t *build_id;
    size_t build_id_bytes; /* 0 when it does not say */
};

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* address in the process less address in the module */
    struct module *module;
};

struct site {
    struct code_address code;
    struct cfi_row rule;
};

/* Fill in the first three members, and zero the rest. */
struct address_space {
    struct module_set *modules;
    const struct host *host; /* NULL when the process is long gone, and its files are ours */
    int32_t pid;

    ARRAY(struct mapping) mappings; /* sorted, and none overlap */
    uint64_t maps_read_ns;
    ARRAY(struct site) sites;
    struct map site_by_address;
};

/* Adds the executable mappings in /proc/PID/maps. Their files are opened now, while the process is still there. */
int address_space_read_maps(struct address_space *space, sk_error *error);

/* Adds one executable mapping, in place of whatever it overlaps. False when memory is exhausted. */
bool address_space_add_mapping(struct address_space *space, const struct mapping_record *record);

const struct site *address_space_add_site(struct address_space *space, uint64_t address);

/* Good until the next call. NULL for an address outside all code. */
static inline const struct site *address_space_site(struct address_space *space, uint64_t address)
{
    const uint32_t index = map_get(&space->site_by_address, address);
    return index != NO_INDEX ? &space->sites.items[index] : address_space_add_site(space, address);
}

/* Forgets every mapping, as an exec does. The space stays usable. */
void address_space_clear(struct address_space *space);
void address_space_forget_sites(struct address_space *space);

/* Gives a new process its parent's mappings. */
void address_space_copy(struct address_space *space, const struct address_space *parent);

/* A file of that path with another build ID will not be used. */
void module_set_expect(struct module_set *modules, const char *path, const char *build_id);
void module_set_free(struct module_set *modules);
