#include "import/file_place.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <regex.h>

#define SEPARATORS "-_. "
/* A number so long is a date or a time. */
#define LEAST_TIME_DIGITS 6

#define CLOCK(separator) "[0-2][0-9]" separator "[0-5][0-9]" separator "[0-5][0-9]"

/* The second group of each is a date or a time. The last must not match a part of an address such as ip-10-12-14-15. */
static const char *const time_patterns[] = {
    "(^|[^0-9])(20[0-9]{2}[-_]?[01][0-9][-_]?[0-3][0-9]([-T_. "
    "][0-2][0-9]([-:._]?[0-5][0-9]){1,2}(Z|\\+[0-9:]+)?)?)([^0-9]|$)",
    "(^|[-_ ])([0-2]?[0-9](:[0-5][0-9]){1,2})([^0-9]|$)",
    "(^|[A-Za-z][0-9]*[-_])(" CLOCK("[-_]") ")(\\.[a-z]|$)",
};

static void blank_times(char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(time_patterns); i++) {
        regex_t pattern;
        regmatch_t groups[3];
        if (regcomp(&pattern, time_patterns[i], REG_EXTENDED) != 0)
            continue;
        if (regexec(&pattern, name, COUNT_OF(groups), groups, 0) == 0)
            memset(name + groups[2].rm_so, '-', (size_t)(groups[2].rm_eo - groups[2].rm_so));
        regfree(&pattern);
    }
}

/* A word that tells when a file was made, or what kind it is. */
static bool is_about_file(const char *word, bool follows_log)
{
    const size_t digits = strspn(word + (*word == 't'), DIGITS);
    return pattern_list_matches(
               "before, after, first, second, start, end, public, metrics, scrape, dump, cpu, profile, "
               "log, prom, txt, json, svg, folded, pprof, shardprof, gz, xz, zst",
               word) ||
           (digits && !word[digits + (*word == 't')] && (*word == 't' || follows_log || digits >= LEAST_TIME_DIGITS));
}

static const char *label_of(const char *whole_name, size_t length, struct pool *strings)
{
    scoped_text struct text name = { 0 };
    scoped_text struct text label = { 0 };
    scoped_text struct text word = { 0 };
    bool follows_log = false;
    text_add_bytes(&name, whole_name, length);
    blank_times(name.data);
    for (const char *next = text_string(&name); *(next += strspn(next, SEPARATORS)); next += word.length) {
        text_cut(&word, 0);
        for (size_t i = 0; next[i] && !strchr(SEPARATORS, next[i]); i++)
            text_add(&word, "%c", tolower((unsigned char)next[i]));
        if (word.exhausted)
            break;
        if (!is_about_file(word.data, follows_log))
            text_add(&label, "%.*s%.*s", label.length > 0, next - (label.length > 0), (int)word.length, next);
        follows_log = equal(word.data, "log");
    }
    return pool_string(strings, text_string(&label));
}

/* The path without its last part. */
static size_t parent_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return slash ? (size_t)(slash - path) : 0;
}

static bool last_part_is(const char *path, size_t length, const char *name)
{
    const size_t start = parent_length(path, length) + (memchr(path, '/', length) != NULL);
    return length - start == strlen(name) && strncasecmp(path + start, name, length - start) == 0;
}

/* A support bundle sorts its files by kind: "metrics/NODE/t0_metrics.txt", "admin/cpu_profile_NODE.json". */
struct file_place file_place_of(const char *path, struct pool *strings)
{
    size_t folder = parent_length(path, strlen(path));
    const size_t outer = parent_length(path, folder);
    const size_t last_part = outer + (memchr(path, '/', folder) != NULL);
    const char *label = label_of(base_name(path), strlen(base_name(path)), strings);
    /* A folder such as "before" names no node. */
    const bool is_of_time = !*label_of(path + last_part, folder - last_part, strings);
    if (outer && !*label && !is_of_time && last_part_is(path, outer, "metrics"))
        return (struct file_place){ pool_substring(strings, path, parent_length(path, outer)),
                                    pool_substring(strings, path + last_part, folder - last_part) };
    if (is_of_time || last_part_is(path, folder, "admin") || last_part_is(path, folder, "logs"))
        folder = outer;
    return (struct file_place){ pool_substring(strings, path, folder), label };
}

static bool begins(const char *part, const char *whole, const char *separators)
{
    const char *rest = after_prefix(whole, part);
    return rest && strchr(separators, *rest);
}

bool places_are_near(struct file_place a, struct file_place b)
{
    return begins(a.folder, b.folder, "/") || begins(b.folder, a.folder, "/");
}

bool places_agree(struct file_place a, struct file_place b)
{
    return places_are_near(a, b) && *a.label && *b.label &&
           (begins(a.label, b.label, SEPARATORS) || begins(b.label, a.label, SEPARATORS));
}

bool place_names_no_node(struct file_place place, const char *program)
{
    return !*place.label ||
           (!strpbrk(place.label, DIGITS) &&
            (begins(program, place.label, SEPARATORS) ||
             pattern_list_matches("flame*, perf*, stacks, out, output, messages, syslog, journal*, server, system",
                                  place.label)));
}
