/* Adding readings to a workspace's hour files. What the disk does not take waits in memory. */
#pragma once

#include "site/hour_file.h"

/* Starts as {.workspace_folder}. */
struct hour_writer {
    const char *workspace_folder;
    struct open_hour *hours;
    size_t hour_count;
    size_t waiting_bytes;
    size_t lost; /* readings for which there was no room in memory either */
};

void drop_hour_writer(struct hour_writer *writer);
/* Touches no file. `number` is as for hour_encode(). */
void hour_writer_add(struct hour_writer *writer, size_t number, const char *channel,
                     const struct site_reading *reading);
/* Writes what is waiting. After a failure, the next call goes on where this one stopped. `durable`
 * also waits for the disk. */
MUST_CHECK int hour_writer_flush(struct hour_writer *writer, bool durable, struct error *err);

/* Takes the lock of the workspace's one recorder, and returns a descriptor whose closing releases
 * it. So does the end of the process, however it comes. */
MUST_CHECK int recording_lock(const char *workspace_folder, struct error *err);
