#include "base/strlist.h"

#include <string.h>

#include "base/text.h"

void drop_strlist(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){0};
}

void strlist_adopt(struct strlist *list, char *string)
{
    if (list->count + 2 > list->capacity) {
        list->capacity = list->count * 2 + 2;
        list->items = xreallocarray(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = string;
    list->items[list->count] = NULL;
}

void strlist_add(struct strlist *list, const char *string)
{
    strlist_adopt(list, xstrdup(string));
}

void strlist_add_new(struct strlist *list, const char *string)
{
    if (!strlist_has(list, string))
        strlist_add(list, string);
}

void strlist_add_all(struct strlist *list, const struct strlist *more)
{
    for (size_t i = 0; i < more->count; i++)
        strlist_add(list, more->items[i]);
}

void strlist_split(struct strlist *list, const char *string, const char *separators)
{
    while (*(string += strspn(string, separators))) {
        size_t length = strcspn(string, separators);
        strlist_adopt(list, xstrndup(string, length));
        string += length;
    }
}

bool strlist_has(const struct strlist *list, const char *string)
{
    for (size_t i = 0; i < list->count; i++)
        if (str_equal(list->items[i], string))
            return true;
    return false;
}

static int compare_items(const void *a, const void *b)
{
    return str_compare_natural(*(char *const *)a, *(char *const *)b);
}

void strlist_sort_unique(struct strlist *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_items);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (strcmp(list->items[i], list->items[kept - 1]) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

bool strlist_sorted_has(const struct strlist *list, const char *string)
{
    return list->count &&
           bsearch(&string, list->items, list->count, sizeof *list->items, compare_items);
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct text joined = {0};
    for (size_t i = 0; i < list->count; i++) {
        text_add(&joined, i ? separator : "");
        text_add(&joined, list->items[i]);
    }
    return text_take(&joined);
}
