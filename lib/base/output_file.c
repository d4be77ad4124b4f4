#include "base/output_file.h"

#include "base/scoped.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

static int open_destination(struct output_file *file, sk_error *error)
{
    struct stat status;
    int fd;
    if (equal(file->path, "-") || equal(file->path, "/dev/stdout")) {
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (lstat(file->path, &status) < 0 || S_ISREG(status.st_mode)) {
        if (asprintf(&file->temporary, "%s.XXXXXX.part", file->path) < 0) {
            file->temporary = NULL;
            return fail_memory(error);
        }
        fd = mkostemps(file->temporary, (int)strlen(".part"), O_CLOEXEC);
        if (fd < 0)
            free(take(file->temporary));
    } else if (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)) {
        fd = open(file->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    } else {
        return fail(error, SK_BAD_INPUT, "%s is %s; name a plain file", file->path,
                    S_ISLNK(status.st_mode) ? "a symbolic link, which is not followed" : "not a file");
    }
    return fd < 0 ? fail_errno(error, "choose another place than %s", file->path) : fd;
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
    return fflush(file->stream) != 0 || ferror(file->stream)
               ? fail_errno(error, "cannot write %s; make room, or choose another place", file->path)
               : 0;
}

int output_file_publish(struct output_file *file, sk_error *error)
{
    if (flush(file, error) < 0)
        return -1;
    if (!file->temporary || file->published)
        return 0;
    if (asprintf(&file->older, "%.*s.old", (int)(strlen(file->temporary) - strlen(".part")), file->temporary) < 0) {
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
    } else if (file->temporary && !file->published) {
        unlink(file->temporary);
    }
    free(file->older);
    free(file->temporary);
    free(file->path);
    *file = (struct output_file){ 0 };
}
