#include "log/prefix.h"

#include "base/array.h"
#include "base/clock_time.h"
#include "base/number.h"
#include "base/text.h"

#include <ctype.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define NAME_LETTERS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-/@"
/* A table that was exported has the last three. */
#define SEPARATORS " \t\",;"
#define LAYER_LIMIT 16
/* Between syslog's stamp and its tag. */
#define HEADER_WORDS 4
/* How far into a line a syslog header is looked for, behind text that we do not know. */
#define SEARCH_BYTES 400

static char *next_word(char *text)
{
    return text + strspn(text, SEPARATORS);
}

/* `words` has a space on both sides of each. */
static bool is_among(const char *word, size_t length, const char *words)
{
    for (const char *next = words; length && (next = strchr(next, ' ')) && *++next;)
        if (strncasecmp(next, word, length) == 0 && next[length] == ' ')
            return true;
    return false;
}

static bool is_level(const char *word, size_t length)
{
    const char *dot = memrchr(word, '.', length);
    const size_t skipped = dot ? (size_t)(dot + 1 - word) : *word == '!';
    return is_among(word + skipped, length - skipped,
                    " trace debug info notice warn warning err error crit critical alert emerg fatal stdout stderr | ");
}

/* These end in a colon as a tag does, and are the message's own. */
static bool is_tag(const char *word, size_t length)
{
    return length && isalpha((unsigned char)*word) && word[length] == ':' &&
           (!word[length + 1] || isblank(word[length + 1])) &&
           !is_among(word, length, " callstack allocation backtrace fault ignored at rate-limit ") &&
           !is_level(word, length);
}

/* "node1 scylla[812]:", with or without the host, the process id, and a level between. */
static char *strip_syslog_header(char *text, struct log_metadata *metadata)
{
    const char *host = "";
    size_t host_length = 0;
    for (unsigned words = 0; words <= HEADER_WORDS && *(text = next_word(text)); words++) {
        const size_t name = strspn(text, NAME_LETTERS);
        const size_t pid = text[name] == '[' ? strspn(text + name + 1, DIGITS) : 0;
        const size_t length = strcspn(text, " \t");
        if (name && pid ? text[name + 1 + pid] == ']'
                        : is_tag(text, name) && (host_length || islower((unsigned char)*text))) {
            const size_t tag = pid ? name + pid + 2 : name;
            log_metadata_add_name(metadata, host, host_length, HOST_SYSLOG);
            log_metadata_add_name(metadata, text, tag, HOST_NONE);
            return text + tag + (text[tag] == ':');
        }
        if (!is_level(text, length) && (host_length || strspn(text, NAME_LETTERS ":") != length))
            return NULL;
        if (!is_level(text, length)) {
            host = text;
            host_length = length;
        }
        text += length;
    }
    return NULL;
}

/* What follows the stamp in RFC 5424: host, program, process id, message id and structured data. */
static char *strip_structured_header(char *text, struct log_metadata *metadata)
{
    for (unsigned field = 0; field < 4; field++) {
        text += strspn(text, " ");
        const size_t length = strcspn(text, " ");
        if (field < 3 && !after_prefix(text, "- "))
            log_metadata_add_name(metadata, text, length, field ? HOST_NONE : HOST_SYSLOG);
        text += length;
    }
    text += strspn(text, " ");
    if (*text == '-')
        return text + 1;
    while (*text == '[') {
        while (*text && *text != ']')
            text += 1 + (*text == '\\' && text[1]);
        text += *text == ']';
    }
    return text;
}

static char *strip_cri_header(char *text, struct log_metadata *metadata)
{
    if ((!after_prefix(text, " stdout ") && !after_prefix(text, " stderr ")) || (text[8] != 'F' && text[8] != 'P') ||
        (text[9] && text[9] != ' '))
        return NULL;
    metadata->is_framed = true;
    metadata->is_partial = text[8] == 'P';
    metadata->is_stdout = text[4] == 'o';
    return text + 9 + (text[9] == ' ');
}

/* "[pod/NAME/CONTAINER]", "[192.0.2.1]", a stamp or a level. Seastar's "[shard 3]" is the message's. */
static char *strip_brackets(const struct prefix_reader *reader, char *text, struct log_metadata *metadata)
{
    char *end = *text == '[' ? strchr(text, ']') : NULL;
    const char *inside = text + 1;
    struct stamp stamp;
    if (!end || after_prefix(inside, "shard ") || memchr(text, '{', (size_t)(end - text)))
        return NULL;
    const size_t length = (size_t)(end - inside);
    const char *pod = after_prefix(inside, "pod/");
    if (stamp_read(inside, reader->latest_ms, &stamp) || stamp_read_uptime(inside, &stamp)) {
        metadata->stamp = metadata->stamp.kind ? metadata->stamp : stamp;
    } else if (pod) {
        log_metadata_add_name(metadata, pod, strcspn(pod, "/]"), HOST_POD);
        log_metadata_add_name(metadata, inside, length, HOST_NONE);
    } else if ((strspn(inside, NAME_LETTERS ":") == length || strspn(inside, LOWER DIGITS ".- ") == length) &&
               !is_level(inside, length)) {
        log_metadata_add_name(metadata, inside, length, strspn(inside, DIGITS) == length ? HOST_NONE : HOST_GUESSED);
    }
    return end + 1;
}

