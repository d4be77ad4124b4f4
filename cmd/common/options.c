/* Parses options and prints help, from a command's table. */
#include "common/command.h"

#include "common/sigbus.h"

#include "base/number.h"

#include <getopt.h>

#define OPTION_LIMIT 64

/* Above every letter. */
enum {
    CODE_HELP = 'h',
    CODE_VERSION = 'V',
    CODE_MEMORY = 256,
    CODE_FIRST_LONG,
};

static void print_option(char letter, const char *name, const char *argument, const char *help)
{
    char spelling[64];
    const bool optional = argument && *argument == '[';
    snprintf(spelling, sizeof spelling, "%c%c%c --%s%s%s", letter ? '-' : ' ', letter ? letter : ' ',
             letter ? ',' : ' ', name, argument && !optional ? " " : "", argument ? argument : "");
    printf("  %-27s %s\n", spelling, help);
}

static void print_help(const struct command *command)
{
    printf("Usage: %s\n\n%s\n\nOptions:\n", command->usage, command->summary);
    for (const struct command_option *option = command->options; option->name; option++)
        print_option(option->letter, option->name, option->argument, option->help);
    print_option(0, "memory", "SIZE", "use no more memory (default 256M, or half of what is free)");
    print_option(CODE_HELP, "help", NULL, "show this help");
    print_option(CODE_VERSION, "version", NULL, "show the version");
    printf("\nSee 'man %s' for more.\n", program_invocation_short_name);
}

bool parse_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = { { "ms", 1e-3 }, { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "", 1 } };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!ends_with(text, units[i].suffix))
            continue;
        scoped_free char *number = strndup(text, strlen(text) - strlen(units[i].suffix));
        if (!number || !parse_real(number, seconds))
            return false;
        *seconds *= units[i].seconds;
        break;
    }
    return *seconds > 0 && *seconds < 1e9;
}

static bool parse_level(const char *text, int *level)
{
    for (*level = SK_NOTE; *level < LEVEL_NEVER; ++*level)
        if (equal(text, severity_name((sk_severity)*level)))
            return true;
    return equal(text, "never");
}

static bool add_repeat(struct repeated *list, const char *text)
{
    array_each (item, list)
        if (equal(*item, text))
            return true;
    if (list->count == REPEAT_LIMIT)
        return false;
    list->items[list->count++] = text;
    return true;
}

/* Returns what the option takes when `text` is not that, else NULL. */
static const char *set_value(const struct command_option *option, const char *text)
{
    int32_t count = 0;
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)option->value = true;
        return NULL;
    case OPTION_TEXT:
        *(const char **)option->value = text;
        return NULL;
    case OPTION_LIST:
        return add_repeat(option->value, text) ? NULL : "at most 16 values";
    case OPTION_SIZE:
        return parse_size(text, option->value) ? NULL : "a size such as 500K, 100M or 2G";
    case OPTION_COUNT:
        *(uint32_t *)option->value = parse_id(text, &count) ? (uint32_t)count : 0;
        return count ? NULL : "a whole number above 0";
    case OPTION_NUMBER:
        return parse_real(text, option->value) && *(double *)option->value > 0 ? NULL : "a number above 0";
    case OPTION_MOMENT:
        *(double *)option->value = 0;
        return equal(text, "0") || equal(text, "0s") || equal(text, "0.0") || parse_seconds(text, option->value)
                   ? NULL
                   : "a time such as 0, 1.5 or 2m";
    case OPTION_SECONDS:
        return parse_seconds(text, option->value) ? NULL : "a time such as 5, 0.5, 200ms or 2m";
    default:
        return parse_level(text, option->value) ? NULL : "note, warning, critical or never";
    }
}

static int code_of(const struct command *command, const struct command_option *option)
{
    return option->letter ? option->letter : CODE_FIRST_LONG + (int)(option - command->options);
}

static void set_or_exit(const struct command_option *option)
{
    const char *wanted = set_value(option, optarg ? optarg : "");
    if (wanted)
        exit(trouble("--%s takes %s, not '%s'", option->name, wanted, optarg));
}

static void apply(const struct command *command, int code, const char *spelling)
{
    if (code == CODE_HELP)
        print_help(command);
    if (code == CODE_VERSION)
        printf("%s (shardkit) %s\n", program_invocation_short_name, sk_version());
    if (code == CODE_HELP || code == CODE_VERSION)
        exit(command_finish(EXIT_DONE));
    for (const struct command_option *option = command->options; option->name; option++) {
        if (code_of(command, option) != code)
            continue;
        if (command->given)
            *command->given |= UINT64_C(1) << (option - command->options);
        set_or_exit(option);
        return;
    }
    const char letter[] = { '-', (char)optopt, '\0' };
    const char *shown = optopt > 0 && optopt < CODE_MEMORY && !after_prefix(spelling, "--") ? letter : spelling;
    exit(trouble(code == ':' ? "%s needs a value; see '%s --help'" : "%s is not an option; see '%s --help'", shown,
                 program_invocation_short_name));
}

int command_parse(const struct command *command, int argc, char **argv)
{
    survive_sigbus();
    struct option long_options[OPTION_LIMIT] = { { "help", no_argument, NULL, CODE_HELP },
                                                 { "version", no_argument, NULL, CODE_VERSION },
                                                 { "memory", required_argument, NULL, CODE_MEMORY } };
    size_t count = 3;
    uint64_t memory_bytes = 0;
    scoped_text struct text letters = { 0 };
    text_add(&letters, ":hV");
    for (const struct command_option *option = command->options; option->name && count < OPTION_LIMIT - 1; option++) {
        const int argument = !option->argument          ? no_argument
                             : *option->argument == '[' ? optional_argument
                                                        : required_argument;
        long_options[count++] = (struct option){ option->name, argument, NULL, code_of(command, option) };
        if (option->letter)
            text_add(&letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, text_string(&letters), long_options, NULL)) != -1;)
        if (code == CODE_MEMORY)
            set_or_exit(&(struct command_option){ .name = "memory", .kind = OPTION_SIZE, .value = &memory_bytes });
        else
            apply(command, code, argv[optind - 1]);
    restraint_begin(memory_bytes);
    return optind;
}
