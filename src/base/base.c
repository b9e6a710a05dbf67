#include "base/base.h"

#include <stdarg.h>
#include <string.h>

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("error: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return or_abort(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *xstrndup(const char *text, size_t length)
{
    return or_abort(strndup(text, length));
}

char *xstrdup(const char *text)
{
    return text ? or_abort(strdup(text)) : NULL;
}

char *xformat(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(length < 0 ? NULL : text);
}

void *array_append(void *items_variable, size_t *count, size_t size)
{
    char **items = items_variable;
    /* The capacity is the next power of two, so it need not be stored. */
    if ((*count & (*count - 1)) == 0)
        *items = xreallocarray(*items, *count ? *count * 2 : 1, size);
    return memset(*items + (*count)++ * size, 0, size);
}

void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
