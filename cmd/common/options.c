#include "common/options.h"

#include "base/number.h"
#include "common/command.h"
#include "common/sigbus.h"

#include <getopt.h>

/* getopt's codes: for an operand, and for the first option without a letter. */
#define CODE_OPERAND 1
#define CODE_FIRST_LONG 256

/* An option as it was typed. */
struct typed_option {
    char spelling[64]; /* "--NAME" if any form has it */
    const char *value; /* NULL if it needs one and has none */
};

typedef ARRAY(struct typed_option) typed_array;
typedef ARRAY(struct option) getopt_array;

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
static const char *set_value(enum option_kind kind, void *value, const char *text)
{
    double *number = value;
    int32_t count = 0;
    switch (kind) {
    case OPTION_FLAG:
        *(bool *)value = true;
        return NULL;
    case OPTION_TEXT:
        *(const char **)value = text;
        return NULL;
    case OPTION_LIST:
        return add_repeat(value, text) ? NULL : "at most 16 values";
    case OPTION_SIZE:
    case OPTION_MEMORY:
        return parse_size(text, value) ? NULL : "a size such as 500K, 100M or 2G";
    case OPTION_COUNT:
        *(uint32_t *)value = parse_id(text, &count) ? (uint32_t)count : 0;
        return count ? NULL : "a whole number above 0";
    case OPTION_NUMBER:
        return parse_real(text, number) && *number > 0 ? NULL : "a number above 0";
    case OPTION_SECONDS:
        return parse_seconds(text, number) && *number > 0 ? NULL
                                                          : "seconds above 0, or a duration such as " DURATION_EXAMPLES;
    case OPTION_SECONDS_OR_0:
        return parse_seconds(text, number) ? NULL : "seconds, or a duration such as " DURATION_EXAMPLES;
    case OPTION_MS:
        return parse_milliseconds(text, number) && *number > 0 ? NULL : "milliseconds above 0, such as 20";
    case OPTION_MS_OR_OFF:
        *number = -1;
        return equal(text, "off") || (parse_milliseconds(text, number) && *number > 0) ? NULL
                                                                                       : "milliseconds above 0, or off";
    default:
        return parse_level(text, value) ? NULL : "note, warning, critical or never";
    }
}

static const struct command_option *find_option(const struct command *form, const char *spelling)
{
    const char *name = after_prefix(spelling, "--");
    for (const struct command_option *row = form->options; name && row->kind; row++)
        if (row->kind != OPTION_HEADING && equal(row->name, name))
            return row;
    return NULL;
}

static bool add_for_getopt(getopt_array *known, struct text *letters, const struct command_option *row)
{
    const int argument = !row->argument ? no_argument : *row->argument == '[' ? optional_argument : required_argument;
    array_each (option, known)
        if (equal(option->name, row->name))
            return true;
    if (row->letter)
        text_add(letters, "%c%s", row->letter, argument == required_argument ? ":" : "");
    const struct option option = { row->name, argument, NULL,
                                   row->letter ? row->letter : CODE_FIRST_LONG + (int)known->count };
    return array_add(known, option);
}

/* getopt gives ':' for a missing value, and '?' for an unknown option or a flag with a value. */
static struct typed_option typed_option_of(const struct option *known, int code, const char *word)
{
    struct typed_option option = { .value = code == ':' ? NULL : optarg ? optarg : "" };
    while (known->name && known->val != (code == ':' || code == '?' ? optopt : code))
        known++;
    if (code != '?')
        snprintf(option.spelling, sizeof option.spelling, "--%s", known->name);
    else if (optopt && !known->name)
        snprintf(option.spelling, sizeof option.spelling, "-%c", optopt);
    else
        snprintf(option.spelling, sizeof option.spelling, "%s", word);
    return option;
}

/* Options may stand before the word that chooses the form, so getopt gets those of all forms.
 * Moves the operands to the front of argv. False when memory is exhausted. */
static bool read_words(const struct command *const *forms, int argc, char **argv, typed_array *typed,
                       int *operand_count)
{
    scoped_array getopt_array known = { 0 };
    scoped_text struct text letters = { 0 };
    bool fits = true;
    text_add(&letters, "-:");
    for (; *forms; forms++)
        for (const struct command_option *row = (*forms)->options; row->kind; row++)
            fits &= row->kind == OPTION_HEADING || add_for_getopt(&known, &letters, row);
    fits &= array_add(&known, (struct option){ 0 });
    for (int code; fits && (code = getopt_long(argc, argv, text_string(&letters), known.items, NULL)) != -1;) {
        if (code == CODE_OPERAND)
            argv[++*operand_count] = optarg;
        else
            fits = array_add(typed, typed_option_of(known.items, code, argv[optind - 1]));
    }
    while (optind < argc)
        argv[++*operand_count] = argv[optind++];
    return fits;
}

