#include "symbol/debug_info.h"

#include "host/pacer.h"
#include "symbol/dwarf_image.h"
#include "symbol/inlines.h"

#include <elfutils/libdwelf.h>

/* What libdw may take in a step that we cannot foresee. */
#define MARGIN_BYTES (4 * MIB)

/* Measured on C++, for each byte of a unit that is used for the first time: without its line table, and with. */
static const uint64_t unit_memory_factor[] = { 1, 4 };
static const uint64_t unit_ns_per_byte[] = { 2, 6 };

/* zlib unpacks at least this fast. */
#define UNPACK_NS_PER_BYTE 2

struct debug_info {
    int fd;
    const char *path;
    const struct debug_search *search;
    bool wants_lines, with_lines;
    struct dwarf_image *image;
    struct dwarf_image *shared; /* the part that dwz moved to another file, or NULL */
    struct inlines inlines;     /* without a `dwarf` until it is loaded */
    bool indexed;
};

static void unload(struct debug_info *info)
{
    inlines_free(&info->inlines);
    info->inlines.dwarf = NULL;
    dwarf_image_close(take(info->image));
    dwarf_image_close(take(info->shared));
    info->indexed = false;
}

static bool reopen(struct debug_info *info, bool with_lines)
{
    unload(info);
    info->with_lines = with_lines;
    return (info->image = dwarf_image_open(info->fd, with_lines));
}

struct debug_info *debug_info_open(const struct symbols *symbols, const char *path, const struct debug_search *search,
                                   bool with_lines)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info)
        return NULL;
    *info = (struct debug_info){
        .fd = symbols_open_dwarf(symbols), .path = path, .search = search, .wants_lines = with_lines
    };
    if (info->fd >= 0 && reopen(info, with_lines))
        return info;
    debug_info_close(info);
    return NULL;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    unload(info);
    release_fd(&info->fd);
    free(info);
}

static bool can_unpack(const struct debug_info *info, bool with_units, struct allowance *allowance)
{
    const uint64_t bytes =
        dwarf_image_table_bytes(info->image) + (with_units ? dwarf_image_unit_bytes(info->image) : 0);
    /* The indexes and line tables need room too. */
    return !bytes || allowance_permits(allowance, bytes + bytes / 2 + MARGIN_BYTES, bytes * UNPACK_NS_PER_BYTE);
}

bool debug_info_is_streamed(const struct debug_info *info, const struct allowance *allowance)
{
    struct allowance trial = *allowance;
    return info->image && dwarf_image_unit_bytes(info->image) && !can_unpack(info, true, &trial);
}

/* False when that part is missing: libdw would then open whatever path the file names, in our root. */
static bool load_shared_part(struct debug_info *info, Dwarf *dwarf, struct allowance *allowance)
{
    const char *name;
    const void *id = NULL;
    const ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
    if (length <= 0)
        return true;
    scoped_text struct text build_id = { 0 };
    text_add_hex(&build_id, id, (size_t)length);
    scoped_fd const int fd =
        info->shared ? -1 : debug_file_open(info->search, info->path, text_string(&build_id), name);
    if (fd >= 0)
        info->shared = dwarf_image_open(fd, info->with_lines);
    Dwarf *shared = info->shared ? dwarf_image_unpack(info->shared, true, allowance) : NULL;
    if (shared)
        dwarf_setalt(dwarf, shared);
    return shared;
}

static bool load(struct debug_info *info, bool with_units, struct allowance *allowance)
{
    if (info->inlines.dwarf)
        return true;
    if (!can_unpack(info, with_units, allowance) &&
        !(info->with_lines && reopen(info, false) && can_unpack(info, with_units, allowance)))
        return false;
    Dwarf *dwarf = dwarf_image_unpack(info->image, with_units, allowance);
    /* libdw looks for the .dwo files of split DWARF by itself, so they are read only for a file that the user gave. */
    if (dwarf && load_shared_part(info, dwarf, allowance))
        info->inlines = (struct inlines){ .dwarf = dwarf, .with_split_units = info->search->follows_split_dwarf };
    return info->inlines.dwarf;
}

static bool permits(struct debug_info *info, uint64_t offset, bool with_lines, struct allowance *allowance)
{
    const uint64_t bytes = inlines_unread_bytes(&info->inlines, offset, with_lines);
    return dwarf_image_permits(info->image, allowance, bytes * unit_memory_factor[with_lines] + MARGIN_BYTES,
                               bytes * unit_ns_per_byte[with_lines]);
}

/* In a stream, a function that another unit describes has no name to be had, so then `whole` is false. */
static bool name_location(struct debug_info *info, struct stacks *stacks, uint32_t index, bool whole,
                          struct allowance *allowance)
{
    struct location *location = &stacks->locations.items[index];
    const bool with_lines = info->with_lines && permits(info, location->offset, true, allowance);
    pacer_yield();
    if (!with_lines && !permits(info, location->offset, false, allowance))
        return true;
    struct source_frame frames[INLINE_DEPTH_LIMIT];
    const size_t count = inlines_find(&info->inlines, location->offset, with_lines, frames);
    for (size_t i = 0; i + 1 < count; i++) {
        if (!*frames[i].function && !whole)
            return true;
        frames[i].function = *frames[i].function ? frames[i].function : "[inlined]";
    }
    const bool unnamed = location->unnamed && (!count || !*frames[count - 1].function);
    if (count && (!location->unnamed || unnamed))
        frames[count - 1].function = stacks->frames.items[location->first_frame + location->frame_count - 1].function;
    if (count && !stacks_name(stacks, index, frames, count, unnamed))
        return false;
    location->naming = with_lines == info->wants_lines ? NAMING_FULL : NAMING_INLINES;
    return true;
}

static bool name_from_stream(struct debug_info *info, struct stacks *stacks, const index_array *locations,
                             struct allowance *allowance)
{
    size_t left = locations->count;
    while (left && dwarf_image_next_unit(info->image, allowance) && inlines_add_unit(&info->inlines, true)) {
        array_each (index, locations) {
            const struct location *location = &stacks->locations.items[*index];
            if (location->naming != NAMING_SYMBOL || !inlines_covers(&info->inlines, location->offset))
                continue;
            if (!dwarf_image_load_unit(info->image, allowance))
                return true;
            if (!name_location(info, stacks, *index, false, allowance))
                return false;
            left -= location->naming != NAMING_SYMBOL;
        }
    }
    return true;
}

bool debug_info_name(struct debug_info *info, struct stacks *stacks, const index_array *locations,
                     struct allowance *allowance)
{
    if (!info->image)
        return true;
    if (debug_info_is_streamed(info, allowance)) {
        const bool whole = !load(info, false, allowance) || name_from_stream(info, stacks, locations, allowance);
        reopen(info, info->wants_lines);
        return whole;
    }
    if (!load(info, true, allowance))
        return true;
    while (!info->indexed) {
        if (!dwarf_image_permits(info->image, allowance, MARGIN_BYTES, 0))
            return true;
        info->indexed = !inlines_add_unit(&info->inlines, false);
    }
    array_each (index, locations)
        if (!name_location(info, stacks, *index, true, allowance))
            return false;
    return true;
}
