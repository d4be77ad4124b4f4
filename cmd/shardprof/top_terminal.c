#include "shardprof/top_terminal.h"

#include "base/clock.h"
#include "base/number.h"
#include "common/command.h"

#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <wchar.h>

/* Last, because their macros take common words. */
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

/* How long a lone Escape may still be the start of a key's sequence. */
#define ESCAPE_DELAY_MS 50
#define CONTROL(letter) ((letter)&0x1f)

static const int interrupts[] = { SIGINT, SIGTERM, SIGHUP };
static const int fatal_signals[] = { SIGQUIT, SIGABRT, SIGSEGV, SIGFPE,  SIGILL, SIGPIPE,
                                     SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ };

/* Signal handlers have no other way to it. */
static struct {
    SCREEN *screen;
    bool has_keys, is_utf8, has_colours;
    volatile sig_atomic_t is_ours, resized, asked_to_stop, continued;
    struct termios shell_modes;
    char farewell[128]; /* what endwin would send, for handlers, which may not call it */
    size_t farewell_bytes;
    struct sigaction previous[NSIG];
    bool replaced[NSIG];
} terminal;

static void restore_in_handler(void)
{
    if (terminal.is_ours && write(STDOUT_FILENO, terminal.farewell, terminal.farewell_bytes) >= 0)
        tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.shell_modes);
}

static void pass_on(int number, siginfo_t *origin, void *context)
{
    if (terminal.previous[number].sa_flags & SA_SIGINFO) {
        terminal.previous[number].sa_sigaction(number, origin, context);
        return;
    }
    sigaction(number, &terminal.previous[number], NULL);
    raise(number);
}

static void on_fatal_signal(int number, siginfo_t *origin, void *context)
{
    restore_in_handler();
    pass_on(number, origin, context);
}

/* The first lets the loop end by itself. A later one may end the process here. */
static void on_interrupt(int number, siginfo_t *origin, void *context)
{
    const int saved = errno;
    if (interrupted())
        restore_in_handler();
    pass_on(number, origin, context);
    errno = saved;
}

static void on_change(int number)
{
    *(number == SIGWINCH ? &terminal.resized : number == SIGTSTP ? &terminal.asked_to_stop : &terminal.continued) = 1;
}

/* What was ignored, as under nohup, stays so. */
static void replace_action(int number, struct sigaction action)
{
    terminal.replaced[number] = sigaction(number, NULL, &terminal.previous[number]) == 0 &&
                                terminal.previous[number].sa_handler != SIG_IGN &&
                                sigaction(number, &action, NULL) == 0;
}

/* Before ncurses starts, which then leaves these signals alone. Its own handlers draw, at any moment. */
static void catch_signals(void)
{
    const struct sigaction change = { .sa_handler = on_change, .sa_flags = SA_RESTART };
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        replace_action(interrupts[i], (struct sigaction){ .sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO });
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        replace_action(fatal_signals[i],
                       (struct sigaction){ .sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK });
    replace_action(SIGWINCH, change);
    replace_action(SIGTSTP, change);
    replace_action(SIGCONT, change);
    /* When Ctrl-Z stops a parent first, the shell has the terminal before we have restored it. */
    replace_action(SIGTTOU, (struct sigaction){ .sa_handler = SIG_IGN });
}

static void release_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        if (terminal.replaced[number])
            sigaction(number, &terminal.previous[number], NULL);
}

/* A terminal that is not our controlling one has no jobs. */
static bool is_foreground(void)
{
    const pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group < 0 || group == getpgrp();
}

static int add_to_farewell(int byte)
{
    if (terminal.farewell_bytes < sizeof terminal.farewell)
        terminal.farewell[terminal.farewell_bytes++] = (char)byte;
    return byte;
}

static bool read_description(void)
{
    int cause;
    if (setupterm(NULL, STDOUT_FILENO, &cause) != OK)
        return false;
    const char *const endings[] = { exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode };
    const bool places_cursor = cursor_address;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (endings[i])
            tputs(endings[i], 1, add_to_farewell);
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
    if (tcgetattr(STDOUT_FILENO, &terminal.shell_modes) < 0 || !is_foreground())
        return false;
    if (!read_description()) {
        remark("TERM names no known terminal that can be drawn on, so reports are appended; try TERM=xterm");
        return false;
    }
    /* Only characters: figures keep their decimal point. */
    setlocale(LC_CTYPE, "");
    catch_signals();
    terminal.screen = newterm(NULL, stdout, stdin);
    if (!terminal.screen) {
        release_signals();
        return false;
    }
    terminal.is_ours = terminal.resized = true;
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

static void give_back(void)
{
    if (terminal.is_ours)
        endwin();
    terminal.is_ours = false;
}

void terminal_close(void)
{
    give_back();
    release_signals();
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

static void stop_process(void)
{
    struct sigaction ours;
    give_back();
    sigaction(SIGTSTP, &terminal.previous[SIGTSTP], &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

/* Returns whether all must be drawn again. After `bg` we go on measuring, and draw nothing until `fg`. */
static bool follow_signals(void)
{
    if (terminal.asked_to_stop) {
        terminal.asked_to_stop = false;
        stop_process();
    }
    /* A shell puts its own modes back when a job stops, also by SIGSTOP. */
    if (terminal.continued) {
        terminal.continued = false;
        give_back();
    }
    if (!terminal.is_ours && !interrupted() && is_foreground()) {
        terminal.is_ours = terminal.resized = true;
        doupdate();
    }
    if (!terminal.is_ours || !terminal.resized)
        return false;
    struct winsize size = { 0 };
    terminal.resized = false;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
    return true;
}

static int32_t input_of(int key)
{
    static const struct {
        int key;
        enum input input;
    } keys[] = {
        { KEY_UP, INPUT_UP },           { KEY_DOWN, INPUT_DOWN },     { KEY_PPAGE, INPUT_PAGE_UP },
        { KEY_NPAGE, INPUT_PAGE_DOWN }, { KEY_HOME, INPUT_HOME },     { KEY_END, INPUT_END },
        { KEY_RIGHT, INPUT_OPEN },      { KEY_ENTER, INPUT_OPEN },    { '\n', INPUT_OPEN },
        { KEY_LEFT, INPUT_BACK },       { CONTROL('['), INPUT_BACK }, { KEY_BACKSPACE, INPUT_BACK },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].key == key)
            return (int32_t)keys[i].input;
    terminal.resized |= key == CONTROL('L');
    return key >= ' ' && key <= '~' ? key : INPUT_NONE;
}

int32_t terminal_read(uint64_t deadline_ns)
{
    while (!interrupted()) {
        if (follow_signals())
            return INPUT_REDRAW;
        const bool listens = terminal.is_ours && terminal.has_keys;
        const int key = listens ? getch() : ERR;
        const int32_t input = input_of(key);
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
    if (!terminal.is_ours || interrupted())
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
