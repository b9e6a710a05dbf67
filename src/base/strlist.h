/* A list of owned strings. */
#pragma once

#include "base/base.h"

/* Starts as {0}. Once it holds anything, `items` ends with NULL, so it can serve as an argv. */
struct strlist {
    char **items;
    size_t count;
    size_t capacity;
};

void drop_strlist(struct strlist *list);
/* Adds a copy. */
void strlist_add(struct strlist *list, const char *string);
/* Adds `string` itself, which the list will free. */
void strlist_adopt(struct strlist *list, char *string);
/* Adds a copy unless the list has it. */
void strlist_add_new(struct strlist *list, const char *string);
void strlist_add_all(struct strlist *list, const struct strlist *more);
/* Adds the pieces of `string` between any of `separators`, leaving out empty ones. */
void strlist_split(struct strlist *list, const char *string, const char *separators);
bool strlist_has(const struct strlist *list, const char *string);
/* Sorts in natural order (n2 before n10) and drops repeats. */
void strlist_sort_unique(struct strlist *list);
/* A binary search, for a list that strlist_sort_unique() has ordered. */
bool strlist_sorted_has(const struct strlist *list, const char *string);
/* The caller frees the result. */
NEVER_NULL char *strlist_join(const struct strlist *list, const char *separator);
