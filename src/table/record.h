/* Splitting delimited text into records, as RFC 4180 does, with any kind of line end. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define RECORD_LIMIT_BYTES ((size_t)4 << 20)

/* Starts as {0}, with `file` and `delimiter` set. A space stands for any run of blanks. */
struct record_reader {
    FILE *file;
    char delimiter;
    int64_t lines_read;
    bool repaired; /* some text was taken for Windows-1252 */

    /* The current record. */
    int64_t line; /* where it starts */
    char **cells; /* trimmed */
    size_t count;
    size_t width; /* `count`, less the empty cells at the end */
    bool comment; /* it starts with # */

    struct text text;
    size_t capacity;
};

/* Returns 1 with the next record that is neither empty nor a Markdown fence, 0 at the end, or -1.
 */
MUST_CHECK int record_next(struct record_reader *reader, struct error *err);
/* Leaves the file open. */
void drop_record_reader(struct record_reader *reader);
