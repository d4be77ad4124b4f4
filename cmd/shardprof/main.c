/* shardprof: where each shard's time goes, and what is wrong. */
#include "shardprof/request.h"

#include <signal.h>

static int read_classes(struct request *request)
{
    scoped_free char *copy = request->classes ? strdup(request->classes) : NULL;
    for (char *rest = copy; rest;) {
        const char *name = trim(strsep(&rest, ","));
        if (equal(name, "stalls")) {
            request->only_stalls = true;
            continue;
        }
        enum state state = 0;
        while (state < ON_CPU_STATES && !equal(name, state_name(state)))
            state++;
        if (state == ON_CPU_STATES)
            return trouble("'%s' is not a class; use work, kernel, polling, unknown or stalls", name);
        request->states |= 1U << state;
    }
    request->states = request->only_stalls && !request->states ? ALL_STATES : request->states;
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    static const struct command *const forms[] = { &profile_form,  &top_form,    &record_form,
                                                   &watch_form,    &report_form, &diff_form,
                                                   &describe_form, &launch_form, NULL };
    struct request request = { .fail_level = LEVEL_NEVER, .cooldown_seconds = -1 };
    const struct invocation invocation = command_parse(forms, &request, argc, argv);
    request.command = invocation.command;
    request.operands = invocation.operands;
    request.operand_count = invocation.operand_count;
    request.selection.profile.flags = (request.pegged ? SK_PROFILE_HOTTEST : 0U) |
                                      (request.polling ? SK_PROFILE_POLLING : 0U) |
                                      (request.forbids_bpf ? SK_PROFILE_NO_BPF : 0U);
    request.selection.profile.progress = stop_on_interrupt;
    request.extras.verbose = request.selection.verbose ? remark_line : NULL;
    request.extras.period = request.period;
    request.replay.debug = request.extras.debug = request.debug;
    request.replay.runtime = request.selection.runtime;
    request.replay.pid = (int32_t)request.selection.pid;
    request.replay.budget = request.extras.budget = command_budget();
    if (request.selection.json && (request.print.callers || request.print.callees || request.print.lines))
        return trouble("trees and lines are text only; drop --json, or export with -o FILE.pprof");
    sk_error error;
    scoped(pacer_free_scoped) struct pacer *pacer = request.extras.pacer = pacer_new(SIGURG, interrupt_flag(), &error);
    if (!pacer)
        return trouble("%s", error.message);
    /* Until the target is known, any CPU may be a shard's. */
    if (invocation.form != &report_form && invocation.form != &diff_form)
        pacer_place(pacer, pacer->allowed, TENANCY_SHARED);
    return read_classes(&request) == EXIT_DONE ? invocation.form->run(&request) : EXIT_TROUBLE;
}
