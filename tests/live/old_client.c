/* Built against the header of release 961d6d4, and run on today's library: prints a report's JSON. */
#include "../data/release-1/shardkit.h"

#include <stdio.h>
#include <stdlib.h>

static int count_calls(void *calls, double elapsed_seconds, double total_seconds)
{
    *(int *)calls += elapsed_seconds <= total_seconds;
    return 0;
}

int main(void)
{
    sk_error error;
    int calls = 0;
    const sk_profile_options options = {
        .size = sizeof options, .seconds = 1, .flags = SK_PROFILE_HOTTEST, .progress = count_calls, .context = &calls
    };
    sk_targets *targets = sk_find(NULL, &error);
    sk_report *report = targets ? sk_profile(sk_targets_get(targets, 0), &options, &error) : NULL;
    char *json = report ? sk_report_json(report, &error) : NULL;
    puts(json ? json : error.message);
    free(json);
    sk_report_free(report);
    sk_targets_free(targets);
    return !calls;
}
