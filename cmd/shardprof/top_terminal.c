#include "shardprof/top_terminal.h"

#include "base/clock.h"
#include "base/number.h"
#include "common/command.h"

#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <wchar.h>

/* Last, because their macros take common words. */
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

/* How long a lone Escape may still be the start of a key's sequence. */
#define ESCAPE_DELAY_MS 50
#define CONTROL(letter) ((letter)&0x1f)

static struct {
    SCREEN *screen;
    bool has_keys, is_utf8, has_colours;
    struct sigaction on_interrupt; /* the command's own */
} terminal;

static void on_fatal_signal(int number)
{
    if (terminal.screen)
        endwin();
    raise(number);
}

/* The first lets the loop end by itself. A later one may end the process here. */
static void on_interrupt(int number, siginfo_t *origin, void *context)
{
    if (terminal.screen && interrupted())
        endwin();
    terminal.on_interrupt.sa_sigaction(number, origin, context);
}

/* ncurses handles Ctrl-Z and a new size. These are the signals that it leaves to us. */
static void restore_before_dying(void)
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP,  SIGQUIT, SIGABRT, SIGSEGV, SIGFPE,
                                   SIGILL, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ };
    const struct sigaction fatal = { .sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND };
    const struct sigaction interrupt = { .sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO };
    sigaction(SIGINT, NULL, &terminal.on_interrupt);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old;
        sigaction(signals[i], NULL, &old);
        if (old.sa_handler == SIG_DFL || old.sa_handler == terminal.on_interrupt.sa_handler)
            sigaction(signals[i], old.sa_handler == SIG_DFL ? &fatal : &interrupt, NULL);
    }
}

/* A terminal that is not our controlling one has no jobs. */
static bool is_foreground(void)
{
    const pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group < 0 || group == getpgrp();
}

static bool can_place_cursor(void)
{
    int cause;
    if (setupterm(NULL, STDOUT_FILENO, &cause) != OK)
        return false;
    const bool places_cursor = cursor_address;
    del_curterm(cur_term);
    return places_cursor;
}

static void start_colours(void)
{
    const char *refusal = getenv("NO_COLOR");
    terminal.has_colours = !(refusal && *refusal) && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (!terminal.has_colours)
        return;
    init_pair(STYLE_NOTE, COLOR_CYAN, -1);
    init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
    init_pair(STYLE_CRITICAL, COLOR_RED, -1);
}

bool terminal_open(void)
{
    if (!isatty(STDOUT_FILENO) || !is_foreground())
        return false;
    if (!can_place_cursor()) {
        remark("TERM names no known terminal that can be drawn on, so reports are appended; try TERM=xterm");
        return false;
    }
    /* Only characters: figures keep their decimal point. */
    setlocale(LC_CTYPE, "");
    if (!(terminal.screen = newterm(NULL, stdout, stdin)))
        return false;
    restore_before_dying();
    terminal.has_keys = isatty(STDIN_FILENO);
    terminal.is_utf8 = equal(nl_langinfo(CODESET), "UTF-8");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    start_colours();
    return true;
}

void terminal_close(void)
{
    endwin();
    /* The handler that ncurses has left would draw again. */
    signal(SIGTSTP, SIG_DFL);
    delscreen(take(terminal.screen));
}

bool terminal_has_keys(void)
{
    return terminal.has_keys;
}

/* The fonts of Linux's console have few of them. */
bool terminal_has_blocks(void)
{
    return terminal.is_utf8 && !after_prefix(termname(), "linux");
}

static int32_t input_of(int key)
{
    static const struct {
        int key;
        enum special_key input;
    } keys[] = {
        { KEY_UP, INPUT_UP },           { KEY_DOWN, INPUT_DOWN },       { KEY_PPAGE, INPUT_PAGE_UP },
        { KEY_NPAGE, INPUT_PAGE_DOWN }, { KEY_HOME, INPUT_HOME },       { KEY_END, INPUT_END },
        { KEY_RIGHT, INPUT_OPEN },      { KEY_ENTER, INPUT_OPEN },      { '\n', INPUT_OPEN },
        { KEY_LEFT, INPUT_BACK },       { CONTROL('['), INPUT_BACK },   { KEY_BACKSPACE, INPUT_BACK },
        { KEY_RESIZE, INPUT_REDRAW },   { CONTROL('L'), INPUT_REDRAW },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].key == key)
            return (int32_t)keys[i].input;
    return key >= ' ' && key <= '~' ? key : INPUT_NONE;
}

