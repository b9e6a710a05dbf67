/* The disk probe's scratch file, and which storage may hold it. */
#pragma once

#include "device/host.h"

struct disk_wish {
    const char *folder; /* NULL for the first that will do of $TMPDIR, /var/tmp and /tmp */
    uint64_t size_bytes;
    bool any_storage; /* accept what is not a local disk with direct I/O */
};

/* Starts as {.fd = -1}. */
struct disk_file {
    int fd; /* it has no name, so it vanishes however the process ends */
    char *folder;
    char *device;            /* "nvme0n1p2", or NULL if unknown */
    const char *file_system; /* "xfs", or NULL if unknown */
    bool direct;             /* reads are known to reach the storage */
    char *objection;         /* NULL, or why only `any_storage` let it pass */
    char *basis;             /* names the folder in a way that is alike from job to job */
    struct strlist skipped;  /* why each default folder before this one would not do */
    bool full;               /* it failed for lack of room, on a disk that has next to none */
};

/* Opens an empty file of the wished size, having written one page to try it. Fails with
 * ERR_UNAVAILABLE if the storage is of the wrong kind, ERR_DENIED if it is short of room or closed
 * to us or the named folder is missing, and ERR_SYSTEM if it is read-only or fails. */
MUST_CHECK int disk_file_open(const struct host *host, const struct disk_wish *wish,
                              struct disk_file *out, struct error *err);
void drop_disk_file(struct disk_file *file);

/* NULL for a local disk, else what it is instead. `magic` is from statfs; `device` may be NULL. */
const char *disk_storage_objection(uint32_t magic, const char *device);
