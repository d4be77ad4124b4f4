#include "common/table.h"

#include "base/text.h"

#include <libsmartcols/libsmartcols.h>
#include <math.h>
#include <stdarg.h>

void table_columns(struct table *table, const char *headings)
{
    if (!table->table) {
        table->table = scols_new_table();
        if (!table->table)
            return;
        /* We escape cells ourselves, and a figure must never be cut or wrapped to fit a terminal. */
        scols_table_enable_noencoding(table->table, 1);
        scols_table_set_termforce(table->table, SCOLS_TERMFORCE_NEVER);
    }
    for (char *rest = strdupa(headings), *word; (word = strsep(&rest, " "));)
        if (*word && scols_table_new_column(table->table, word + (*word == '<'), 0, *word == '<' ? 0 : SCOLS_FL_RIGHT))
            table->column_count++;
}

void table_cell(struct table *table, const char *format, ...)
{
    if (!table->column_count)
        return;
    char raw[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    scoped_text struct text cell = { 0 };
    text_add_escaped(&cell, raw, ESCAPE_CONTROL);
    const size_t column = table->next_cell++ % table->column_count;
    if (column == 0)
        table->line = scols_table_new_line(table->table, NULL);
    if (table->line)
        scols_line_set_data(table->line, column, text_string(&cell));
}

void table_figure(struct table *table, double figure, int decimals)
{
    if (isnan(figure))
        table_cell(table, "n/a");
    else
        table_cell(table, "%.*f", decimals, figure + 0.0);
}

void table_id(struct table *table, int64_t id)
{
    table_figure(table, id < 0 ? (double)NAN : (double)id, 0);
}

void table_list(struct table *table, hwloc_const_bitmap_t list, const char *things)
{
    const size_t longest = 11;
    scoped_text struct text text = { 0 };
    if (strlen(cpus_format(&text, list, CPUS_KERNEL)) <= longest)
        table_cell(table, "%s", text_string(&text));
    else
        table_cell(table, "%d %s", hwloc_bitmap_weight(list), things);
}

void table_print(struct table *table)
{
    if (table->table)
        scols_print_table(table->table);
    scols_unref_table(table->table);
    *table = (struct table){ 0 };
}
