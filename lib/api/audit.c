/* The functions of shardkit.h that check placement. */
#include "api/audit.h"

#include "api/findings.h"
#include "api/sized.h"
#include "output/json.h"

sk_audit *audit_targets(sk_targets *targets, const struct placement_options *options,
                        const struct expectation *expectation, hwloc_const_bitmap_t shards, bool has_children,
                        sk_error *error)
{
    bool any_reactor = false;
    array_each (target, &targets->found)
        any_reactor |= (*target)->runtime != NULL;
    /* Passing a process that has nothing to check would let a bad deployment through. */
    if (!any_reactor && (!has_children || expectation->cpus || expectation->map.count))
        return fail_null(error, SK_BAD_INPUT,
                         "%s (pid %d) is not a reactor, so it has no shards to check; use --show or --children, or "
                         "describe it with --runtime FILE",
                         targets->found.items[0]->name, targets->found.items[0]->pid);
    scoped(sk_audit_free_scoped) sk_audit *audit = allocated(calloc(1, sizeof *audit), error);
    if (!audit || placement_read(targets, targets->found.count, options, &audit->placement, error) < 0 ||
        judge_placement(&audit->placement, expectation, shards, &audit->findings, error) < 0)
        return NULL;
    return take(audit);
}

sk_audit *sk_check(const sk_find_options *processes, const sk_check_options *options, sk_error *error)
{
    sk_check_options given;
    scoped(expectation_free) struct expectation expectation = { 0 };
    if (copy_in(&given, sizeof given, options, error) < 0 ||
        (given.expect && expectation_parse(given.expect, false, &expectation, error) < 0))
        return NULL;
    const struct placement_options placement = { .topology = given.topology,
                                                 .seconds =
                                                     given.seconds != 0 ? given.seconds : DEFAULT_AUDIT_SECONDS };
    if (!(placement.seconds >= LEAST_AUDIT_SECONDS) || isinf(placement.seconds))
        return fail_null(error, SK_BAD_INPUT, "the kernel counts in ticks; give seconds of 0.1 or more");
    const bool has_children = given.flags & SK_CHECK_CHILDREN;
    scoped(sk_targets_free_scoped) sk_targets *targets = sk_find(processes, error);
    scoped_cpus hwloc_bitmap_t shards = NULL;
    if (!targets || (given.shards && !(shards = target_parse_shards(targets->found.items[0], given.shards, error))) ||
        (has_children && placement_add_children(targets, error) < 0))
        return NULL;
    sk_audit *audit = audit_targets(targets, &placement, &expectation, shards, has_children, error);
    if (audit)
        audit->own_targets = take(targets);
    return audit;
}

void sk_audit_free(sk_audit *audit)
{
    if (!audit)
        return;
    findings_free(&audit->findings);
    placement_free(&audit->placement);
    sk_targets_free(audit->own_targets);
    free(audit);
}

int sk_audit_finding(const sk_audit *audit, size_t index, sk_finding *finding)
{
    return copy_out_finding(&audit->findings, index, finding);
}

int sk_audit_skipped(const sk_audit *audit, size_t index, sk_skipped *skipped)
{
    return copy_out_skipped(&audit->findings, index, skipped);
}

const char *sk_audit_passed(const sk_audit *audit, size_t index)
{
    return index < audit->findings.passed.count ? audit->findings.passed.items[index] : NULL;
}

char *sk_audit_json(const sk_audit *audit, sk_error *error)
{
    json_t *document = json_document();
    json_set(document, "findings", json_findings(&audit->findings));
    json_set_outcomes(document, &audit->findings);
    return json_finish(document, error);
}
