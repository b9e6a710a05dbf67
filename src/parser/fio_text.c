/* fio's format "normal", of versions 2 and 3. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "parser/fio_groups.h"

struct scale {
    const char *suffix;
    double factor;
};

static const struct scale plain[] = {{"", 1}, {0}};
static const struct scale counts[] = {{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {0}};
static const struct scale times[] = {{"msec", 1e-3}, {0}};
static const struct scale rates[] = {
    {"B/s", 1},    {"KiB/s", 0x1p10}, {"MiB/s", 0x1p20}, {"GiB/s", 0x1p30}, {"TiB/s", 0x1p40},
    {"kB/s", 1e3}, {"MB/s", 1e6},     {"GB/s", 1e9},     {"TB/s", 1e12},    {0}};
/* Version 2 prints KB and means KiB. */
static const struct scale old_rates[] = {
    {"B/s", 1}, {"KB/s", 0x1p10}, {"MB/s", 0x1p20}, {"GB/s", 0x1p30}, {0}};

struct reader {
    const struct lines *lines;
    size_t index;
    struct fio_groups *groups;
    size_t group;
    bool in_status;           /* past the jobs, among the "Run status" lines */
    struct fio_flow *waiting; /* for the latency of the job line that was read last */
    double waiting_operations;
    bool totalled[FIO_MOST_GROUPS][FIO_DIRECTIONS];
};

/* Reads the number and unit that follow the last `label` of the line. */
static int read_amount(const struct reader *reader, const char *label, const struct scale *scales,
                       double *out, struct error *err)
{
    const char *start = NULL;
    for (const char *at = reader->lines->items[reader->index]; (at = strstr(at, label)); at++)
        start = at + strlen(label);
    if (!start)
        return error_bad_line(err, reader->index);
    start += strspn(start, " ");
    AUTO(drop_memory) char *digits = xstrndup(start, strspn(start, "0123456789."));
    const char *rest = start + strlen(digits);
    AUTO(drop_memory) char *suffix = xstrndup(rest, strcspn(rest, " ,:()"));
    rest += strlen(suffix);
    while (scales->suffix && !str_equal(scales->suffix, suffix))
        scales++;
    bool decimal_comma = rest[0] == ',' && isdigit((unsigned char)rest[1]);
    if (!scales->suffix || decimal_comma || (!*rest && line_is_open(reader->lines, reader->index)))
        return error_bad_line(err, reader->index);
    if (line_number(reader->lines, reader->index, digits, out, err) < 0)
        return -1;
    *out *= scales->factor;
    return 0;
}

static int read_job_flow(struct reader *reader, struct fio_flow *flow, struct error *err)
{
    bool old = strstr(reader->lines->items[reader->index], "runt=");
    double iops, time_s;
    if (read_amount(reader, old ? "iops=" : "IOPS=", counts, &iops, err) < 0 ||
        read_amount(reader, old ? "runt=" : "/", times, &time_s, err) < 0)
        return -1;
    flow->operations += iops * time_s;
    flow->longest_s = fmax(flow->longest_s, time_s);
    reader->waiting = flow;
    reader->waiting_operations = iops * time_s;
    return 0;
}

static int read_latency(struct reader *reader, struct error *err)
{
    const char *line = reader->lines->items[reader->index];
    double to_us = strstr(line, "(nsec)") ? 1e-3 : strstr(line, "(msec)") ? 1e3 : 1;
    double mean;
    if (read_amount(reader, "avg=", plain, &mean, err) < 0)
        return -1;
    reader->waiting->latency_sum_us += mean * to_us * reader->waiting_operations;
    reader->waiting = NULL;
    return 0;
}

static int read_flow(struct reader *reader, size_t direction, struct error *err)
{
    struct fio_flow *flow = &reader->groups->flows[reader->group][direction];
    if (reader->waiting)
        reader->waiting->latency_sum_us = NAN;
    reader->waiting = NULL;
    if (!reader->in_status)
        return read_job_flow(reader, flow, err);
    bool old = strstr(reader->lines->items[reader->index], "aggrb=");
    double rate;
    if (read_amount(reader, old ? "aggrb=" : "bw=", old ? old_rates : rates, &rate, err) < 0)
        return -1;
    flow->bytes = rate * flow->longest_s;
    reader->totalled[reader->group][direction] = true;
    return 0;
}

static int read_errors(const struct reader *reader, const char *label, struct parsed *out,
                       struct error *err)
{
    double number;
    if (read_amount(reader, label, plain, &number, err) < 0)
        return -1;
    return number > 0 ? parsed_reject(out, "fio reports an error on line %zu: %.200s",
                                      reader->index + 1, reader->lines->items[reader->index])
                      : 0;
}

static int read_line(struct reader *reader, struct parsed *out, struct error *err)
{
    const char *line = reader->lines->items[reader->index];
    bool job = strstr(line, "(groupid=");
    if (job && reader->in_status)
        return error_second_run(err, reader->index);
    if (job || str_starts(line, "Run status group")) {
        double number;
        reader->in_status = !job;
        if (read_amount(reader, job ? "(groupid=" : "group", plain, &number, err) < 0 ||
            fio_group_open(reader->groups, number, &reader->group, err) < 0)
            return -1;
        return job ? read_errors(reader, "): err=", out, err) : 0;
    }
    if (str_starts(line, "errors") && strstr(line, "total="))
        return read_errors(reader, "total=", out, err);
    if (reader->waiting && str_starts(line, "lat (") && strstr(line, "avg="))
        return read_latency(reader, err);
    for (size_t i = 0; reader->groups->count && i < FIO_DIRECTIONS; i++) {
        size_t length = strlen(fio_directions[i]);
        if (strncasecmp(line, fio_directions[i], length) == 0 &&
            line[length + strspn(line + length, " ")] == ':' && !strstr(line, "(g="))
            return read_flow(reader, i, err);
    }
    return 0;
}

int fio_text_read(const struct lines *lines, struct fio_groups *groups, struct parsed *out,
                  struct error *err)
{
    struct reader reader = {.lines = lines, .groups = groups};
    for (; reader.index < lines->count && !out->invalid; reader.index++)
        if (read_line(&reader, out, err) < 0)
            return -1;
    bool whole = reader.in_status;
    for (size_t group = 0; group < groups->count; group++)
        for (size_t i = 0; i < FIO_DIRECTIONS; i++)
            whole = whole && reader.totalled[group][i] == (groups->flows[group][i].longest_s > 0);
    return whole || out->invalid ? 0 : error_cut_short(err, "a job or its \"Run status\"");
}
