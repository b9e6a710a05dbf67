/* A user's regular expression (PCRE2) that picks numbers out of a program's output. */
#pragma once

#include "base/error.h"

struct pattern;

/* ^ and $ match at every line. Fails with ERR_INPUT on bad syntax, or if nothing is captured. */
MUST_CHECK int pattern_compile(const char *regex, struct pattern **out, struct error *err);
void drop_pattern(struct pattern **pattern);

/* Starts as {0}. */
struct numbers {
    double *items;
    size_t count;
};
void drop_numbers(struct numbers *numbers);

/* Adds, for each match, the number in the first group that took part. A group that holds
 * anything but a number is ERR_INPUT: "1,234" must not pass for 1. */
MUST_CHECK int pattern_find_numbers(const struct pattern *pattern, const char *bytes, size_t length,
                                    struct numbers *out, struct error *err);