/* "KEY=VALUE" or KEY="VALUE", of logfmt or among Loki's labels. Only the message's value is left. */
static char *strip_pair(const struct prefix_reader *reader, char *text, struct log_metadata *metadata)
{
    text += *text == '{' && text[1] != '"';
    const size_t key = strspn(text, LOWER DIGITS "._");
    if (!key || text[key] != '=')
        return *text == '}' ? text + 1 : NULL;
    const bool is_quoted = text[key + 1] == '"';
    char *value = text + key + 1 + is_quoted;
    const size_t length = strcspn(value, is_quoted ? "\"" : " ");
    if (is_among(text, key, " msg message log line ")) {
        value[is_quoted ? length : strlen(value)] = '\0';
        return value;
    }
    if (is_among(text, key, " ts time timestamp "))
        stamp_read(value, reader->latest_ms, &metadata->stamp);
    else if (is_among(text, key, " pod pod_name "))
        log_metadata_add_name(metadata, value, length, HOST_POD);
    else if (is_among(text, key, " host hostname instance node node_name "))
        log_metadata_add_name(metadata, value, length, HOST_GUESSED);
    else if (is_among(text, key, " container container_name namespace job filename unit pid "))
        log_metadata_add_name(metadata, value, length, HOST_NONE);
    return value + length + (value[length] == '"');
}

/* Compose's "NAME  |", and the "NAME:" of tools that run a command on many hosts. */
static char *strip_service(char *text, struct log_metadata *metadata)
{
    const size_t length = strspn(text, NAME_LETTERS);
    char *bar = text + length + strspn(text + length, " ");
    if (!length || is_level(text, length) ||
        (*bar != '|' && !(is_tag(text, length) && (islower((unsigned char)*text) || strcspn(text, DIGITS) < length))))
        return NULL;
    log_metadata_add_name(metadata, text, length, *bar == '|' ? HOST_POD : HOST_GUESSED);
    return bar + 1;
}

/* stern's "[NAMESPACE] POD CONTAINER". Nothing marks its end, but no message of ours starts as such a name does. */
static char *strip_names(const struct prefix_reader *reader, char *text, struct log_metadata *metadata)
{
    const char *names[3];
    size_t count = 0;
    for (struct stamp stamp; count < COUNT_OF(names); count++) {
        const size_t length = strspn(text, LOWER DIGITS "._-/");
        if (!length || !isalnum((unsigned char)*text) || !strchr(SEPARATORS, text[length]) ||
            after_prefix(text, "0x") || after_prefix(text, "kernel callstack") || is_level(text, length) ||
            strspn(text, DIGITS) == length || stamp_read(text, reader->latest_ms, &stamp))
            break;
        names[count] = text;
        text = next_word(text + length);
    }
    if (!count || (islower((unsigned char)*text) && !after_prefix(text, "kernel callstack") &&
                   strcspn(text, "+") >= strcspn(text, " ")))
        return NULL;
    for (size_t i = 0; i < count; i++)
        log_metadata_add_name(metadata, names[i], strcspn(names[i], SEPARATORS),
                              i == (count == 3) ? HOST_GUESSED : HOST_NONE);
    return text;
}

/* Where the file's name ends in a line of grep's context, which has no colon there. */
static size_t context_file_length(const struct prefix_reader *reader, const char *text)
{
    const char *rest = *reader->grep_file ? after_prefix(text, reader->grep_file) : NULL;
    if (!rest && (rest = memmem(text, strcspn(text, " :"), ".log", 4)))
        rest += 4 + (rest[4] == '.' ? strspn(rest + 4, LOWER DIGITS ".") : 0);
    return rest && *rest == '-' ? (size_t)(rest - text) : 0;
}

