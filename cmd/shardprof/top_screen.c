#include "shardprof/top_screen.h"

#include "base/scoped.h"
#include "shardprof/top_pages.h"

/* The verdict keeps its height, so that the table does not jump. */
#define VERDICT_LINES 3
#define PREVIEW_LINES 5
/* A lower terminal gets the table and one line of the verdict. */
#define ROOMY_HEIGHT 18
#define FARTHEST_STEP 1000000

static int32_t within(int32_t value, int32_t low, int32_t high)
{
    return value < low || high < low ? low : value > high ? high : value;
}

static void sort_rows(struct screen *screen)
{
    if (screen->report && !rows_build(&screen->rows, screen->report, screen->history, screen->order))
        screen->rows.count = 0;
}

void screen_set_report(struct screen *screen, const sk_report *report, const struct history *history)
{
    if (report != screen->report)
        screen->reported_at = time(NULL);
    screen->report = report;
    screen->history = history;
    sort_rows(screen);
}

void screen_free(struct screen *screen)
{
    array_free(&screen->rows);
    text_free(&screen->message);
    free(screen->function);
}

/* NULL when it is not in this report. */
static const struct shard_row *chosen_row(const struct screen *screen)
{
    return array_find(row, &screen->rows, !screen->chosen_key || history_key(row->shard) == screen->chosen_key);
}

static int32_t chosen_index(const struct screen *screen)
{
    const struct shard_row *row = chosen_row(screen);
    return row ? (int32_t)(row - screen->rows.items) : 0;
}

static void choose_row(struct screen *screen, int32_t index)
{
    if (screen->rows.count)
        screen->chosen_key = history_key(screen->rows.items[within(index, 0, (int32_t)screen->rows.count - 1)].shard);
}

/* Of any view but the table. */
static void fill_page(const struct screen *screen, struct page *page)
{
    const struct shard_row *row = chosen_row(screen);
    if (screen->view == VIEW_HELP)
        page_add_help(page);
    else if (screen->view == VIEW_FINDINGS && screen->report)
        page_add_findings(page, screen->report);
    else if (screen->view == VIEW_FUNCTIONS && row)
        page_add_shard(page, screen->report, row, screen->leaves, false);
    else if (screen->view == VIEW_CALLERS && row)
        page_add_callers(page, screen->report, row->shard, screen->function);
    else if (screen->report)
        (void)array_add(&page->lines, (struct page_line){ .text = "It did not run in this second. Esc goes back." });
}

/* The line of the chosen function, or else of the first; -1 when there is none. */
static int32_t function_line(const struct screen *screen, const struct page *page)
{
    int32_t first = -1;
    array_each (line, &page->lines) {
        if (line->function && screen->function && equal(line->function, screen->function))
            return (int32_t)(line - page->lines.items);
        if (line->function && first < 0)
            first = (int32_t)(line - page->lines.items);
    }
    return first;
}

/* False when there is none. A step past the first or the last scrolls to the lines around them. */
static bool choose_function(struct screen *screen, int32_t step)
{
    scoped(page_free) struct page page = { .width = screen->width };
    fill_page(screen, &page);
    const int32_t direction = step < 0 ? -1 : 1;
    int32_t line = function_line(screen, &page);
    for (; line >= 0 && step && line + direction >= 0 && line + direction < (int32_t)page.lines.count &&
           page.lines.items[line + direction].function;
         step -= direction)
        line += direction;
    screen->first_line[VIEW_FUNCTIONS] += step;
    if (line < 0 || line >= (int32_t)page.lines.count)
        return false;
    free(screen->function);
    screen->function = strdup(page.lines.items[line].function);
    return screen->function;
}

static void step_by(struct screen *screen, int32_t step)
{
    if (screen->view == VIEW_SHARDS)
        choose_row(screen, chosen_index(screen) + step);
    else if (screen->view == VIEW_FUNCTIONS)
        choose_function(screen, step);
    else
        screen->first_line[screen->view] += step;
    screen->first_line[screen->view] = within(screen->first_line[screen->view], 0, FARTHEST_STEP);
}

static void enter_view(struct screen *screen, enum view view)
{
    screen->view = view;
    screen->first_line[view] = 0;
}

static void open_chosen(struct screen *screen)
{
    if (screen->view == VIEW_SHARDS && screen->rows.count) {
        choose_row(screen, chosen_index(screen));
        free(take(screen->function));
        enter_view(screen, VIEW_FUNCTIONS);
    } else if (screen->view == VIEW_FUNCTIONS && choose_function(screen, 0)) {
        enter_view(screen, VIEW_CALLERS);
    }
}

