#include "archive/bundle_write.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"

/* Reading one file unpacks about this much. Smaller frames compress less well. */
enum { FRAME_BYTES = 512 * 1024 };

/* libarchive makes the tar. Its zstd filter can neither end a frame on request nor add a checksum.
 */
struct writer {
    int fd;
    struct archive *tar;
    ZSTD_CCtx *zstd;
    struct bundle written; /* only its frames */
    int64_t offset;        /* in the file */
    int64_t frame_bytes;   /* before compression; 0 between frames */
    struct error *err;
    bool failed; /* `err` is filled */
};

static void drop_writer(struct writer *writer)
{
    writer->failed = true;
    archive_write_free(writer->tar);
    ZSTD_freeCCtx(writer->zstd);
    drop_bundle(&writer->written);
}

static int squeeze(struct writer *writer, const void *bytes, size_t length, ZSTD_EndDirective end)
{
    char buffer[65536];
    ZSTD_inBuffer in = {bytes, length, 0};
    size_t pending;
    do {
        ZSTD_outBuffer out = {buffer, sizeof buffer, 0};
        pending = ZSTD_compressStream2(writer->zstd, &out, &in, end);
        if (ZSTD_isError(pending))
            return error_set(writer->err, ERR_SYSTEM, "zstd: %s", ZSTD_getErrorName(pending));
        if (fd_write_all(writer->fd, buffer, out.pos, writer->err) < 0)
            return -1;
        writer->offset += (int64_t)out.pos;
    } while (in.pos < in.size || (end == ZSTD_e_end && pending));
    return 0;
}

static la_ssize_t take_tar(struct archive *tar, void *context, const void *bytes, size_t length)
{
    (void)tar;
    struct writer *writer = context;
    /* After a failure the bytes are dropped, so that libarchive can still close and free itself. */
    writer->failed = writer->failed || squeeze(writer, bytes, length, ZSTD_e_continue) < 0;
    writer->frame_bytes += (int64_t)length;
    return (la_ssize_t)length;
}

static int check_tar(struct writer *writer, bool fine)
{
    const char *cause = archive_error_string(writer->tar);
    if (writer->failed)
        return -1;
    return fine ? 0 : error_set(writer->err, ERR_SYSTEM, "tar: %s", cause ? cause : "failed");
}

static int end_frame(struct writer *writer)
{
    if (!writer->frame_bytes)
        return 0;
    if (squeeze(writer, NULL, 0, ZSTD_e_end) < 0)
        return -1;
    struct bundle_frame *last = &writer->written.frames[writer->written.count - 1];
    last->length = writer->offset - last->offset;
    writer->frame_bytes = 0;
    return 0;
}

static int add_contents(struct writer *writer, const char *path, int64_t size_bytes)
{
    char buffer[65536];
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return error_from_errno(writer->err, errno, "cannot open '%s'", path);
    for (int64_t left = size_bytes; left > 0;) {
        ssize_t count =
            read(fd, buffer, left < (int64_t)sizeof buffer ? (size_t)left : sizeof buffer);
        if (count < 0)
            return error_from_errno(writer->err, errno, "cannot read '%s'", path);
        if (count == 0)
            return error_set(writer->err, ERR_SYSTEM, "'%s' shrank while it was read", path);
        if (check_tar(writer, archive_write_data(writer->tar, buffer, (size_t)count) == count) < 0)
            return -1;
        left -= count;
    }
    return 0;
}

static void drop_entry(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static int add_member(struct writer *writer, const char *folder, const char *name,
                      enum bundle_section section)
{
    AUTO(drop_memory) char *path = path_join(folder, name);
    AUTO(drop_entry) struct archive_entry *entry = archive_entry_new();
    char link[PATH_MAX] = "";
    struct stat info;
    if (lstat(path, &info) < 0 ||
        (S_ISLNK(info.st_mode) && readlink(path, link, sizeof link - 1) < 0))
        return error_from_errno(writer->err, errno, "cannot read '%s'", path);
    int64_t size_bytes = S_ISREG(info.st_mode) ? info.st_size : 0;
    archive_entry_copy_stat(entry, &info);
    archive_entry_set_size(entry, size_bytes);
    archive_entry_copy_pathname(entry, name);
    if (link[0])
        archive_entry_copy_symlink(entry, link);

    if (writer->frame_bytes + size_bytes > FRAME_BYTES && end_frame(writer) < 0)
        return -1;
    if (!writer->frame_bytes)
        *APPEND(writer->written.frames, writer->written.count) =
            (struct bundle_frame){writer->offset, 0, section, xstrdup(name)};
    if (check_tar(writer, archive_write_header(writer->tar, entry) == ARCHIVE_OK) < 0 ||
        (size_bytes && add_contents(writer, path, size_bytes) < 0))
        return -1;
    return check_tar(writer, archive_write_finish_entry(writer->tar) == ARCHIVE_OK);
}

int bundle_write(int fd, const char *folder, const struct strlist sections[2], struct error *err)
{
    AUTO(drop_writer) struct writer writer = {
        .fd = fd, .tar = archive_write_new(), .zstd = ZSTD_createCCtx(), .err = err};
    ZSTD_CCtx_setParameter(writer.zstd, ZSTD_c_checksumFlag, 1);
    /* GNU's format keeps names as bytes, in any locale. Without blocks, nothing is held back. */
    archive_write_set_format_gnutar(writer.tar);
    archive_write_set_bytes_per_block(writer.tar, 0);
    if (check_tar(&writer,
                  archive_write_open(writer.tar, &writer, NULL, take_tar, NULL) == ARCHIVE_OK) < 0)
        return -1;
    for (enum bundle_section section = BUNDLE_FRONT; section <= BUNDLE_BACK; section++) {
        for (size_t i = 0; i < sections[section].count; i++)
            if (add_member(&writer, folder, sections[section].items[i], section) < 0)
                return -1;
        if (end_frame(&writer) < 0)
            return -1;
    }
    /* The mark that ends a tar has a frame of its own, which the index leaves out. */
    if (check_tar(&writer, archive_write_close(writer.tar) == ARCHIVE_OK) < 0 ||
        squeeze(&writer, NULL, 0, ZSTD_e_end) < 0)
        return -1;
    AUTO(drop_text) struct text index = {0};
    bundle_add_index(writer.written.frames, writer.written.count, &index);
    return fd_write_all(fd, index.data, index.length, err);
}
