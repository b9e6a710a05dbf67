#include "probe/disk_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/env.h"
#include "base/file.h"
#include "probe/disk_data.h"
#include "probe/headroom.h"

static const char in_memory[] = "is in memory";
static const char on_network[] = "is network storage";

static const struct file_system {
    uint32_t magic;
    const char *name, *objection;
} file_systems[] = {
    {0x0000ef53, "ext", NULL},
    {0x58465342, "xfs", NULL},
    {0x9123683e, "btrfs", NULL},
    {0xf2f52010, "f2fs", NULL},
    {0xca451a4e, "bcachefs", NULL},
    /* These two can serve direct I/O from memory, which reads_reach_storage() finds out. */
    {0x2fc12fc1, "zfs", NULL},
    {0x794c7630, "overlay", NULL},
    {0x01021994, "tmpfs", in_memory},
    {0x858458f6, "ramfs", in_memory},
    {0x00006969, "nfs", on_network},
    {0x0bd00bd0, "lustre", on_network},
    {0x47504653, "gpfs", on_network},
    {0x19830326, "beegfs", on_network},
    {0x00c36400, "ceph", on_network},
    {0xff534d42, "cifs", on_network},
    {0xfe534d42, "smb", on_network},
    {0x01021997, "9p", on_network},
    {0x5346414f, "afs", on_network},
    {0xaad7aaea, "panfs", on_network},
    {0x65735546, "fuse", "may be network storage"},
};

static const struct file_system *file_system_find(uint32_t magic)
{
    static const struct file_system unknown = {0, NULL, "is not known to be a local disk"};
    for (size_t i = 0; i < COUNT_OF(file_systems); i++)
        if (file_systems[i].magic == magic)
            return &file_systems[i];
    return &unknown;
}

const char *disk_storage_objection(uint32_t magic, const char *device)
{
    if (device && (str_starts(device, "ram") || str_starts(device, "zram")))
        return in_memory;
    if (device && (str_starts(device, "nbd") || str_starts(device, "rbd")))
        return on_network;
    return file_system_find(magic)->objection;
}

void drop_disk_file(struct disk_file *file)
{
    drop_fd(&file->fd);
    free(TAKE(file->folder));
    free(TAKE(file->device));
    free(TAKE(file->objection));
    free(TAKE(file->basis));
    drop_strlist(&file->skipped);
    file->full = false;
    file->file_system = NULL;
    file->direct = false;
}

static char *device_name(const struct host *host, dev_t device)
{
    static const char key[] = "DEVNAME=";
    AUTO(drop_memory)
    char *facts = host_line(host, "sys/dev/block/%u:%u/uevent", major(device), minor(device));
    const char *name = facts ? strstr(facts, key) : NULL;
    if (!name)
        return NULL;
    name += strlen(key);
    return xstrndup(name, strcspn(name, "\n"));
}

/* Fails unless the user has asked for any storage. */
static int object(struct disk_file *file, const struct disk_wish *wish, const char *objection,
                  struct error *err)
{
    if (!file->objection)
        file->objection =
            xformat("'%s' (%s%s%s) %s", file->folder,
                    file->file_system ? file->file_system : "unknown file system",
                    file->device ? " on " : "", file->device ? file->device : "", objection);
    if (wish->any_storage)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "%s", file->objection);
    return error_hint(err, "set the option folder to one on a local disk, or set any-storage to "
                           "measure this one all the same");
}

/* A tenth is left, so that the node's other writers do not meet a full disk. */
static int check_room(const char *folder, uint64_t size_bytes, uint64_t free_bytes,
                      struct error *err)
{
    uint64_t room_bytes = free_bytes / 10 * 9;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < room_bytes)
        room_bytes = limit.rlim_cur;
    if (size_bytes <= room_bytes)
        return 0;
    error_set(err, ERR_DENIED, "'%s' has room for a file of %" PRIu64 " MiB, not %" PRIu64 " MiB",
              folder, room_bytes / MIB, size_bytes / MIB);
    return error_hint(err, "lower the option size, or set folder to one with more free space");
}

