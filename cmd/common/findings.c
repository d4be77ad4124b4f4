#include "common/findings.h"

#include "common/command.h"

static bool use_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(terminal && equal(terminal, "dumb"));
}

void print_findings(const struct findings *findings)
{
    static const char *const colours[] = {
        [SK_NOTE] = "\033[36m", [SK_WARNING] = "\033[1;33m", [SK_CRITICAL] = "\033[1;31m"
    };
    const bool colour = use_colour();
    array_each (finding, &findings->list) {
        printf("%s%-8s %s%s  ", colour ? colours[finding->severity] : "", severity_name(finding->severity), finding->id,
               colour ? "\033[0m" : "");
        print_line("%s", finding->message);
        print_line("         next: %s", finding->advice);
    }
}

int findings_status(const struct findings *findings, int level)
{
    return level != LEVEL_NEVER && findings_reach(findings, (sk_severity)level) ? EXIT_FINDINGS : EXIT_DONE;
}
