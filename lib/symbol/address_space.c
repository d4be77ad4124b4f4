#include "symbol/address_space.h"

#include "base/descriptors.h"

#include "base/clock.h"
#include "base/number.h"
#include "host/regular_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

/* Reading the maps holds a lock of the target's, so a stream of stray addresses must not keep us at it. */
#define REREAD_INTERVAL_NS (500 * NS_PER_MS)

#define DELETED " (deleted)"

static bool has_inode(int fd, uint64_t inode)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* The path may by now be another file, or lie in another mount namespace; the kernel's own links never mislead. */
static int open_mapped_file(const struct address_space *space, const struct mapping_record *record)
{
    if (!space->host)
        return open_regular(AT_FDCWD, record->path);
    char path[PATH_MAX];
    const char *root = space->host->root;
    snprintf(path, sizeof path, "%s/proc/%d/map_files/%" PRIx64 "-%" PRIx64, root, space->pid, record->start,
             record->start + record->length);
    int fd = open_regular(AT_FDCWD, path);
    if (fd >= 0)
        return fd;
    snprintf(path, sizeof path, "%s/proc/%d/exe", root, space->pid);
    fd = open_regular(AT_FDCWD, path);
    if (has_inode(fd, record->inode))
        return fd;
    release_fd(&fd);
    scoped_fd const int root_fd = host_open_file(space->host, "proc/%d/root", space->pid);
    if (root_fd >= 0)
        return ends_with(record->path, DELETED) ? -1 : open_regular(root_fd, record->path);
    /* The process has already exited. */
    fd = open_regular(AT_FDCWD, record->path);
    if (has_inode(fd, record->inode))
        return fd;
    release_fd(&fd);
    return -1;
}

void module_set_expect(struct module_set *modules, const char *path, const char *build_id)
{
    pool_string(&modules->expected, path);
    pool_format(&modules->expected, "%s %s", path, build_id);
}

static bool is_other_build(const struct module_set *modules, const struct module *module)
{
    bool known = false;
    array_each (entry, &modules->expected.entries) {
        const char *rest = after_prefix(entry->bytes, module->path);
        /* Older files pad a short ID with zeros. */
        if (rest && *rest == ' ' && *module->build_id && after_prefix(rest + 1, module->build_id))
            return false;
        known |= rest && !*rest;
    }
    return known;
}