static int open_nameless(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    AUTO(drop_memory) char *path = path_join(folder, ".rackdyno-disk-XXXXXX");
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static long blocks_read(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_inblock : 0;
}

/* Accepting O_DIRECT proves nothing: an overlay on tmpfs, older ZFS and ext4 with data=journal all
 * do, and then answer from memory. The kernel's count of blocks read tells. */
static int reads_reach_storage(struct disk_file *file, struct error *err)
{
    _Alignas(DISK_PAGE_BYTES) char page[DISK_PAGE_BYTES];
    struct disk_data data;
    disk_data_init(&data, 0);
    disk_data_fill(&data, (struct disk_extent){.length_bytes = sizeof page}, page);
    if (fcntl(file->fd, F_SETFL, O_DIRECT) < 0)
        return 0;
    bool written = pwrite(file->fd, page, sizeof page, 0) >= 0;
    if (!written && errno == EINVAL && fcntl(file->fd, F_SETFL, 0) == 0)
        return 0;
    long before = blocks_read();
    if (!written || pread(file->fd, page, sizeof page, 0) < 0)
        return error_from_errno(err, errno, "cannot use a scratch file in '%s'", file->folder);
    file->direct = blocks_read() > before;
    return 0;
}

static int open_in(const struct host *host, const struct disk_wish *wish, const char *folder,
                   struct disk_file *file, struct error *err)
{
    struct statfs system;
    struct stat status;
    file->folder = xstrdup(folder);
    if (statfs(folder, &system) < 0 || stat(folder, &status) < 0) {
        error_from_errno(err, errno, "cannot use the folder '%s'", folder);
        if (wish->folder && err->kind == ERR_UNAVAILABLE)
            err->kind = ERR_DENIED;
        return error_hint(err, "set the option folder to one that exists on this node");
    }
    file->file_system = file_system_find((uint32_t)system.f_type)->name;
    file->device = device_name(host, status.st_dev);
    const char *objection = disk_storage_objection((uint32_t)system.f_type, file->device);
    if (objection && object(file, wish, objection, err) < 0)
        return -1;

    if (system.f_flags & ST_RDONLY) {
        error_set(err, ERR_SYSTEM, "'%s' is on a read-only file system", folder);
        return error_hint(err, "look for disk errors in the kernel's log; if it is meant to be so, "
                               "set the option folder to another");
    }

    uint64_t free_bytes = system.f_bavail * (uint64_t)system.f_frsize;
    uint64_t memory_bytes = objection == in_memory ? headroom_bytes(host) : UINT64_MAX;
    if (check_room(folder, wish->size_bytes, free_bytes < memory_bytes ? free_bytes : memory_bytes,
                   err) < 0) {
        file->full = system.f_bavail < system.f_blocks / 20;
        return -1;
    }
    file->fd = open_nameless(folder);
    if (file->fd < 0) {
        int code = errno;
        error_from_errno(err, code, "cannot make a scratch file in '%s'", folder);
        /* After an error, ext4 can refuse writes while it still shows as writable. */
        err->kind = code == EROFS ? ERR_SYSTEM : err->kind;
        return error_hint(err, "set the option folder to one that you may write to");
    }
    if (reads_reach_storage(file, err) < 0 ||
        (!file->direct && object(file, wish, "gives no direct I/O", err) < 0))
        return -1;
    /* Reserving it all at once keeps the file in few pieces. */
    if (fallocate(file->fd, 0, 0, (off_t)wish->size_bytes) < 0 && errno != EOPNOTSUPP) {
        error_from_errno(err, errno, "cannot reserve the scratch file in '%s'", folder);
        return error_hint(err, "lower the option size, or set folder to another");
    }
    return 0;
}

/* Many sites give each job a $TMPDIR of its own, and some a mount. So what is alike from run to run
 * is the place where its file system is mounted, less any number. */
static char *tmpdir_basis(const char *folder)
{
    AUTO(drop_memory) char *mount = realpath(folder, NULL);
    struct stat here;
    struct stat above;
    while (mount && mount[1] && stat(mount, &here) == 0) {
        AUTO(drop_memory) char *parent = path_parent(mount);
        if (stat(parent, &above) < 0 || above.st_dev != here.st_dev)
            break;
        free(mount);
        mount = TAKE(parent);
    }
    AUTO(drop_strlist) struct strlist pieces = {0};
    strlist_split(&pieces, mount ? mount : folder, "0123456789");
    AUTO(drop_memory) char *place = strlist_join(&pieces, "");
    return xformat("$TMPDIR on %s", place);
}

int disk_file_open(const struct host *host, const struct disk_wish *wish, struct disk_file *out,
                   struct error *err)
{
    if (wish->folder) {
        out->basis = xstrdup(wish->folder);
        return open_in(host, wish, wish->folder, out, err);
    }
    const char *const folders[] = {env_get("TMPDIR"), "/var/tmp", "/tmp"};
    AUTO(drop_strlist) struct strlist reasons = {0};
    enum error_kind kind = ERR_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (!folders[i])
            continue;
        if (open_in(host, wish, folders[i], out, err) == 0) {
            out->basis = i == 0 ? tmpdir_basis(folders[i]) : xstrdup(folders[i]);
            strlist_add_all(&out->skipped, &reasons);
            return 0;
        }
        /* A disk that fails or is full is the finding, and no reason to measure another. */
        if (err->kind == ERR_SYSTEM || out->full)
            return -1;
        kind = err->kind == ERR_DENIED ? ERR_DENIED : kind;
        strlist_add_new(&reasons, err->message);
        drop_disk_file(out);
    }
    AUTO(drop_memory) char *list = strlist_join(&reasons, "; ");
    error_set(err, kind, "no default folder will do: %s", list);
    return error_hint(err, "set the option folder to one on a local disk, lower size, or set "
                           "any-storage");
}
