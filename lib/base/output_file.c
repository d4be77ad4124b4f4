#include "base/output_file.h"

#include "base/scoped.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/random.h>
#include <sys/stat.h>

#define RANDOM_LETTERS 6
#define TEMPORARY_ENDING ".part"

static int check_folders(const char *path, sk_error *error)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        scoped_free char *folder = strndup(path, (size_t)(slash - path));
        struct stat status;
        if (folder && lstat(folder, &status) == 0 && S_ISLNK(status.st_mode) && status.st_uid &&
            status.st_uid != geteuid())
            return fail(error, SK_BAD_INPUT,
                        "%s is another user's symbolic link, which is not followed; name the folder itself", folder);
    }
    return 0;
}

static int open_temporary(struct output_file *file)
{
    scoped_free char *copy = strdup(file->path);
    if (!copy || asprintf(&file->temporary, "%s.XXXXXX" TEMPORARY_ENDING, file->path) < 0) {
        file->temporary = NULL;
        return -1;
    }
    int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    file->nameless = fd >= 0;
    /* Not every file system has such files. */
    if (fd < 0 && (fd = mkostemps(file->temporary, (int)strlen(TEMPORARY_ENDING), O_CLOEXEC)) < 0)
        free(take(file->temporary));
    return fd;
}

static int open_destination(struct output_file *file, sk_error *error)
{
    struct stat status;
    int fd = -1;
    if (*file->path && check_folders(file->path, error) < 0)
        return -1;
    const bool exists = lstat(file->path, &status) == 0;
    if (equal(file->path, "-") || equal(file->path, "/dev/stdout"))
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists ? S_ISREG(status.st_mode) : errno == ENOENT)
        fd = open_temporary(file);
    else if (exists && !S_ISCHR(status.st_mode))
        return fail(error, SK_BAD_INPUT, "%s is %s; name a plain file", file->path,
                    S_ISLNK(status.st_mode) ? "a symbolic link, which is not followed" : "not a file");
    else
        fd = open(file->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? fail_errno(error, "choose another place than %s", file->path) : fd;
}

/* A link cannot replace a file, so it takes a spare name first. */
static bool give_temporary_name(struct output_file *file)
{
    char own[64];
    char *letters = file->temporary + strlen(file->temporary) - strlen(TEMPORARY_ENDING) - RANDOM_LETTERS;
    uint8_t bytes[RANDOM_LETTERS];
    snprintf(own, sizeof own, "/proc/self/fd/%d", fileno(file->stream));
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    for (size_t i = 0; i < RANDOM_LETTERS; i++)
        letters[i] = (char)('a' + bytes[i] % 26);
    file->nameless = linkat(AT_FDCWD, own, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) < 0;
    return !file->nameless;
}

int output_file_open(struct output_file *file, const char *path, sk_error *error)
{
    *file = (struct output_file){ .path = allocated(strdup(path), error) };
    const int fd = file->path ? open_destination(file, error) : -1;
    file->stream = fd < 0 ? NULL : allocated(fdopen(fd, "w"), error);
    if (file->stream)
        return 0;
    release_fd(&fd);
    output_file_close(file);
    return -1;
}

static int flush(struct output_file *file, sk_error *error)
{
    return fflush(file->stream) != 0 || ferror(file->stream) || (file->nameless && !give_temporary_name(file))
               ? fail_errno(error, "cannot write %s; make room, or choose another place", file->path)
               : 0;
}

int output_file_publish(struct output_file *file, sk_error *error)
{
    if (flush(file, error) < 0)
        return -1;
    if (!file->temporary || file->published)
        return 0;
    if (asprintf(&file->older, "%.*s.old", (int)(strlen(file->temporary) - strlen(TEMPORARY_ENDING)), file->temporary) <
        0) {
        file->older = NULL;
        return fail_memory(error);
    }
    if (rename(file->path, file->older) < 0)
        free(take(file->older));
    file->published = true;
    return rename(file->temporary, file->path) < 0
               ? fail_errno(error, "cannot write %s; choose another place", file->path)
               : 0;
}

int output_file_commit(struct output_file *file, sk_error *error)
{
    if (flush(file, error) < 0)
        return -1;
    if (file->temporary && !file->published && rename(file->temporary, file->path) < 0)
        return fail_errno(error, "cannot write %s; choose another place", file->path);
    if (file->older)
        unlink(file->older);
    free(take(file->older));
    free(take(file->temporary));
    return 0;
}

void output_file_close(struct output_file *file)
{
    release_file(&file->stream);
    if (file->older && file->temporary) {
        rename(file->path, file->temporary);
        rename(file->older, file->path);
    } else if (file->temporary && !file->published && !file->nameless) {
        unlink(file->temporary);
    }
    free(file->older);
    free(file->temporary);
    free(file->path);
    *file = (struct output_file){ 0 };
}

static bool has_recording(const char *folder, const struct stat *file)
{
    DIR *list = opendir(folder);
    struct stat status;
    bool is_found = false;
    for (const struct dirent *entry; list && !is_found && (entry = readdir(list));)
        is_found = ends_with(entry->d_name, ".shardprof") && fstatat(dirfd(list), entry->d_name, &status, 0) == 0 &&
                   is_same_file(&status, file);
    if (list)
        closedir(list);
    return is_found;
}

int output_check_input(const char *output, const char *input, sk_error *error)
{
    struct stat written;
    struct stat read;
    if (!output || !input || stat(output, &written) < 0 || !S_ISREG(written.st_mode) ||
        (equal(input, "-") ? fstat(STDIN_FILENO, &read) : stat(input, &read)) < 0)
        return 0;
    return (S_ISDIR(read.st_mode) ? has_recording(input, &written) : is_same_file(&read, &written))
               ? fail(error, SK_BAD_INPUT, "%s is also an input, and would be lost; write to another name", output)
               : 0;
}
