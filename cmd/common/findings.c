#include "common/findings.h"

#include "common/command.h"
#include "rules/causes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool use_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(terminal && equal(terminal, "dumb"));
}

void print_wrapped(size_t column, int indent, const char *text)
{
    const size_t least_width = 40;
    struct winsize size = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    while (size.ws_col >= least_width && column + strlen(text) >= size.ws_col) {
        const char *end = column < size.ws_col ? memrchr(text, ' ', size.ws_col - column) : NULL;
        if (!end)
            break;
        print_line("%.*s", (int)(end - text), text);
        column = (size_t)printf("%*s", indent, "");
        text = end + 1;
    }
    print_line("%s", text);
}

static void print_cause(const struct cause *cause)
{
    static const char *const colours[] = {
        [SK_NOTE] = "\033[36m", [SK_WARNING] = "\033[1;33m", [SK_CRITICAL] = "\033[1;31m"
    };
    const int indent = 9;
    const struct finding *finding = cause->worst;
    const bool colour = use_colour();
    scoped_text struct text message = { 0 };
    printf("%s%-8s %s%s  ", colour ? colours[finding->severity] : "", severity_name(finding->severity), finding->id,
           colour ? "\033[0m" : "");
    print_wrapped((size_t)indent + strlen(finding->id) + 2, indent, describe_cause(cause, &message));
    /* It may be a command, which must stay on one line. */
    print_line("%*snext: %s", indent, "", finding->advice);
}

void print_findings(const struct findings *findings, bool each)
{
    scoped(causes_free) cause_array causes = { 0 };
    if (each || !join_findings(findings, &causes)) {
        array_each (finding, &findings->list)
            print_cause(&(struct cause){ .worst = finding, .count = 1 });
        return;
    }
    array_each (cause, &causes)
        print_cause(cause);
    if (causes.count < findings->list.count && !findings->list.items[0].row)
        puts("--all gives each shard's finding, with its own remedy.");
}

int findings_status(const struct findings *findings, int level)
{
    return level != LEVEL_NEVER && findings_reach(findings, (sk_severity)level) ? EXIT_FINDINGS : EXIT_DONE;
}
