#include "symbol/debug_file.h"

#include "base/array.h"
#include "base/scoped.h"
#include "base/text.h"
#include "host/regular_file.h"

#include <dirent.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* Also says whether it has names: a stripped copy has the right build ID too. */
static bool inspect(int fd, char build_id[BUILD_ID_BYTES])
{
    static const char *const sections[] = { ".symtab", ".debug_info", ".debug_str", ".gnu_debugdata" };
    Elf *elf = elf_file_begin(fd);
    GElf_Shdr header;
    bool has_names = false;
    build_id[0] = '\0';
    if (elf)
        elf_file_build_id(elf, build_id);
    for (size_t i = 0; elf && i < COUNT_OF(sections); i++)
        has_names = has_names || elf_file_section(elf, sections[i], &header);
    elf_end(elf);
    return has_names;
}

PRINTF_LIKE(3) static int open_matching(int root_fd, const char *build_id, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    const int fd = open_regular(root_fd, path);
    char found[BUILD_ID_BYTES];
    if (inspect(fd, found) && equal(found, build_id))
        return fd;
    release_fd(&fd);
    return -1;
}

static int search_root(int root_fd, const char *module_path, const char *build_id, const char *link_name)
{
    const int folder = (int)(base_name(module_path) - module_path);
    int fd = open_matching(root_fd, build_id, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    if (fd < 0 && link_name && *link_name == '/')
        return open_matching(root_fd, build_id, "%s", link_name);
    if (fd < 0 && link_name && !equal(link_name, base_name(module_path)))
        fd = open_matching(root_fd, build_id, "%.*s%s", folder, module_path, link_name);
    if (fd < 0 && link_name)
        fd = open_matching(root_fd, build_id, "%.*s.debug/%s", folder, module_path, link_name);
    if (fd < 0 && link_name)
        fd = open_matching(root_fd, build_id, DEBUG_DIRECTORY "%.*s%s", folder, module_path, link_name);
    return fd;
}

static int search_given(const struct debug_search *search, const char *module_path, const char *build_id,
                        const char *link_name)
{
    int fd = search->file ? open_matching(AT_FDCWD, build_id, "%s", search->file) : -1;
    if (!search->directory)
        return fd;
    if (fd < 0)
        fd = open_matching(AT_FDCWD, build_id, "%s/.build-id/%.2s/%s.debug", search->directory, build_id, build_id + 2);
    const char *const names[] = { link_name ? base_name(link_name) : base_name(module_path), base_name(module_path),
                                  module_path };
    for (size_t i = 0; fd < 0 && i < 2 * COUNT_OF(names); i++)
        fd = open_matching(AT_FDCWD, build_id, "%s/%s%s", search->directory, names[i / 2], i % 2 ? "" : ".debug");
    DIR *directory = fd < 0 ? opendir(search->directory) : NULL;
    for (const struct dirent *entry; directory && fd < 0 && (entry = readdir(directory));)
        fd = open_matching(AT_FDCWD, build_id, "%s/%s", search->directory, entry->d_name);
    if (directory)
        closedir(directory);
    return fd;
}

/* With no path to search, libdw goes straight to debuginfod. */
static int download(const char *build_id)
{
    const Dwfl_Callbacks callbacks = { .debuginfo_path = &(char *){ "" } };
    unsigned char bytes[BUILD_ID_BYTES / 2];
    size_t length = 0;
    for (const char *pair = build_id; length < sizeof bytes && pair[0] && pair[1]; pair += 2)
        bytes[length++] = (unsigned char)strtoul((char[]){ pair[0], pair[1], '\0' }, NULL, 16);
    Dwfl *dwfl = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl ? dwfl_report_module(dwfl, "", 0, 1) : NULL;
    scoped_free char *path = NULL;
    dwfl_module_report_build_id(module, bytes, length, 0);
    /* It takes an older errno for a failure of its own search, and would stop there. */
    errno = 0;
    scoped_fd const int fd = module ? dwfl_standard_find_debuginfo(module, NULL, NULL, 0, NULL, NULL, 0, &path) : -1;
    dwfl_end(dwfl);
    return fd < 0 ? -1 : open_matching(AT_FDCWD, build_id, "/proc/self/fd/%d", fd);
}

int debug_file_open(const struct debug_search *search, const char *module_path, const char *build_id,
                    const char *link_name)
{
    if (strlen(build_id) < 4 || build_id[strspn(build_id, "0123456789abcdef")])
        return -1;
    int fd = search_given(search, module_path, build_id, link_name);
    if (fd < 0 && search->target_root_fd >= 0)
        fd = search_root(search->target_root_fd, module_path, build_id, link_name);
    /* A path that a live target gives is not followed outside its own root. */
    if (fd < 0)
        fd = search_root(AT_FDCWD, module_path, build_id, search->target_root_fd < 0 ? link_name : NULL);
    return fd < 0 && search->use_debuginfod ? download(build_id) : fd;
}

int debug_file_open_program(const struct debug_search *search, const char *module_path, const char *build_id)
{
    const char *cache = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    if (strlen(build_id) < 4 || build_id[strspn(build_id, "0123456789abcdef")])
        return -1;
    const char *const folders[][2] = { { cache, "" }, { home, "/.debug" }, { search->directory, "" } };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char path[PATH_MAX];
        char found[BUILD_ID_BYTES];
        snprintf(path, sizeof path, "%s%s/.build-id/%.2s/%s/elf", folders[i][0] ? folders[i][0] : "", folders[i][1],
                 build_id, build_id + 2);
        const int fd = folders[i][0] ? open_regular(AT_FDCWD, path) : -1;
        inspect(fd, found);
        if (equal(found, build_id))
            return fd;
        release_fd(&fd);
    }
    return search_given(search, module_path, build_id, NULL);
}

int debug_file_build_id(const char *path, char build_id[BUILD_ID_BYTES], sk_error *error)
{
    scoped_fd const int fd = open_regular(AT_FDCWD, path);
    if (fd < 0)
        return fail_errno(error, "cannot read the debug file %s", path);
    if (!inspect(fd, build_id) && *build_id)
        return fail(error, SK_BAD_INPUT,
                    "%s is stripped, and has no names to give; use the file from the debug package", path);
    return *build_id
               ? 0
               : fail(error, SK_BAD_INPUT,
                      "%s is not an ELF file with a build ID; give the one that the debug package installs", path);
}