static void go_back(struct screen *screen)
{
    if (screen->view == VIEW_SHARDS)
        screen->chosen_key = 0;
    screen->view = screen->view >= VIEW_FINDINGS  ? screen->beneath
                   : screen->view == VIEW_CALLERS ? VIEW_FUNCTIONS
                                                  : VIEW_SHARDS;
}

static void toggle_view(struct screen *screen, enum view view)
{
    if (screen->view < VIEW_FINDINGS)
        screen->beneath = screen->view;
    if (screen->view == view)
        go_back(screen);
    else
        enter_view(screen, view);
}

static bool choose_number(struct screen *screen, uint32_t number)
{
    array_each (row, &screen->rows)
        if (row->shard->thread->shard == (int32_t)number) {
            screen->chosen_key = history_key(row->shard);
            screen->typed_number = number;
            return true;
        }
    return false;
}

/* A digit that makes no shard's number starts a new one. */
static void type_digit(struct screen *screen, uint32_t before, uint32_t digit)
{
    if (!choose_number(screen, before * 10 + digit) && !choose_number(screen, digit))
        text_add(&screen->message, "There is no shard %u.", digit);
}

static int32_t step_of(const struct screen *screen, int32_t key)
{
    const int32_t page = within(screen->page_lines - 1, 1, FARTHEST_STEP);
    const struct {
        int32_t key, step;
    } steps[] = { { INPUT_UP, -1 },
                  { 'k', -1 },
                  { INPUT_DOWN, 1 },
                  { 'j', 1 },
                  { INPUT_PAGE_UP, -page },
                  { INPUT_PAGE_DOWN, page },
                  { INPUT_HOME, -FARTHEST_STEP },
                  { INPUT_END, FARTHEST_STEP } };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].key == key)
            return steps[i].step;
    return 0;
}

void screen_press(struct screen *screen, int32_t key)
{
    const uint32_t typed = screen->typed_number;
    const int32_t step = step_of(screen, key);
    screen->typed_number = 0;
    text_cut(&screen->message, 0);
    if (step) {
        step_by(screen, step);
    } else if (key >= '0' && key <= '9') {
        type_digit(screen, typed, (uint32_t)(key - '0'));
    } else if (key == INPUT_OPEN) {
        open_chosen(screen);
    } else if (key == INPUT_BACK) {
        go_back(screen);
    } else if (key == 'f') {
        toggle_view(screen, VIEW_FINDINGS);
    } else if (key == '?' || key == 'h') {
        toggle_view(screen, VIEW_HELP);
    } else if (key == 's' && screen->view == VIEW_SHARDS) {
        screen->order = (screen->order + 1) % ORDER_COUNT;
        screen->chosen_key = 0;
        sort_rows(screen);
    }
}

static void draw_title(const struct screen *screen)
{
    if (!screen->report) {
        terminal_put(0, 0, STYLE_TITLE, "shardprof top: measuring the first second");
        return;
    }
    const struct ledger *ledger = screen->report->ledger;
    const struct trace *trace = ledger->trace;
    const size_t count = ledger->shards.count;
    scoped_text struct text title = { 0 };
    text_add(&title, "%s (pid %d), %zu %s%s", trace->name, trace->pid, count,
             count && ledger->shards.items[0].thread->shard >= 0 ? "shard" : "row", plural(count));
    if (trace->event)
        text_add(&title, ", on %s", trace->event);
    else if (trace->frequency_hz)
        text_add(&title, ", %u Hz", trace->frequency_hz);
    if (!screen->paused && !isnan(trace->own_cost.largest_shard_percent))
        text_add(&title, ", costs each at most %.1f%%", ceil(trace->own_cost.largest_shard_percent * 10) / 10);
    terminal_put(0, 0, STYLE_TITLE, text_string(&title));
    char clock[32] = "";
    struct tm local;
    if (localtime_r(&screen->reported_at, &local))
        strftime(clock, sizeof clock, screen->paused ? " PAUSED at %H:%M:%S" : " %H:%M:%S", &local);
    terminal_put(0, within(screen->width - (int32_t)strlen(clock), 0, screen->width),
                 screen->paused ? STYLE_BAR : STYLE_PLAIN, clock);
}

/* The lines of a view that are in sight. */
struct sight {
    int32_t first, count, total;
};

