/* A plain shardmap and shardprof --pegged, with the hottest shard's stalls, that use shardkit.h alone. It builds as C
 * and as C++:
 *     cc pegged.c $(pkg-config --cflags --libs shardkit) -o pegged && sudo ./pegged [NAME] */
#include <shardkit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIZED(type, name)          \
    type name;                     \
    memset(&name, 0, sizeof name); \
    name.size = sizeof name

static void print_report(const sk_report *report)
{
    SIZED(sk_ledger, ledger);
    SIZED(sk_function, function);
    SIZED(sk_finding, finding);
    SIZED(sk_stall, stall);
    SIZED(sk_request, request);
    size_t hottest = 0;
    for (size_t i = 0; sk_report_request(report, i, &request) == 0; i++)
        printf("%s: %.0f a second, %.0f%% fail, p99 %.1f ms\n", request.kind, request.per_second,
               request.failed_percent, request.p99_ms);
    if (sk_report_hottest(report, &hottest) == 0 && sk_report_ledger(report, hottest, &ledger) == 0)
        printf("hottest: shard %d, load %.0f, in %s\n", ledger.shard, ledger.load,
               sk_report_function(report, hottest, 0, &function) == 0 ? function.name : "nothing seen");
    for (size_t i = 0; sk_report_stall(report, hottest, i, &stall) == 0; i++)
        printf("stall: %.1f ms, %s, in %s\n", stall.length_ms, stall.cause,
               stall.function ? stall.function : "nothing seen");
    for (size_t i = 0; sk_report_finding(report, i, &finding) == 0; i++)
        printf("%s: %s\n", finding.id, finding.message);
    for (size_t i = 0; sk_report_remark(report, i); i++)
        fprintf(stderr, "%s\n", sk_report_remark(report, i));
}

int main(int argc, char **argv)
{
    sk_error error;
    SIZED(sk_find_options, find);
    find.name = argc > 1 ? argv[1] : NULL;
    sk_targets *targets = sk_find(&find, &error);
    if (!targets) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    const sk_target *target = sk_targets_get(targets, 0);
    SIZED(sk_shard, shard);
    for (size_t i = 0; sk_target_shard(target, i, &shard) == 0; i++)
        printf("shard: %d, cpu: %s\n", shard.shard, shard.cpus);

    SIZED(sk_profile_options, profile);
    profile.seconds = 1;
    profile.flags = SK_PROFILE_HOTTEST;
    sk_report *reports[] = { sk_read_load(target, &profile, &error), sk_profile(target, &profile, &error) };
    sk_targets_free(targets);
    for (size_t i = 0; i < 2; i++) {
        if (reports[i])
            print_report(reports[i]);
        else
            fprintf(stderr, "%s\n", error.message);
        sk_report_free(reports[i]);
    }
    return 0;
}
