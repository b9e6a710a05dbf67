#include "store/sql.h"

void sql_add_text(struct text *sql, const char *text)
{
    text_add(sql, "'");
    for (const char *at = text; *at; at++)
        text_add_bytes(sql, *at == '\'' ? "''" : at, *at == '\'' ? 2 : 1);
    text_add(sql, "'");
}

void sql_add_among(struct text *sql, const char *column, const struct strlist *values)
{
    for (size_t i = 0; i < values->count; i++) {
        if (i == 0)
            text_format(sql, " AND %s IN (", column);
        sql_add_text(sql, values->items[i]);
        text_add(sql, i + 1 < values->count ? ", " : ")");
    }
}