int32_t terminal_read(uint64_t deadline_ns)
{
    while (!interrupted()) {
        const bool listens = terminal.has_keys;
        const int key = listens ? getch() : ERR;
        const int32_t input = input_of(key);
        if (input == INPUT_REDRAW)
            clearok(curscr, true);
        if (input != INPUT_NONE)
            return input;
        if (key != ERR)
            continue;
        struct pollfd watched = { .fd = listens ? STDIN_FILENO : STDOUT_FILENO, .events = listens ? POLLIN : 0 };
        const struct timespec left = timespec_of(less_or_zero(deadline_ns, now_ns()));
        const int ready = ppoll(&watched, 1, &left, NULL);
        if (ready > 0 && (watched.revents & ~POLLIN))
            return INPUT_HANGUP;
        if (ready == 0 || now_ns() >= deadline_ns)
            break;
    }
    return INPUT_NONE;
}

bool terminal_begin(struct terminal_size *size)
{
    if (interrupted())
        return false;
    erase();
    *size = (struct terminal_size){ .height = getmaxy(stdscr), .width = getmaxx(stdscr) };
    return true;
}

static attr_t attributes_of(enum style style)
{
    static const attr_t attributes[STYLE_COUNT] = {
        [STYLE_TITLE] = A_BOLD, [STYLE_BAR] = A_REVERSE, [STYLE_WARNING] = A_BOLD, [STYLE_CRITICAL] = A_BOLD
    };
    return attributes[style];
}

static short pair_of(enum style style)
{
    return (short)(terminal.has_colours && style >= STYLE_NOTE ? style : 0);
}

/* What stands on the screen for one character, or for one byte that is none. */
struct glyph {
    wchar_t shown[sizeof "\\xNN"];
    int32_t width;
    size_t bytes;
};

/* Whatever takes no column of its own is spelled out too, since it may reorder or hide its neighbours. */
static struct glyph glyph_at(const char *string)
{
    static const wchar_t digits[] = L"0123456789abcdef";
    const uint8_t byte = (uint8_t)*string;
    if (byte >= ' ' && byte <= '~')
        return (struct glyph){ .shown = { byte }, .width = 1, .bytes = 1 };
    wchar_t character = 0;
    const size_t bytes = terminal.is_utf8 ? mbrtowc(&character, string, MB_CUR_MAX, &(mbstate_t){ 0 }) : 0;
    if (bytes > 1 && bytes <= MB_CUR_MAX && wcwidth(character) > 0)
        return (struct glyph){ .shown = { character }, .width = wcwidth(character), .bytes = bytes };
    return (struct glyph){ .shown = { L'\\', L'x', digits[byte >> 4], digits[byte & 0xf] }, .width = 4, .bytes = 1 };
}

void terminal_put(int32_t row, int32_t column, enum style style, const char *string)
{
    if (move(row, column) == ERR)
        return;
    attr_set(attributes_of(style), pair_of(style), NULL);
    while (*string) {
        const struct glyph glyph = glyph_at(string);
        column += glyph.width;
        if (column > getmaxx(stdscr))
            break;
        addwstr(glyph.shown);
        string += glyph.bytes;
    }
}

void terminal_paint_row(int32_t row, enum style style)
{
    mvchgat(row, 0, -1, attributes_of(style), pair_of(style), NULL);
}

void terminal_show(void)
{
    refresh();
}

int32_t terminal_columns(const char *string, uint64_t bytes)
{
    int32_t width = 0;
    for (size_t done = 0; done < bytes && string[done];) {
        const struct glyph glyph = glyph_at(string + done);
        width += glyph.width;
        done += glyph.bytes;
    }
    return width;
}
