#include "site/gauge_sort.h"

#include <errno.h>

#define ROOM_HINT "make room in /tmp, or sort the table by time"

/* A sorted batch in the file, and the part of it that is in memory. */
struct batch {
    size_t next, end; /* in the file */
    struct loose_reading *buffer;
    size_t used, filled;
};

void drop_reading_sorter(struct reading_sorter *sorter)
{
    free(TAKE(sorter->held));
    if (sorter->file)
        fclose(TAKE(sorter->file));
}

static int by_time(const void *a, const void *b)
{
    const struct loose_reading *left = a, *right = b;
    return (left->utc_ns > right->utc_ns) - (left->utc_ns < right->utc_ns);
}

static int spill(struct reading_sorter *sorter, struct error *err)
{
    array_sort(sorter->held, sorter->held_count, sizeof *sorter->held, by_time);
    if (!sorter->file)
        sorter->file = tmpfile();
    if (!sorter->file ||
        fwrite(sorter->held, sizeof *sorter->held, sorter->held_count, sorter->file) !=
            sorter->held_count ||
        fflush(sorter->file) != 0) {
        error_from_errno(err, errno, "cannot write a temporary file to sort the readings");
        return error_hint(err, ROOM_HINT);
    }
    sorter->spilled_count += sorter->held_count;
    sorter->held_count = 0;
    return 0;
}

int sorter_add(struct reading_sorter *sorter, struct loose_reading reading, struct error *err)
{
    if (!sorter->held)
        sorter->held = xreallocarray(NULL, sorter->batch, sizeof *sorter->held);
    if (sorter->held_count == sorter->batch && spill(sorter, err) < 0)
        return -1;
    sorter->held[sorter->held_count++] = reading;
    return 0;
}

static int refill(FILE *file, struct batch *batch, size_t room, struct error *err)
{
    size_t size = sizeof *batch->buffer;
    batch->used = 0;
    batch->filled = batch->end - batch->next < room ? batch->end - batch->next : room;
    if (pread(fileno(file), batch->buffer, batch->filled * size, (off_t)(batch->next * size)) !=
        (ssize_t)(batch->filled * size))
        return error_from_errno(err, errno, "cannot read the sorted readings back");
    batch->next += batch->filled;
    return 0;
}

static bool is_earlier(const struct batch *a, const struct batch *b)
{
    return a->buffer[a->used].utc_ns < b->buffer[b->used].utc_ns;
}

static void sift_down(struct batch *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
        if (!is_earlier(&heap[child], &heap[at]))
            return;
        struct batch parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

int sorter_drain(struct reading_sorter *sorter,
                 void (*take)(void *context, const struct loose_reading *reading), void *context,
                 struct error *err)
{
    if (!sorter->file) {
        array_sort(sorter->held, sorter->held_count, sizeof *sorter->held, by_time);
        for (size_t i = 0; i < sorter->held_count; i++)
            take(context, &sorter->held[i]);
        return 0;
    }
    if (spill(sorter, err) < 0)
        return -1;
    size_t count = (sorter->spilled_count + sorter->batch - 1) / sorter->batch;
    size_t room = sorter->batch / count + 1;
    AUTO(drop_memory) struct batch *heap = xcalloc(count, sizeof *heap);
    sorter->held = xreallocarray(sorter->held, count * room, sizeof *sorter->held);
    for (size_t i = count; i-- > 0;) {
        heap[i] =
            (struct batch){.next = i * sorter->batch,
                           .end = i + 1 < count ? (i + 1) * sorter->batch : sorter->spilled_count,
                           .buffer = sorter->held + i * room};
        if (refill(sorter->file, &heap[i], room, err) < 0)
            return -1;
        sift_down(heap, count, i);
    }
    while (count) {
        take(context, &heap->buffer[heap->used++]);
        if (heap->used == heap->filled && refill(sorter->file, heap, room, err) < 0)
            return -1;
        if (!heap->filled)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    return 0;
}
