#include "host/configured.h"

#include "base/number.h"
#include "host/yaml_setting.h"

#define FILE_LIMIT_BYTES 65536

/* The first of `flags` that is there. `kept` gets "FLAG=VALUE" and a separator. */
static const char *find_flag(const struct text *arguments, const string_array *flags, struct text *kept, char separator)
{
    array_each (flag, flags) {
        const char *value = arguments_find(arguments, *flag);
        if (!value)
            continue;
        text_add(kept, "%s=%s%c", *flag, value, separator);
        return value;
    }
    return NULL;
}

/* Each is "FLAG", or "FLAG=VALUE" when only that value counts. */
static const char *find_unpinned(const struct text *arguments, const string_array *flags, struct text *kept,
                                 char separator)
{
    array_each (flag, flags) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*flag, "="), *flag);
        const char *wanted = *flag + strlen(name);
        const char *value = arguments_find(arguments, name);
        if (!value || (*wanted && !equal(value, wanted + 1)))
            continue;
        text_add(kept, "%s%c", *flag, separator);
        return *flag;
    }
    return NULL;
}

static void interpret(const struct runtime *runtime, const struct text *arguments, struct configured *configured,
                      struct text *kept, char separator)
{
    const char *cpus = find_flag(arguments, &runtime->cpu_flags, kept, separator);
    scoped_array string_array count_flags = { 0 };
    array_each (flag, &runtime->count_flags)
        if (!matches_any(&runtime->other_flags, *flag))
            (void)array_add(&count_flags, *flag);
    const char *count = find_flag(arguments, &count_flags, kept, separator);
    configured->unpinned_by = find_unpinned(arguments, &runtime->unpinned_flags, kept, separator);
    if (cpus && !*cpus)
        error_set(&configured->fault, SK_BAD_INPUT, "its list of CPUs is empty");
    else if (cpus)
        configured->cpus = cpus_parse_list(cpus, &configured->fault);
    if (count && !parse_id(count, &configured->count))
        error_set(&configured->fault, SK_BAD_INPUT, "'%.40s' is not a number of shards", count);
}

void configured_read_flags(const sk_target *target, struct configured *configured)
{
    *configured = (struct configured){ .source = "its command line" };
    scoped_text struct text kept = { 0 };
    text_add(&kept, "%.*s%c", (int)program_name_length(text_string(&target->arguments)),
             text_string(&target->arguments), '\0');
    interpret(target->runtime, &target->arguments, configured, &kept, '\0');
    find_flag(&target->arguments, &target->runtime->main_flags, &kept, '\0');
    char path[64];
    snprintf(path, sizeof path, "proc/%d/cmdline", target->pid);
    transcript_put(target->host->transcript, ENTRY_FILE, "", path, text_string(&kept), kept.length);
    /* A worker is known by its title. The pattern stands for that, and holds nothing of the worker's own. */
    array_each (thread, &target->threads) {
        if (thread->pid == target->pid)
            continue;
        const char *title = target->runtime->worker_titles.items[0];
        snprintf(path, sizeof path, "proc/%d/cmdline", thread->pid);
        transcript_put(target->host->transcript, ENTRY_FILE, "", path, title, strlen(title));
    }
}

void shell_variable_words(char *text, const char *variable, struct text *words)
{
    text += bom_bytes(text);
    for (char *joint = text; (joint = strchr(joint, '\\')); joint++)
        if (joint[1] == '\n' || joint[1] == '\r')
            memset(joint, ' ', 1 + strspn(joint + 1, "\r\n"));
    for (char *rest = text; rest;) {
        const char *line = trim(strsep(&rest, "\r\n"));
        line += after_prefix(line, "export") && strchr(" \t", line[6]) ? 6 + strspn(line + 6, " \t") : 0;
        const char *value = after_prefix(line, variable);
        if (!value || *(value += strspn(value, " \t")) != '=')
            continue;
        /* A first, empty word stands for the program. A value that refers to the variable adds to it. */
        const char *reference = strchr(value, '$');
        if (!reference || !after_prefix(reference + 1 + (reference[1] == '{'), variable))
            text_cut(words, 0);
        text_add_bytes(words, "", 1);
        for (value++; *value && *value != '#'; value++) {
            const bool ends_word = strchr(" \t\"'", *value);
            if (!ends_word ||
                (words->length && words->data[words->length - 1] && words->data[words->length - 1] != '='))
                text_add_bytes(words, ends_word ? "" : value, 1);
        }
    }
}

/* Whether a line is no comment, and no assignment to some other variable. */
static bool has_setting(const char *text, const struct runtime *runtime)
{
    const char *variable = runtime->settings_variable;
    text += bom_bytes(text);
    for (const char *line = text; *(line += strspn(line, " \t\r\n")); line += strcspn(line, "\r\n")) {
        const size_t length = strcspn(line, "#\r\n");
        if (length && (!memchr(line, '=', length) || strncasecmp(line, variable, strlen(variable)) == 0))
            return true;
        array_each (flag, &runtime->cpu_flags)
            if (memmem(line, length, *flag, strlen(*flag)))
                return true;
    }
    return false;
}

