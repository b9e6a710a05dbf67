/* A growing text buffer, and small questions about C strings. */
#pragma once

#include <stdarg.h>

#include "base/base.h"

/* Starts as {0}. `data` is NULL or NUL-terminated, and may hold NULs of its own. */
struct text {
    char *data;
    size_t length;
    size_t capacity;
};

void drop_text(struct text *text);
void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const char *bytes, size_t length);
PRINTF(2, 3) void text_format(struct text *text, const char *format, ...);
PRINTF(2, 0) void text_vformat(struct text *text, const char *format, va_list args);
/* Adds `word` so that a POSIX shell reads it as one literal word. */
void text_add_shell_word(struct text *text, const char *word);
/* Adds bytes as valid UTF-8 that is safe on a terminal: invalid bytes and control characters
 * other than tab and newline become '?', and carriage returns are dropped. */
void text_add_printable(struct text *text, const char *bytes, size_t length);
NEVER_NULL const char *text_str(const struct text *text);
/* The contents, for the caller to free. Leaves the buffer empty. */
NEVER_NULL char *text_take(struct text *text);

/* NULL equals only NULL. */
bool str_equal(const char *a, const char *b);
bool str_starts(const char *string, const char *prefix);
bool str_ends(const char *string, const char *suffix);
/* Cuts trailing white space in place and returns the first character that is not white space. */
NEVER_NULL char *str_trim(char *string);
/* Orders runs of digits by value (n2 before n10). Zero only for equal strings. NULL comes first. */
int str_compare_natural(const char *a, const char *b);
/* Bytes in the valid UTF-8 character at `bytes`, or 0 if there is none. */
size_t utf8_length(const char *bytes, size_t available);
/* "s" unless `count` is 1. */
NEVER_NULL const char *plural(size_t count);