/* The recorded build of a file, from wherever it is kept; or -1. */
static int open_expected(const struct module_set *modules, const char *path)
{
    array_each (entry, &modules->expected.entries) {
        const char *rest = after_prefix(entry->bytes, path);
        const int fd =
            modules->search && rest && *rest == ' ' ? debug_file_open_program(modules->search, path, rest + 1) : -1;
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static struct module *module_for(struct address_space *space, const struct mapping_record *record)
{
    const bool anonymous = !*record->path || equal(record->path, "//anon");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", anonymous ? "[anon]" : record->path);
    if (ends_with(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    struct module_set *set = space->modules;
    scoped_text struct text key = { 0 };
    text_add(&key, "%" PRIu64 " %s", record->inode, path);
    const uint32_t index =
        array_reserve(&set->modules, 1) ? pool_add(&set->keys, text_string(&key), key.length) : NO_INDEX;
    if (index != set->modules.count)
        return index < set->modules.count ? set->modules.items[index] : NULL;
    scoped_text struct text id = { 0 };
    text_add_hex(&id, record->build_id, record->build_id_bytes);
    if (id.length)
        module_set_expect(set, path, id.data);
    const int fd = equal(path, "[vdso]") ? vdso_open() : *path == '/' ? open_mapped_file(space, record) : -1;
    const int held = descriptor_hold(fd);
    set->lacks_descriptors |= held != fd;
    struct module *module = module_new(path, held);
    if (module && is_other_build(space->modules, module)) {
        module_free(module);
        module = module_new(path, descriptor_hold(open_expected(set, path)));
        if (module)
            module->replaced = module->fd < 0;
    }
    if (module)
        space->modules->modules.items[space->modules->modules.count++] = module;
    return module;
}

void address_space_forget_sites(struct address_space *space)
{
    array_free(&space->sites);
    map_free(&space->site_by_address);
}

/* Cuts [start, end) out of the mappings, and returns the index at which a mapping of it belongs.
 * There must be room for one more, in case that splits one. */
static size_t cut_out(struct address_space *space, uint64_t start, uint64_t end)
{
    struct mapping *mappings = space->mappings.items;
    const struct mapping *below = array_floor(&space->mappings, start);
    size_t first = below ? (size_t)(below - mappings) + (below->end <= start) : 0;
    size_t last = first;
    while (last < space->mappings.count && mappings[last].start < end)
        last++;
    if (first == last)
        return first;
    address_space_forget_sites(space);
    struct mapping tail = mappings[last - 1];
    tail.start = end;
    if (mappings[first].start < start)
        mappings[first++].end = start;
    if (first < last)
        array_remove(&space->mappings, first, last - first);
    if (tail.start < tail.end)
        (void)array_insert(&space->mappings, first, tail);
    return first;
}

bool address_space_add_mapping(struct address_space *space, const struct mapping_record *record)
{
    struct mapping added = { .start = record->start, .end = record->start + record->length };
    if (added.end <= added.start)
        return true;
    added.module = module_for(space, record);
    if (!added.module || !array_reserve(&space->mappings, 2))
        return false;
    const bool of_file = *added.module->path == '/';
    uint64_t address = of_file ? record->file_offset : record->start;
    if (added.module->elf)
        elf_file_address_of(added.module->elf, of_file ? record->file_offset : 0, record->length, &address);
    added.bias = record->start - address;
    const struct mapping *known = array_floor(&space->mappings, added.start);
    if (known && known->end >= added.end && known->module == added.module && known->bias == added.bias)
        return true;
    const size_t index = cut_out(space, added.start, added.end);
    return array_insert(&space->mappings, index, added);
}

static bool parse_executable_mapping(const char *line, struct mapping_record *record)
{
    uint64_t end;
    if (!scan_hex(&line, &record->start) || *line++ != '-' || !scan_hex(&line, &end) || strlen(line) < 5 ||
        line[3] != 'x')
        return false;
    record->length = end - record->start;
    skip_words(&line, 1);
    if (!scan_hex(&line, &record->file_offset))
        return false;
    skip_words(&line, 1);
    if (!scan_decimal(&line, &record->inode))
        return false;
    record->path = line + strspn(line, " ");
    return true;
}

int address_space_read_maps(struct address_space *space, sk_error *error)
{
    space->maps_read_ns = now_ns();
    scoped_free char *maps = host_read(space->host, error, "proc/%d/maps", space->pid);
    if (!maps)
        return -1;
    for (char *rest = maps; rest;) {
        struct mapping_record record = { 0 };
        if (parse_executable_mapping(strsep(&rest, "\n"), &record) && !address_space_add_mapping(space, &record))
            return fail_memory(error);
    }
    return 0;
}

static const struct mapping *mapping_at(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = array_floor(&space->mappings, address);
    return mapping && address < mapping->end ? mapping : NULL;
}

const struct site *address_space_add_site(struct address_space *space, uint64_t address)
{
    /* A library may have been loaded by a thread that we do not sample. */
    if (!mapping_at(space, address) && space->host && now_ns() - space->maps_read_ns > REREAD_INTERVAL_NS)
        address_space_read_maps(space, NULL);
    const struct mapping *mapping = mapping_at(space, address);
    if (!mapping || !array_reserve(&space->sites, 1) || !map_put(&space->site_by_address, address, space->sites.count))
        return NULL;
    const uint64_t offset = address - mapping->bias;
    space->sites.items[space->sites.count++] = (struct site){ .code = { .module = mapping->module, .offset = offset },
                                                              .rule = cfi_row_for(mapping->module, offset) };
    return array_last(&space->sites);
}

void address_space_clear(struct address_space *space)
{
    array_free(&space->mappings);
    space->maps_read_ns = 0;
    address_space_forget_sites(space);
}

void address_space_copy(struct address_space *space, const struct address_space *parent)
{
    address_space_clear(space);
    array_each (mapping, &parent->mappings)
        (void)array_add(&space->mappings, *mapping);
}

void module_set_free(struct module_set *modules)
{
    array_each (module, &modules->modules)
        module_free(*module);
    array_free(&modules->modules);
    pool_free(&modules->expected);
    pool_free(&modules->keys);
}
