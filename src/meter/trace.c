#include "meter/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/file.h"
#include "output/table.h"

#define HEADER                                                                                     \
    "format_version,time_utc,elapsed_s,meter,energy_j,power_w,clock_mhz,temp_c,util_pct,"          \
    "memory_power_w,throttle_reasons\n"

/* Over a minute of a large node at the default interval. Pages that stay unused cost nothing. */
enum { ROW_LIMIT = 8192, WRITE_BYTES = 32 * 1024 };

struct trace {
    char *path;
    int fd;
    struct strlist ids; /* as CSV fields */
    int64_t start_utc_ns;
    pthread_t writer;
    struct bell wake;
    atomic_bool closing;
    atomic_bool one_left; /* of the owner and the writer, the second to leave frees this */

    pthread_mutex_t lock; /* guards the next three */
    struct trace_row *waiting;
    size_t waiting_count, lost_count;

    struct trace_row *writing; /* the rest is the writer's until it ends */
    bool failed;
    struct error error;
};

static void free_trace(struct trace *trace)
{
    drop_fd(&trace->fd);
    drop_strlist(&trace->ids);
    free(trace->path);
    free(trace->waiting);
    free(trace->writing);
    free(trace);
}

static void leave(struct trace *trace)
{
    if (atomic_exchange(&trace->one_left, true))
        free_trace(trace);
}

/* Adds a comma and the value; printf would be most of the sampler's cost. One decimal always stays,
 * or a reader that guesses types from the first rows would round the later ones. */
static void add_field(struct text *line, double value, int decimals)
{
    char digits[32];
    char *start = digits + sizeof digits;
    if (fabs(value) < 1e12) {
        uint64_t scaled = (uint64_t)(fabs(value) * (decimals == 6 ? 1e6 : 1e3) + 0.5);
        for (; decimals > 1 && scaled % 10 == 0; decimals--)
            scaled /= 10;
        for (int place = 0; scaled || place <= decimals; place++, scaled /= 10) {
            if (place == decimals)
                *--start = '.';
            *--start = (char)('0' + scaled % 10);
        }
        if (value < 0)
            *--start = '-';
    }
    *--start = ',';
    text_add_bytes(line, start, (size_t)(digits + sizeof digits - start));
}

static void add_reasons(struct text *line, unsigned throttled)
{
    text_add(line, ",");
    for (unsigned bit = 0; throttled >> bit; bit++)
        if (throttled >> bit & 1)
            text_format(line, "%s%s", throttle_names[bit], throttled >> bit > 1 ? " " : "");
}

static void write_rows(struct trace *trace, size_t count)
{
    AUTO(drop_text) struct text lines = {0};
    char stamp[64] = "";
    for (size_t i = 0; i < count && !trace->failed; i++) {
        const struct trace_row *row = &trace->writing[i];
        if (i == 0 || row->elapsed_ns != row[-1].elapsed_ns)
            snprintf(stamp, sizeof stamp, "%d,%s", FORMAT_VERSION,
                     time_format(trace->start_utc_ns + row->elapsed_ns).text);
        text_add(&lines, stamp);
        add_field(&lines, ns_to_s(row->elapsed_ns), 6);
        text_add(&lines, ",");
        text_add(&lines, trace->ids.items[row->channel]);
        add_field(&lines, row->energy_j, 6);
        add_field(&lines, row->power_w, 3);
        add_field(&lines, row->clock_mhz, 3);
        add_field(&lines, row->temp_c, 3);
        add_field(&lines, row->util_pct, 3);
        add_field(&lines, row->memory_power_w, 3);
        add_reasons(&lines, row->throttled);
        text_add(&lines, "\n");
        if (lines.length >= WRITE_BYTES || i + 1 == count) {
            trace->failed = fd_write_all(trace->fd, lines.data, lines.length, &trace->error) < 0;
            lines.length = 0;
        }
    }
}

static void *run_writer(void *argument)
{
    struct trace *trace = argument;
    unsigned seen = 0;
    for (bool last = false; !last;) {
        bell_wait(&trace->wake, seen, clock_mono_ns() + NS_PER_S);
        seen = bell_rings(&trace->wake);
        last = trace->closing;
        pthread_mutex_lock(&trace->lock);
        struct trace_row *rows = trace->waiting;
        size_t count = trace->waiting_count;
        trace->waiting = trace->writing;
        trace->waiting_count = 0;
        pthread_mutex_unlock(&trace->lock);
        trace->writing = rows;
        write_rows(trace, count);
    }
    /* NFS reports a full disk only now. */
    if (close(trace->fd) < 0 && !trace->failed) {
        error_from_errno(&trace->error, errno, "cannot write");
        trace->failed = true;
    }
    trace->fd = -1;
    leave(trace);
    return NULL;
}

int trace_open(const char *path, struct trace **out, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_from_errno(err, errno, "cannot create the trace '%s'", path);
        if (err->kind != ERR_SYSTEM)
            err->kind = ERR_INPUT;
        return -1;
    }
    struct trace *trace = xcalloc(1, sizeof *trace);
    trace->path = xstrdup(path);
    trace->fd = fd;
    trace->waiting = xcalloc(ROW_LIMIT, sizeof *trace->waiting);
    trace->writing = xcalloc(ROW_LIMIT, sizeof *trace->writing);
    pthread_mutex_init(&trace->lock, NULL);
    if (fd_write_all(fd, HEADER, strlen(HEADER), err) < 0 ||
        background_start(run_writer, trace, &trace->writer, err) < 0) {
        free_trace(trace);
        return error_wrap(err, "the trace '%s'", path);
    }
    *out = trace;
    return 0;
}

size_t trace_add_channel(struct trace *trace, const char *id)
{
    struct text field = {0};
    csv_add_text(&field, id);
    strlist_adopt(&trace->ids, text_take(&field));
    return trace->ids.count - 1;
}

void trace_anchor(struct trace *trace, int64_t start_utc_ns)
{
    trace->start_utc_ns = start_utc_ns;
}

void trace_add(struct trace *trace, const struct trace_row *rows, size_t count)
{
    pthread_mutex_lock(&trace->lock);
    size_t before = trace->waiting_count;
    if (before + count <= ROW_LIMIT) {
        memcpy(trace->waiting + before, rows, count * sizeof *rows);
        trace->waiting_count += count;
    } else {
        trace->lost_count += count;
    }
    pthread_mutex_unlock(&trace->lock);
    if (before < ROW_LIMIT / 4 && before + count >= ROW_LIMIT / 4)
        bell_ring(&trace->wake);
}

int trace_close(struct trace *trace, struct error *err)
{
    if (!trace)
        return 0;
    trace->closing = true;
    bell_ring(&trace->wake);
    int result = 0;
    if (!background_join(trace->writer, 3 * NS_PER_S)) {
        result = error_set(err, ERR_SYSTEM, "its file system does not answer");
    } else if (trace->failed) {
        *err = trace->error;
        result = -1;
    } else if (trace->lost_count) {
        result = error_set(err, ERR_SYSTEM, "%zu rows came faster than they could be written",
                           trace->lost_count);
    }
    if (result < 0)
        error_wrap(err, "the trace '%s' is incomplete", trace->path);
    leave(trace);
    return result;
}
