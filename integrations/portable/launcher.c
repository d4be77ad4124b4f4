/* Each command of the portable archive is this static program. It starts the real one through the loader and the
 * libraries that came with it, and so needs none from the system. It sets nothing in the environment. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define LOADER_WORDS 7

int main(int argc, char **argv)
{
    char top[PATH_MAX];
    char *loader;
    char *program;
    char **words = calloc((size_t)argc + LOADER_WORDS + 1, sizeof *words);
    /* The path that we were started by needs no /proc. */
    if (!words || !argc || !realpath((const char *)getauxval(AT_EXECFN), top)) {
        fprintf(stderr, "%s: cannot find its own file: %s\n", program_invocation_short_name, strerror(errno));
        return 2;
    }
    char *name = strrchr(top, '/');
    *name++ = '\0';
    /* A process is named after the file that it starts from, so the loader has a link under each command's name. */
    if (asprintf(&loader, "%s/../lib/loader/%s", top, name) < 0 ||
        asprintf(&program, "%s/../libexec/%s", top, name) < 0)
        return 2;
    /* The loader spells out $ORIGIN itself, so the folder's name may hold a colon. */
    char *const first[LOADER_WORDS] = { loader, "--inhibit-cache", "--library-path", "$ORIGIN/../lib", "--argv0", name,
                                        program };
    memcpy(mempcpy(words, first, sizeof first), argv + 1, (size_t)(argc - 1) * sizeof *argv);
    execv(loader, words);
    fprintf(stderr, "%s: cannot start %s: %s; keep the unpacked folder whole, and link to its commands\n",
            program_invocation_short_name, loader, strerror(errno));
    return 2;
}