static const struct command *choose_form(const struct command *const *forms, struct invocation *invocation)
{
    const struct command *chosen = forms[0];
    while (*++forms) {
        if ((*forms)->word && invocation->operand_count && equal((*forms)->word, invocation->operands[0])) {
            invocation->operands++;
            invocation->operand_count--;
            return *forms;
        }
        chosen = invocation->command && (*forms)->runs_command ? *forms : chosen;
    }
    return chosen;
}

/* The way on is the form's own hint, or else the forms that do take what was typed. */
static int refuse(const struct command *const *forms, const struct command *form, const char *typed)
{
    const bool is_command = equal(typed, "--");
    const char *what = is_command ? "a command after '--'" : typed;
    scoped_text struct text others = { 0 };
    for (const struct hint *hint = form->hints; hint && hint->typed; hint++)
        if (pattern_matches(hint->typed, typed))
            return trouble("%s does not apply to '%s'; %s", what, form->name, hint->advice);
    for (; *forms; forms++)
        if (is_command ? (*forms)->runs_command : find_option(*forms, typed) != NULL)
            text_join(&others, ", ", "'%s'", (*forms)->name);
    return others.length ? trouble("%s does not apply to '%s'; drop it, or use %s%s", what, form->name,
                                   strchr(others.data, ',') ? "one of " : "", others.data)
                         : trouble("%s is not an option; see '%s%s%s --help'", typed, program_invocation_short_name,
                                   form->word ? " " : "", form->word ? form->word : "");
}

/* --help is answered whatever else is wrong with the line. */
static void answer_questions(const struct command *const *forms, const struct command *form, const typed_array *typed)
{
    array_each (option, typed) {
        if (equal(option->spelling, "--help"))
            exit(command_finish(print_help(forms, form, option->value)));
        if (equal(option->spelling, "--version")) {
            printf("%s (shardkit) %s\n", forms[0]->name, sk_version());
            exit(command_finish(EXIT_DONE));
        }
    }
}

/* Of the first word after "--", or 0 when there is none or no form runs a command. */
static int command_index(const struct command *const *forms, int argc, char **argv)
{
    while (!(*forms)->runs_command && forms[1])
        forms++;
    for (int i = 1; (*forms)->runs_command && i < argc; i++)
        if (equal(argv[i], "--"))
            return i + 1;
    return 0;
}

struct invocation command_parse(const struct command *const *forms, struct request *request, int argc, char **argv)
{
    const int launched = command_index(forms, argc, argv);
    struct invocation invocation = { .operands = argv + 1, .command = launched ? argv + launched : NULL };
    scoped_array typed_array typed = { 0 };
    uint64_t memory_bytes = 0;
    survive_sigbus();
    if (!read_words(forms, launched ? launched - 1 : argc, argv, &typed, &invocation.operand_count))
        exit(trouble("out of memory"));
    const struct command *form = invocation.form = choose_form(forms, &invocation);
    answer_questions(forms, form, &typed);
    if (launched && !form->runs_command)
        exit(refuse(forms, form, "--"));
    array_each (option, &typed) {
        const struct command_option *row = find_option(form, option->spelling);
        if (!row)
            exit(refuse(forms, form, option->spelling));
        if (!option->value)
            exit(trouble("--%s needs a value; give it as --%s %s", row->name, row->name, row->argument));
        void *value = row->kind == OPTION_MEMORY ? (void *)&memory_bytes : (char *)request + row->offset;
        const char *wanted = set_value(row->kind, value, option->value);
        if (wanted)
            exit(trouble("--%s takes %s, not '%s'", row->name, wanted, option->value));
    }
    if (invocation.operand_count && form->operand_advice)
        exit(trouble("'%s' is not %s of '%s'; %s", invocation.operands[0],
                     form == forms[0] && forms[1] ? "a subcommand" : "an option", form->name, form->operand_advice));
    memory_limit_begin(memory_bytes);
    return invocation;
}
