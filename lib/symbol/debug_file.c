#include "symbol/debug_file.h"

#include "base/scoped.h"
#include "base/text.h"
#include "host/regular_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

PRINTF_LIKE(3) static int open_matching(int root_fd, const char *build_id, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    const int fd = open_regular(root_fd, path);
    Elf *elf = elf_file_begin(fd);
    char found[BUILD_ID_BYTES] = "";
    if (elf)
        elf_file_build_id(elf, found);
    elf_end(elf);
    if (equal(found, build_id))
        return fd;
    release_fd(&fd);
    return -1;
}

static int search_root(int root_fd, const char *module_path, const char *build_id, const char *link_name)
{
    const int folder = (int)(base_name(module_path) - module_path);
    int fd = open_matching(root_fd, build_id, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    if (fd < 0 && link_name && !equal(link_name, base_name(module_path)))
        fd = open_matching(root_fd, build_id, "%.*s%s", folder, module_path, link_name);
    if (fd < 0 && link_name)
        fd = open_matching(root_fd, build_id, "%.*s.debug/%s", folder, module_path, link_name);
    if (fd < 0 && link_name)
        fd = open_matching(root_fd, build_id, DEBUG_DIRECTORY "%.*s%s", folder, module_path, link_name);
    return fd;
}

int debug_file_open(const struct debug_search *search, const char *module_path, const char *build_id,
                    const char *link_name)
{
    if (strlen(build_id) < 4)
        return -1;
    const int fd =
        search->target_root_fd < 0 ? -1 : search_root(search->target_root_fd, module_path, build_id, link_name);
    return fd >= 0 ? fd : search_root(AT_FDCWD, module_path, build_id, link_name);
}
