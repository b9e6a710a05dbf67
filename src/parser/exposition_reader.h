/* Reading Prometheus's text format, without copying or allocating. A page is read many times a
 * second and most of it is not wanted, so finding a line and understanding it are two steps. */
#pragma once

#include "base/error.h"

/* A part of the page, with no NUL of its own. */
struct excerpt {
    const char *start;
    size_t length;
};

bool excerpt_is(struct excerpt excerpt, const char *text);

/* Starts as {.next = page}, where the page ends with a NUL. */
struct exposition_reader {
    const char *next;
    size_t line_number;
    struct excerpt name; /* of the sample that was found last */
};

enum { EXPOSITION_LABELS_MOST = 32 };

struct exposition_values {
    struct {
        struct excerpt name, value; /* the value keeps its escapes */
    } labels[EXPOSITION_LABELS_MOST];
    size_t label_count;
    double value; /* may be infinite or NaN */
};

/* Moves to the next line that is neither blank nor a comment. False at the end. */
bool exposition_next(struct exposition_reader *reader);
/* Passes over the lines that follow with the same name, such as a histogram's other buckets. */
void exposition_skip_alike(struct exposition_reader *reader);
/* Reads the rest of the line that was found. The error (ERR_INPUT) names it. */
MUST_CHECK int exposition_read(const struct exposition_reader *reader,
                               struct exposition_values *out, struct error *err);