/* Scrolls no further than it takes to show the line `chosen`, which may be -1. */
static struct sight scroll_to(struct screen *screen, int32_t total, int32_t room, int32_t chosen)
{
    int32_t *first = &screen->first_line[screen->view];
    if (chosen >= 0)
        *first = within(*first, chosen - room + 1, chosen);
    *first = within(*first, 0, total - room);
    screen->page_lines = room;
    return (struct sight){ .first = *first, .count = within(total - *first, 0, room), .total = total };
}

static void draw_lines(const struct page *page, int32_t top, int32_t first, int32_t room)
{
    for (int32_t i = 0; i < room && first + i < (int32_t)page->lines.count; i++)
        terminal_put(top + i, 0, page->lines.items[first + i].style, page->lines.items[first + i].text);
}

/* These two draw from line 1 to the one before `bottom`. */
static struct sight draw_shards(struct screen *screen, int32_t bottom)
{
    const bool roomy = bottom >= ROOMY_HEIGHT - 1;
    const int32_t verdict_lines = roomy ? VERDICT_LINES : 1;
    scoped(page_free) struct page requests = { .width = screen->width };
    page_add_requests(&requests, screen->report);
    const int32_t request_lines = requests.lines.count > 0;
    const int32_t top = 1 + request_lines + verdict_lines + 1;
    const int32_t chosen = chosen_index(screen);
    scoped(page_free) struct page verdict = { .width = screen->width };
    page_add_verdict(&verdict, screen->report, (size_t)verdict_lines);
    draw_lines(&requests, 1, 0, request_lines);
    draw_lines(&verdict, 1 + request_lines, 0, verdict_lines);
    rows_draw_heading(top - 1, screen->width, screen->report->ledger);
    const struct sight sight =
        scroll_to(screen, (int32_t)screen->rows.count, bottom - top - (roomy ? PREVIEW_LINES + 1 : 0), chosen);
    for (int32_t i = 0; i < sight.count; i++)
        rows_draw(top + i, screen->width, screen->history, &screen->rows.items[sight.first + i],
                  sight.first + i == chosen);
    scoped(page_free) struct page preview = { .width = screen->width };
    const int32_t preview_top = top + sight.count + 1;
    if (screen->rows.count && preview_top < bottom)
        page_add_shard(&preview, screen->report, &screen->rows.items[chosen], screen->leaves, true);
    draw_lines(&preview, preview_top, 0, bottom - preview_top);
    return sight;
}

static struct sight draw_page(struct screen *screen, int32_t bottom)
{
    scoped(page_free) struct page page = { .width = screen->width };
    fill_page(screen, &page);
    const int32_t chosen = function_line(screen, &page);
    const struct sight sight = scroll_to(screen, (int32_t)page.lines.count, bottom - 1, chosen);
    draw_lines(&page, 1, sight.first, sight.count);
    if (chosen >= 0 && sight.count) {
        terminal_put(1 + chosen - sight.first, 0, STYLE_PLAIN, ">");
        terminal_paint_row(1 + chosen - sight.first, STYLE_BAR);
    }
    return sight;
}

static void draw_keys(const struct screen *screen, int32_t line, struct sight sight)
{
    scoped_text struct text keys = { 0 };
    if (!terminal_has_keys())
        text_add(&keys, "Ctrl-C quits; there are no keys, since the input is not a terminal");
    else if (screen->view == VIEW_SHARDS)
        text_add(&keys, "q quit  ? help  Enter open  s sort:%s", order_name(screen->order));
    else
        text_add(&keys, "q quit  ? help  %sEsc back", screen->view == VIEW_FUNCTIONS ? "Enter callers  " : "");
    if (terminal_has_keys())
        text_add(&keys, "  p %s  w save", screen->paused ? "go on" : "pause");
    if (sight.count < sight.total)
        text_add(&keys, "  %d-%d of %d", sight.first + 1, sight.first + sight.count, sight.total);
    terminal_put(line, 0, STYLE_PLAIN, text_string(&keys));
    terminal_paint_row(line, STYLE_BAR);
}

void screen_draw(struct screen *screen)
{
    struct terminal_size size;
    if (!terminal_begin(&size))
        return;
    screen->width = size.width;
    scoped(page_free) struct page message = { .width = size.width };
    page_add_wrapped(&message, STYLE_BAR, 0, text_string(&screen->message));
    const int32_t bottom = within(size.height - within((int32_t)message.lines.count, 1, size.height), 1, size.height);
    draw_title(screen);
    const struct sight sight =
        screen->view == VIEW_SHARDS && screen->report ? draw_shards(screen, bottom) : draw_page(screen, bottom);
    if (message.lines.count)
        draw_lines(&message, bottom, 0, size.height - bottom);
    else
        draw_keys(screen, bottom, sight);
    terminal_show();
}