static char *strip_grep(struct prefix_reader *reader, char *text, struct log_metadata *metadata)
{
    struct stamp stamp;
    if (stamp_read(text, reader->latest_ms, &stamp))
        return text;
    size_t length = strspn(text, NAME_LETTERS "~+%");
    const bool is_match = text[length] == ':' && strspn(text, DIGITS) < length &&
                          (strcspn(text, "./") < length || (islower((unsigned char)*text) && text[length + 1] != ' '));
    const size_t context = context_file_length(reader, text);
    if (is_match && (!context || context + 1 + strspn(text + context + 1, LOWER DIGITS ".") >= length))
        *(char *)mempcpy(reader->grep_file, text, least_of(length, HOST_BYTES - 1)) = '\0';
    else
        length = context;
    log_metadata_add_name(metadata, text, length, HOST_FILE);
    text += length + (length > 0);
    const size_t number = strspn(text, DIGITS);
    const bool is_numbered = number && text[number] && strchr(":-\t", text[number]);
    return is_numbered && !stamp_read(text, reader->latest_ms, &stamp) ? text + number + 1 : text;
}

char *prefix_skip_quotes(char *line)
{
    char *start = line + strspn(line, " ");
    char *end = start + strspn(start, ">`* ");
    return end > start ? end : line;
}

/* A stamp without a year takes it from one that stands before it in the line. */
static int64_t latest_ms_of(const struct prefix_reader *reader, const struct log_metadata *metadata)
{
    const int64_t outer_ms = metadata->stamp.us / US_PER_MS + MS_PER_DAY;
    return metadata->stamp.kind == STAMP_UNIX ? outer_ms : reader->latest_ms;
}

static char *find_syslog_header(const struct prefix_reader *reader, char *text, struct log_metadata *metadata)
{
    for (char *next = text; *next && next - text < SEARCH_BYTES && !after_prefix(next, " 0x"); next++) {
        struct stamp stamp;
        const uint32_t length =
            strchr(" :=(", *next) ? stamp_read(next + 1, latest_ms_of(reader, metadata), &stamp) : 0;
        char *rest = length && stamp.kind == STAMP_UNIX ? strip_syslog_header(next + 1 + length, metadata) : NULL;
        if (rest) {
            metadata->stamp = stamp;
            return rest;
        }
        if (after_prefix(next, "stalled for") || after_prefix(next, "[shard"))
            break;
    }
    return NULL;
}

/* "<13>", after the count of octets that a TCP sender puts first. */
static char *skip_priority(char *text)
{
    char *start = text + strspn(text, DIGITS " ");
    const size_t digits = *start == '<' ? strspn(start + 1, DIGITS) : 0;
    return digits && start[digits + 1] == '>' ? start + digits + 2 : text;
}

/* One that says whose line it is, and has the time too. */
static char *strip_header(char *text, bool is_structured, struct log_metadata *metadata)
{
    char *rest = is_structured ? strip_structured_header(text, metadata) : strip_cri_header(text, metadata);
    return rest ? rest : strip_syslog_header(text, metadata);
}

char *prefix_strip(struct prefix_reader *reader, char *line, struct log_metadata *metadata)
{
    char *text = strip_grep(reader, prefix_skip_quotes(line), metadata);
    bool has_header = false;
    for (unsigned layer = 0; layer < LAYER_LIMIT && !metadata->is_framed; layer++) {
        struct stamp stamp;
        char *word = skip_priority(next_word(text));
        const bool is_structured = after_prefix(word, "1 ") && stamp_read(word + 2, reader->latest_ms, &stamp);
        word += is_structured ? 2 : 0;
        const size_t length = strcspn(word, SEPARATORS);
        const uint32_t stamp_length = stamp_read(word, latest_ms_of(reader, metadata), &stamp);
        char *rest = NULL;
        if (stamp_length) {
            rest = strip_header(word + stamp_length, is_structured, metadata);
            metadata->stamp = !metadata->stamp.kind || (rest && !has_header) ? stamp : metadata->stamp;
            has_header |= rest != NULL;
            rest = rest ? rest : word + stamp_length + (word[stamp_length] == ':');
        } else if (!has_header && (rest = strip_brackets(reader, word, metadata))) {
            char *message = metadata->stamp.kind ? strip_syslog_header(rest, metadata) : NULL;
            has_header = message;
            rest = message ? message : rest;
        } else if (!has_header && (rest = strip_service(word, metadata))) {
            rest = prefix_skip_quotes(rest);
        } else if (is_level(word, length) ||
                   (!layer && length && word[length] == '\t' && strspn(word, DIGITS) == length)) {
            rest = word + length;
        } else if (!has_header && !(rest = strip_pair(reader, word, metadata))) {
            rest = !*metadata->origin ? strip_names(reader, word, metadata) : NULL;
            if (!rest && *word != '{')
                has_header = (rest = find_syslog_header(reader, word, metadata)) != NULL;
        }
        if (!rest)
            break;
        text = rest;
    }
    return text;
}
