/* Attributes, clean-up helpers and allocation: what every file needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(fn) __attribute__((cleanup(fn)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The version of every file and JSON answer that we write. */
#define FORMAT_VERSION 1

static inline void drop_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* For a variable of any pointer type that came from malloc. */
static inline void drop_memory(void *variable)
{
    free(*(void **)variable);
}

/* Hands a pointer on and clears the AUTO variable that held it. */
#define TAKE(variable) ((__typeof__(variable))take_pointer(&(variable)))
static inline void *take_pointer(void *variable)
{
    void *taken = *(void **)variable;
    *(void **)variable = NULL;
    return taken;
}

/* These abort when memory runs out. Every input has a size limit, and every file is committed by
 * a rename, so that is no worse than the kernel's OOM kill and spares each caller a branch.
 * Buffers whose size a user chooses (a probe's arrays) must use mmap or malloc and fail cleanly. */
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF(1, 2) char *xformat(const char *format, ...);
/* NULL gives NULL. */
char *xstrdup(const char *text);

/* Adds a zeroed element to the heap array `items`, which holds `count`, and gives its address.
 * Pointers into the array do not survive. The array must have been grown only by APPEND. */
#define APPEND(items, count)                                                                       \
    ((__typeof__(items))array_append(&(items), &(count), sizeof(__typeof__(*(items)))))
NEVER_NULL void *array_append(void *items_variable, size_t *count, size_t size);

/* qsort that accepts an empty array at NULL. */
void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