void configured_read_file(const sk_target *target, struct configured *configured)
{
    const struct runtime *runtime = target->runtime;
    *configured = (struct configured){ .source = runtime->settings_file };
    if (!runtime->settings_file || !runtime->settings_variable)
        return;
    scoped_fd const int fd = target_open_file(target, runtime->settings_file);
    char text[FILE_LIMIT_BYTES];
    const ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    configured->is_unread = length < 0 && errno != ENOENT && errno != ENOTDIR;
    if (length < 0)
        return;
    text[length] = '\0';
    const bool has_stray_text = has_setting(text, runtime);
    if ((size_t)length == sizeof text - 1)
        error_set(&configured->fault, SK_BAD_INPUT, "it is larger than the limit of 64 KiB");
    if (strlen(text) != (size_t)length)
        error_set(&configured->fault, SK_BAD_INPUT, "it is not plain text; save it as UTF-8");
    scoped_text struct text words = { 0 };
    scoped_text struct text kept = { 0 };
    shell_variable_words(text, runtime->settings_variable, &words);
    interpret(runtime, &words, configured, &kept, ' ');
    bool has_words = false;
    bool foreign = false;
    for (size_t i = 0; i < words.length; i++) {
        has_words |= words.data[i] != '\0';
        foreign |= (unsigned char)words.data[i] > '~';
    }
    if (foreign || (has_words && !kept.length))
        error_set(&configured->fault, SK_BAD_INPUT,
                  foreign ? "%s has a character outside ASCII, such as a curly quote"
                          : "%s has no flag that places shards",
                  runtime->settings_variable);
    else if (has_stray_text && !words.length)
        error_set(&configured->fault, SK_BAD_INPUT,
                  "it has text, but no line that starts with %s=", runtime->settings_variable);
    char path[512];
    snprintf(path, sizeof path, "proc/%d/root%s", target->pid, runtime->settings_file);
    host_keep(target->host, path, "%s=\"%s\"\n", runtime->settings_variable,
              configured->fault.status != SK_OK && !kept.length ? "unreadable" : text_string(&kept));
}

/* NULL for a mode that is none of perftune's. */
static hwloc_bitmap_t cpus_of_mode(const struct host *host, const char *mode)
{
    if (equal(mode, "mq") || equal(mode, "no_irq_restrictions"))
        return hwloc_bitmap_alloc();
    hwloc_bitmap_t core = equal(mode, "sq_split")
                              ? host_read_cpus(host, "sys/devices/system/cpu/cpu0/topology/thread_siblings_list")
                              : NULL;
    return core || !(equal(mode, "sq") || equal(mode, "sq_split")) ? core : cpus_parse_list("0", NULL);
}

/* Returns whether the setting is there. */
static bool read_irq_setting(const char *setting, bool is_mode, struct pool *strings, struct placed_process *process)
{
    const sk_target *target = process->target;
    const size_t length = strcspn(setting, " \t");
    const char *key = setting + length + strspn(setting + length, " \t");
    scoped_array string_array values = { 0 };
    const enum yaml_outcome outcome = yaml_setting_read(target, setting, NULL, strings, &values);
    if (outcome == YAML_NO_FILE)
        return false;
    const char *path = process->irq_source = pool_substring(strings, setting, length);
    const char *kept = pool_format(strings, "proc/%d/root%s", target->pid, path);
    if (!values.count) {
        process->unread = outcome == YAML_READ
                              ? pool_format(strings, "%s does not say which CPUs are kept for interrupts", path)
                              : pool_format(strings, "%s cannot be read as YAML keys", path);
        host_keep(target->host, kept, outcome == YAML_READ ? "{}\n" : "unreadable\n");
        return false;
    }
    /* Of a key that is given twice, the tuner takes the last. */
    const char *value = *array_last(&values);
    process->irq_cpus = is_mode ? cpus_of_mode(target->host, value) : cpus_parse_mask(value, NULL);
    process->unread = process->irq_cpus ? NULL : pool_format(strings, "%s of %s is not understood", key, path);
    host_keep(target->host, kept, "%s: '%s'\n", key, process->irq_cpus ? value : "?");
    return true;
}

void configured_read_irq_cpus(struct placed_process *process, struct pool *strings)
{
    array_each (setting, &process->target->runtime->irq_settings)
        if (read_irq_setting(*setting, false, strings, process))
            return;
    array_each (setting, &process->target->runtime->irq_modes)
        if (read_irq_setting(*setting, true, strings, process))
            return;
}
