#include "driver/vigil.h"

#include "diagnose/profile.h"
#include "format/textfile.h"

static void scrape(struct vigil *vigil, const struct patience *patience)
{
    struct observation *observation = vigil->observation;
    /* After a scrape that failed, the load is reckoned from the last one that did not. */
    if (observation->after.outcome == SCRAPE_READ) {
        const struct readings oldest = observation->before;
        observation->before = observation->after;
        observation->after = oldest;
    }
    vigil->metrics_trouble.status = SK_OK;
    /* A program opens its port some time after it starts. */
    if (!vigil->endpoint)
        endpoint_find(vigil->target, &vigil->access, &vigil->endpoint, &vigil->metrics_trouble);
    if (vigil->endpoint)
        endpoint_want_load_only(vigil->endpoint, vigil->load_only && !vigil->textfile);
    if (vigil->endpoint && endpoint_read(vigil->endpoint, patience, &observation->strings, &observation->after,
                                         &vigil->metrics_trouble) == 0)
        observation->endpoint = pool_string(&observation->strings, endpoint_name(vigil->endpoint));
}

int vigil_start(struct vigil *vigil, const struct patience *patience, sk_error *error)
{
    scoped(plan_free) struct plan plan = { 0 };
    vigil_free(vigil);
    vigil->observation = observation_new(error);
    if (!vigil->observation ||
        (vigil->textfile &&
         (target_check_reactor(vigil->target, error) < 0 || textfile_check(vigil->textfile, error) < 0)) ||
        plan_make(&plan, vigil->target, &(sk_profile_options){ .shards = vigil->shards, .threshold = vigil->threshold },
                  NULL, error) < 0)
        return -1;
    plan.take_samples = false;
    vigil->threshold = plan.options.threshold;
    vigil->accounting =
        (struct accounting){ .target = vigil->target, .observation = vigil->observation, .without_interrupts = true };
    if (vigil->target->runtime && roster_add_threads(vigil->target, &plan, vigil->observation, error) < 0)
        return -1;
    scrape(vigil, patience);
    if (!vigil->endpoint && vigil->metrics_trouble.status == SK_BAD_INPUT)
        return fail(error, SK_BAD_INPUT, "%s", vigil->metrics_trouble.message);
    if (vigil->target->runtime)
        accounting_open_window(&vigil->accounting);
    return 0;
}

int vigil_advance(struct vigil *vigil, const struct patience *patience, sk_error *error)
{
    scrape(vigil, patience);
    if (!vigil->target->runtime || accounting_roll_window(&vigil->accounting))
        return 0;
    return fail(error, SK_NOT_FOUND, "the process has exited");
}

int vigil_export(const struct vigil *vigil, sk_error *error)
{
    if (!vigil->textfile)
        return 0;
    scoped(ledger_free_scoped) struct ledger *ledger = ledger_build(vigil->observation, vigil->target->runtime, error);
    scoped(findings_free) struct findings findings = { 0 };
    if (!ledger || diagnose_profile(ledger, vigil->threshold, &findings, error) < 0)
        return -1;
    ledger_split_unsampled(ledger);
    return textfile_write(vigil->textfile, ledger, &findings, error);
}

void vigil_free(struct vigil *vigil)
{
    endpoint_free(take(vigil->endpoint));
    accounting_free(&vigil->accounting);
    observation_free(take(vigil->observation));
}
