#include "meter/cpu_load.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

/* The columns after the eighth count guests' time a second time. */
enum { COLUMN_IDLE = 3, COLUMN_IO_WAIT = 4, COLUMN_STOLEN = 7, COLUMNS = 8 };

struct ticks {
    uint64_t busy, all;
};

void drop_cpu_load(struct cpu_load **load)
{
    struct cpu_load *self = TAKE(*load);
    if (!self)
        return;
    drop_fd(&self->fd);
    drop_cpus(&self->cpus);
    free(self->buffer);
    free(self);
}

int cpu_load_open(const struct host *host, bool ours_only, struct cpu_load **out, struct error *err)
{
    AUTO(drop_cpu_load) struct cpu_load *load = xcalloc(1, sizeof *load);
    load->util_pct = NAN;
    load->fd = host_open_file(host, "proc/stat", err);
    if (load->fd < 0)
        return error_hint(err, "mount /proc");
    if (ours_only && cpus_allowed(&load->cpus, err) < 0)
        return -1;
    load->buffer_bytes = 4096;
    load->buffer = xcalloc(load->buffer_bytes, 1);
    *out = TAKE(load);
    return 0;
}

/* In one call, so that all lines are of one moment. The buffer grows until the file fits. */
static int read_stat(struct cpu_load *load, struct error *err)
{
    for (;;) {
        ssize_t length = pread(load->fd, load->buffer, load->buffer_bytes, 0);
        if (length < 0)
            return error_from_errno(err, errno, "cannot read /proc/stat");
        if ((size_t)length < load->buffer_bytes) {
            load->buffer[length] = '\0';
            return 0;
        }
        load->buffer = xreallocarray(load->buffer, load->buffer_bytes, 2);
        load->buffer_bytes *= 2;
    }
}

static void add_columns(char *text, struct ticks *ticks)
{
    for (int column = 0; column < COLUMNS && *text == ' '; column++) {
        uint64_t count = strtoull(text, &text, 10);
        ticks->all += count;
        if (column != COLUMN_IDLE && column != COLUMN_IO_WAIT && column != COLUMN_STOLEN)
            ticks->busy += count;
    }
}

int cpu_load_update(struct cpu_load *load, struct error *err)
{
    if (read_stat(load, err) < 0)
        return -1;
    struct ticks node = {0};
    struct ticks ours = {0};
    size_t next = 0;
    load->node_cpu_count = 0;
    for (char *line = load->buffer; str_starts(line, "cpu"); line += *line == '\n') {
        line += strlen("cpu");
        if (isdigit((unsigned char)*line)) {
            unsigned long cpu = strtoul(line, &line, 10);
            load->node_cpu_count++;
            while (next < load->cpus.count && load->cpus.ids[next] < cpu)
                next++;
            if (next < load->cpus.count && load->cpus.ids[next] == cpu)
                add_columns(line, &ours);
        } else {
            add_columns(line, &node);
        }
        line = strchrnul(line, '\n');
    }
    /* A container may number its CPUs afresh, and then shows only ours. */
    struct ticks now = ours.all ? ours : node;
    if (!now.all)
        return error_set(err, ERR_SYSTEM, "/proc/stat holds no CPU times");
    /* The counts step back when a CPU goes offline. */
    if (now.all > load->all_ticks && now.busy >= load->busy_ticks)
        load->util_pct = fmin(100, 100 * (double)(now.busy - load->busy_ticks) /
                                       (double)(now.all - load->all_ticks));
    load->busy_ticks = now.busy;
    load->all_ticks = now.all;
    return 0;
}
