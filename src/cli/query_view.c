#include "cli/query_view.h"

json_t *query_rows_json(const struct query_answer *answer)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(answer->rows); i++) {
        json_t *row = json_append_object(rows);
        for (size_t column = 0; column < answer->columns.count; column++)
            json_object_set(row, answer->columns.items[column],
                            json_array_get(json_array_get(answer->rows, i), column));
    }
    return rows;
}

void query_fill_table(const struct query_answer *answer, bool rounded, struct table *table)
{
    strlist_add_all(&table->headers, &answer->columns);
    for (size_t i = 0; i < json_array_size(answer->rows); i++) {
        for (size_t column = 0; column < answer->columns.count; column++) {
            const json_t *cell = json_array_get(json_array_get(answer->rows, i), column);
            AUTO(drop_memory) char *spelt = json_canonical(cell);
            if (rounded && json_is_real(cell))
                table_number(table, json_real_value(cell));
            else if (json_is_number(cell))
                table_digits(table, spelt);
            else
                table_text(table, json_is_string(cell) || json_is_null(cell)
                                      ? json_string_value(cell)
                                      : spelt);
        }
    }
}
