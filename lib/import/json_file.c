#include "import/json_file.h"

#include "base/number.h"

#define FILE_LIMIT_BYTES ((uint64_t)64 << 20)
/* As values, a document of small objects takes this many times its text. */
#define MEMORY_FACTOR 16

const char *json_file_start(const char *text)
{
    const char *line = text + bom_bytes(text);
    while (*(line += strspn(line, " \t\r\n")) && *line != '{' &&
           !(*line == '[' && strchr("{]", line[1 + strspn(line + 1, " \t\r\n")])))
        line += strcspn(line, "\n");
    return line;
}

json_t *json_file_read(struct input *input, uint64_t room_bytes, sk_error *error)
{
    scoped_text struct text text = { 0 };
    json_error_t fault;
    if (input_read_all(input, least_of(FILE_LIMIT_BYTES, room_bytes / MEMORY_FACTOR), &text, error) < 0)
        return NULL;
    const size_t start = (size_t)(json_file_start(text_string(&text)) - text_string(&text));
    json_t *document = json_loadb(text_string(&text) + start, text.length - start, JSON_DECODE_INT_AS_REAL, &fault);
    for (size_t i = 0; !document && i < start; i++)
        fault.line += text.data[i] == '\n';
    return document ? document
                    : fail_null(error, SK_BAD_INPUT, "%s:%d: the JSON is damaged or cut short (%s); save it again",
                                input->source.name, fault.line, fault.text);
}
