#include "common/command.h"

static void print_option(const struct command_option *option)
{
    const char *argument = option->argument ? option->argument : "";
    const char letter[] = { '-', option->letter, ',', '\0' };
    char spelling[64];
    snprintf(spelling, sizeof spelling, "--%s%s%s", option->name, *argument == '[' ? "" : " ", argument);
    printf("  %3s %-22s %s\n", option->letter ? letter : "", spelling, option->help);
}

/* Returns whether the topic has any group. */
static bool print_groups(const struct command *form, const char *topic)
{
    bool shown = false;
    bool any = false;
    for (const struct command_option *row = form->options; row->kind; row++) {
        if (row->kind == OPTION_HEADING)
            any |= shown = equal(topic, "all") || equal(topic, row->name ? row->name : "");
        if (shown && row->kind == OPTION_HEADING)
            printf("\n%s:\n", row->help);
        else if (shown)
            print_option(row);
    }
    return any;
}

static void print_notes(const struct command *form)
{
    bool has_duration = false;
    bool has_time = false;
    const char *title = "\nMore options:\n";
    for (const struct command_option *row = form->options; row->kind; row++) {
        has_duration |= row->kind == OPTION_SECONDS;
        has_time |= row->argument && equal(row->argument, "TIME");
        if (row->kind == OPTION_HEADING && row->name) {
            printf("%s  --help=%-19s %s\n", title, row->name, row->help);
            title = "";
        }
    }
    if (has_duration)
        puts("\nA duration may have a unit: " DURATION_EXAMPLES ".");
    if (has_time)
        puts("\nWrite a TIME as " TIME_EXAMPLES ".");
}

int print_help(const struct command *const *forms, const struct command *form, const char *topic)
{
    if (*topic && !equal(topic, "all"))
        return print_groups(form, topic) ? EXIT_DONE
                                         : trouble("'%s' is not a topic of '%s'; use --help=all", topic, form->name);
    printf("Usage: %s\n\n%s\n", form->usage, form->summary);
    for (size_t i = 1; form == forms[0] && forms[i]; i++)
        printf("%s  %-26s %s\n", i == 1 ? "\nSubcommands, each with a --help of its own:\n" : "", forms[i]->name,
               forms[i]->summary);
    print_groups(form, topic);
    if (!*topic)
        print_notes(form);
    printf("\nExamples:\n%s\nSee 'man %s' for more.\n", form->examples, forms[0]->name);
    return EXIT_DONE;
}
