/* Another program's output as clean lines, and the numbers in them. Every error is ERR_INPUT. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* An index of more would take many times the memory of the output itself. */
enum { LINES_LIMIT = 5000000 };

/* Starts as {0}. */
struct lines {
    char *storage;
    char **items;
    size_t count;
    bool open_ended; /* no line break follows the last line, so its last word may be cut */
    bool too_many;   /* there were over LINES_LIMIT, and none is given */
};

/* Leaves out a byte order mark, colour codes, the rank labels of srun and mpirun, and the white
 * space around each line. Blank lines stay, so that an index gives the line's number. */
struct lines lines_split(const char *bytes, size_t length);
void drop_lines(struct lines *lines);

/* These two give `lines->count` if no line holds `words`. */
size_t lines_find(const struct lines *lines, size_t from, const char *words);
size_t lines_find_last(const struct lines *lines, const char *words);
bool lines_have(const struct lines *lines, const char *words);
/* Whether the line is the last, and may have lost its end. */
bool line_is_open(const struct lines *lines, size_t index);
/* The words of a line, for the caller to drop. */
struct strlist line_words(const struct lines *lines, size_t index);
/* Whether `word` is digits and nothing else. */
bool word_is_count(const char *word);

/* Reads `word`, of the line at `index`, as a finite number that is not negative. */
MUST_CHECK int line_number(const struct lines *lines, size_t index, const char *word, double *out,
                           struct error *err);
/* Likewise for the word that follows `label` and any ':' or '='. Fails if it may be cut. */
MUST_CHECK int line_number_after(const struct lines *lines, size_t index, const char *label,
                                 double *out, struct error *err);
/* The JSON object whose first key is on the line at `index`. */
MUST_CHECK int lines_json(const struct lines *lines, size_t index, json_t **out, struct error *err);

/* Each of these has the value -1. */
#define error_cut_short(err, missing)                                                              \
    ((void)error_set(err, ERR_INPUT, "it is cut short: %s is missing", missing),                   \
     error_hint(err, "let the benchmark finish, and give the whole of its output"))
#define error_bad_line(err, index)                                                                 \
    ((void)error_set(err, ERR_INPUT, "line %zu is cut short or garbled", (size_t)(index) + 1),     \
     error_hint(err, "give the whole output, with no other program writing into it"))
#define error_second_run(err, index)                                                               \
    ((void)error_set(err, ERR_INPUT, "line %zu belongs to a second run", (size_t)(index) + 1),     \
     error_hint(err, "give one run's output: start one copy, and use a plan's \"repeat\""))
