/* The terminal on standard output as a grid of cells and a source of keys. It is given back however the process ends
 * or stops, but by SIGKILL and SIGSTOP. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Below these, a key is its character. */
enum special_key {
    INPUT_NONE = 0,
    INPUT_UP = 256,
    INPUT_DOWN,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_OPEN,
    INPUT_BACK,
    INPUT_REDRAW, /* it has another size, or the user asked */
    INPUT_HANGUP,
};

enum style {
    STYLE_PLAIN,
    STYLE_TITLE,
    STYLE_BAR, /* headings, and the chosen line */
    STYLE_NOTE,
    STYLE_WARNING,
    STYLE_CRITICAL,
    STYLE_COUNT,
};

struct terminal_size {
    int32_t height, width;
};

/* False, with nothing changed, for a job in the background and for a terminal that cannot place its cursor.
 * Call it after catch_interrupts. */
bool terminal_open(void);
void terminal_close(void);

bool terminal_has_keys(void);
/* Whether it shows the block characters of Unicode. */
bool terminal_has_blocks(void);

/* The next character or `enum special_key`. INPUT_NONE at the deadline, which may be past, and on an interrupt. */
int32_t terminal_read(uint64_t deadline_ns);

/* Starts an empty picture. False after an interrupt. */
bool terminal_begin(struct terminal_size *size);
/* Writes what fits on the row. Control characters, and what the locale cannot show, are spelled as \xNN. */
void terminal_put(int32_t row, int32_t column, enum style style, const char *string);
/* Gives the whole row this style. */
void terminal_paint_row(int32_t row, enum style style);
void terminal_show(void);

/* How many columns terminal_put would take for the first `bytes` of a string. */
int32_t terminal_columns(const char *string, uint64_t bytes);
