/* The first rows of a table of readings, and what they show about each column. */
#pragma once

#include "site/gauge_columns.h"

struct column_sample {
    struct strlist cells;
    size_t numbers, dates, words; /* cells of each sort; missing ones are of none */
    size_t epochs, integers;      /* among the numbers */
    char unit[UNIT_SIZE];         /* the header's, else the first that a cell has */
    struct strlist name_words;    /* in lower case */
    bool taken;                   /* it has a role */
};

/* Starts as {0}. */
struct table_sample {
    struct column_sample *columns;
    size_t column_count, rows;
};

void drop_table_sample(struct table_sample *sample);
/* Reads the rows that pass the filters of `columns`. */
MUST_CHECK int table_sample_take(const struct gauge_file *file, const struct gauge_columns *columns,
                                 struct table_sample *out, struct error *err);
/* The rows that are like an earlier one in the time and in each of `keys`. */
size_t table_sample_repeats(const struct table_sample *sample, size_t time, const size_t *keys,
                            size_t key_count);
/* Whether a word of the column's name, less any digits at its end, is in the space-separated list.
 */
bool column_mentions(const struct column_sample *column, const char *words);
/* Whether its whole name, in lower case and without punctuation, is in that list. */
bool column_is_named(const struct column_sample *column, const char *names);
