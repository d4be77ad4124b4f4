/* Takes 300 MiB while the library profiles for it. Prints the report's JSON. Fails if its logger for libbpf is lost. */
#include <shardkit.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLER_BYTES ((size_t)300 << 20)

static char *memory;

static int take_memory(void *context, double elapsed_seconds, double total_seconds)
{
    (void)context, (void)elapsed_seconds, (void)total_seconds;
    if (!memory && (memory = malloc(CALLER_BYTES))) {
        memset(memory, 1, CALLER_BYTES);
        fputs("ready\n", stderr);
    }
    return 0;
}

int main(void)
{
    /* A build without BPF has no libbpf. NULL is the logger that prints nothing. */
    void *(*const set_logger)(void *) = dlsym(RTLD_DEFAULT, "libbpf_set_print");
    if (set_logger)
        set_logger(NULL);
    sk_error error;
    const sk_profile_options options = { .size = sizeof options, .seconds = 3, .progress = take_memory };
    sk_targets *targets = sk_find(NULL, &error);
    sk_report *report = targets ? sk_profile(sk_targets_get(targets, 0), &options, &error) : NULL;
    char *json = report ? sk_report_json(report, &error) : NULL;
    puts(json ? json : error.message);
    free(json);
    free(memory);
    sk_report_free(report);
    sk_targets_free(targets);
    return set_logger && set_logger(NULL);
}
