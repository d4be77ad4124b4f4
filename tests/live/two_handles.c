/* Two threads use the library at once, each with its own handles: two_handles PID PID RECORDING
 * Each profiles its process and opens the recording, and prints the JSON of both reports. */
#include <shardkit.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CALLERS 2

struct caller {
    pthread_t thread;
    pthread_barrier_t *together;
    int32_t pid;
    const char *recording;
    char *live_json, *opened_json;
    sk_error error;
};

static char *take_json(sk_report *report, sk_error *error)
{
    char *json = report ? sk_report_json(report, error) : NULL;
    sk_report_free(report);
    return json;
}

static void *call(void *argument)
{
    struct caller *caller = argument;
    const sk_find_options find = { .size = sizeof find, .pid = caller->pid };
    const sk_profile_options profile = { .size = sizeof profile, .seconds = 1.5 };
    sk_error *error = &caller->error;
    pthread_barrier_wait(caller->together);
    sk_targets *targets = sk_find(&find, error);
    caller->live_json = take_json(targets ? sk_profile(sk_targets_get(targets, 0), &profile, error) : NULL, error);
    sk_targets_free(targets);
    if (caller->live_json)
        caller->opened_json = take_json(sk_open(caller->recording, NULL, error), error);
    return NULL;
}

int main(int argc, char **argv)
{
    struct caller callers[CALLERS];
    pthread_barrier_t together;
    if (argc != CALLERS + 2 || pthread_barrier_init(&together, NULL, CALLERS) != 0)
        return 2;
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (struct caller){ .together = &together,
                                      .pid = (int32_t)strtol(argv[1 + i], NULL, 10),
                                      .recording = argv[1 + CALLERS] };
        if (pthread_create(&callers[i].thread, NULL, call, &callers[i]) != 0)
            return 2;
    }
    int status = 0;
    for (struct caller *caller = callers; caller < callers + CALLERS; caller++) {
        pthread_join(caller->thread, NULL);
        if (caller->opened_json) {
            printf("%s\n%s\n", caller->live_json, caller->opened_json);
        } else {
            fprintf(stderr, "%s\n", caller->error.message);
            status = 2;
        }
        free(caller->live_json);
        free(caller->opened_json);
    }
    return status;
}
