#include "site/hour_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "device/host.h"

/* About six hours of 335 PDUs that are read every second. */
#define MOST_WAITING_BYTES (128 * MIB)

struct open_hour {
    int64_t utc_ns;
    struct hour_encoder encoder;
    struct text waiting;
    bool begun;       /* the file has some of this encoder's text */
    off_t size_bytes; /* as we left it */
    bool used;        /* since the last durable flush */
};

static void drop_open_hour(struct open_hour *hour)
{
    drop_hour_encoder(&hour->encoder);
    drop_text(&hour->waiting);
}

void drop_hour_writer(struct hour_writer *writer)
{
    for (size_t i = 0; i < writer->hour_count; i++)
        drop_open_hour(&writer->hours[i]);
    free(writer->hours);
}

static struct open_hour *find_hour(struct hour_writer *writer, int64_t utc_ns)
{
    for (size_t i = writer->hour_count; i--;)
        if (writer->hours[i].utc_ns == utc_ns)
            return &writer->hours[i];
    struct open_hour *hour = APPEND(writer->hours, writer->hour_count);
    hour->utc_ns = utc_ns;
    return hour;
}

void hour_writer_add(struct hour_writer *writer, size_t number, const char *channel,
                     const struct site_reading *reading)
{
    /* A reset is kept whatever happens: without it the counter would be misread. */
    if (writer->waiting_bytes > MOST_WAITING_BYTES && !reading->reset) {
        writer->lost++;
        return;
    }
    struct open_hour *hour = find_hour(writer, hour_start_ns(reading->utc_ns));
    size_t before = hour->waiting.length;
    hour_encode(&hour->encoder, number, channel, reading, &hour->waiting);
    writer->waiting_bytes += hour->waiting.length - before;
    hour->used = true;
}

static void forget_start(struct text *text, size_t length)
{
    memmove(text->data, text->data + length, text->length - length + 1);
    text->length -= length;
}

/* The file is new to us, or has been removed or changed: only a new section can follow. */
static int join_file(struct open_hour *hour, int fd, off_t size_bytes, struct error *err)
{
    char last = '\n';
    if (hour->begun && hour->waiting.length) {
        const char *section = strstr(hour->waiting.data, "\n#");
        forget_start(&hour->waiting,
                     section ? (size_t)(section + 1 - hour->waiting.data) : hour->waiting.length);
    }
    if (!hour->waiting.length)
        drop_hour_encoder(&hour->encoder);
    hour->begun = false;
    if (size_bytes && pread(fd, &last, 1, size_bytes - 1) < 0)
        return error_from_errno(err, errno, "cannot read");
    return last == '\n' ? 0 : fd_write_all(fd, TORN_LINE_END, strlen(TORN_LINE_END), err);
}

static int append_waiting(struct open_hour *hour, int fd, bool durable, struct error *err)
{
    off_t size_bytes = lseek(fd, 0, SEEK_END);
    if (!hour->begun || size_bytes != hour->size_bytes) {
        if (join_file(hour, fd, size_bytes, err) < 0)
            return -1;
        hour->size_bytes = lseek(fd, 0, SEEK_END);
    }
    while (hour->waiting.length) {
        ssize_t count = write(fd, hour->waiting.data, hour->waiting.length);
        if (count < 0 && errno != EINTR)
            return error_from_errno(err, errno, "cannot write");
        if (count <= 0)
            continue;
        forget_start(&hour->waiting, (size_t)count);
        hour->size_bytes += count;
        hour->begun = true;
    }
    if (hour->waiting.capacity > MIB)
        drop_text(&hour->waiting);
    if (durable && fdatasync(fd) < 0 && errno != EINVAL)
        return error_from_errno(err, errno, "cannot write");
    return 0;
}

/* Opened anew each time, since closing is what shows the lines to other hosts on NFS. */
static int flush_hour(const char *workspace_folder, struct open_hour *hour, bool durable,
                      struct error *err)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC;
    AUTO(drop_memory) char *path = hour_path(workspace_folder, hour->utc_ns);
    int fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        AUTO(drop_memory) char *folder = path_parent(path);
        if (folder_make(folder, err) < 0)
            return -1;
        fd = open(path, flags, 0666);
    }
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    int status = append_waiting(hour, fd, durable, err);
    if (close(fd) < 0 && status == 0)
        status = error_from_errno(err, errno, "cannot write");
    return status < 0 ? error_wrap(err, "'%s'", path) : 0;
}

int hour_writer_flush(struct hour_writer *writer, bool durable, struct error *err)
{
    int status = 0;
    size_t kept = 0;
    writer->waiting_bytes = 0;
    for (size_t i = 0; i < writer->hour_count; i++) {
        struct open_hour *hour = &writer->hours[i];
        hour_encode_end(&hour->encoder, &hour->waiting);
        bool idle = !hour->used && !hour->waiting.length;
        if (idle) {
            drop_open_hour(hour);
            continue;
        }
        if ((durable || hour->waiting.length) &&
            flush_hour(writer->workspace_folder, hour, durable, err) < 0)
            status = -1;
        hour->used = hour->used && !durable;
        writer->waiting_bytes += hour->waiting.length;
        writer->hours[kept++] = *hour;
    }
    writer->hour_count = kept;
    if (!kept)
        free(TAKE(writer->hours));
    return status;
}

static int take_lock(int fd, const char *path, const char *workspace_folder, struct error *err)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    /* Unlike a lock of the open file, this kind cannot outlive us in a child that is starting. */
    if (fcntl(fd, F_SETLK, &whole) == 0)
        return 0;
    if (errno != EAGAIN && errno != EACCES) {
        error_from_errno(err, errno, "cannot lock '%s'", path);
        return error_hint(err, "this file system has no locks: record to another with --dir");
    }
    AUTO(drop_text) struct text holder = {0};
    file_tail(path, 1, &holder);
    error_set(err, ERR_SYSTEM, "%s is already recording in '%s'",
              holder.length ? holder.data : "another process", workspace_folder);
    return error_hint(err, "stop it first, or name another workspace with --dir");
}

int recording_lock(const char *workspace_folder, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace_folder, READINGS_FOLDER);
    AUTO(drop_memory) char *path = path_join(folder, "recorder.lock");
    if (folder_make(folder, err) < 0)
        return -1;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    if (take_lock(fd, path, workspace_folder, err) < 0) {
        close(fd);
        return -1;
    }
    /* The name is a courtesy, and a full disk no reason not to start. */
    AUTO(drop_memory) char *host = host_node_name();
    if (ftruncate(fd, 0) == 0)
        dprintf(fd, "process %d on %s\n", (int)getpid(), host);
    return fd;
}
