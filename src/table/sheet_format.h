/* What a file format gives to sheet.c. */
#pragma once

#include "base/text.h"
#include "table/sheet.h"

struct sheet_ops {
    /* Sets `state` and adds the columns. `file` is at its start, and is closed after close(). */
    int (*open)(struct sheet *sheet, FILE *file, struct error *err);
    /* Fills `cells`, `typed` and `place`; returns as sheet_next() does. */
    int (*next)(struct sheet *sheet, struct error *err);
    void (*close)(void *state);
};

extern const struct sheet_ops csv_sheet, json_sheet, parquet_sheet;

/* Whether a line among JSON Lines is a comment, or the fence of a Markdown block. */
bool sheet_is_json_remark(const char *line);
/* Adds JSON text with null in the place of NaN, which Python writes and JSON lacks. */
void sheet_replace_nan(const char *line, struct text *out);
/* Fails if the file is too large to be read as one JSON value. */
MUST_CHECK int sheet_check_fits_memory(FILE *file, struct error *err);
void sheet_add_column(struct sheet *sheet, const char *header);
