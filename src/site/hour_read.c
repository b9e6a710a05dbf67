#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "site/hour_file.h"

#define HEADER "# rackdyno readings, format_version "
enum { MOST_DIGITS = 17, MOST_NOTES = 20 };

/* A channel and kind, across all files. */
struct known_series {
    char *channel;
    void *target; /* what the visitor gave for it */
    bool begun;
    bool broken; /* a reading out of order was passed over since the last one */
    int64_t last_utc_ns;
};

/* What a section calls by a number. */
struct declared {
    size_t known;
    struct site_reading reading; /* its value is that of the line being read */
    double step;
    int64_t base;
};

struct hour_reader {
    struct period period;
    const struct recording_visitor *visitor;
    json_t *places; /* in `known`, by kind and channel */
    struct known_series *known;
    size_t known_count;
    size_t notes_given;
    char *buffer;

    /* Of the file being read. */
    struct declared *declared;
    size_t declared_count;
    int64_t hour_utc_ns, second_utc_ns;
    bool in_section; /* false after damage, which may have swallowed declarations */
    size_t line, bad_lines, first_bad_line, disordered;
};

struct hour_reader *hour_reader_new(struct period period, const struct recording_visitor *visitor)
{
    struct hour_reader *reader = xcalloc(1, sizeof *reader);
    reader->period = period;
    reader->visitor = visitor;
    reader->places = json_object();
    reader->buffer = xcalloc(MIB, 1);
    return reader;
}

void drop_hour_reader(struct hour_reader **reader)
{
    struct hour_reader *own = *reader;
    if (!own)
        return;
    for (size_t i = 0; i < own->known_count; i++)
        free(own->known[i].channel);
    json_decref(own->places);
    free(own->known);
    free(own->declared);
    free(own->buffer);
    free(own);
}

/* These return the first character after the number, or NULL if there is no number. */

static inline const char *scan_digits(const char *at, int64_t *out)
{
    const char *start = at;
    uint64_t number = 0;
    for (unsigned digit; (digit = (unsigned)(*at - '0')) < 10; at++)
        number = number * 10 + digit;
    *out = (int64_t)number;
    return at > start && at - start <= MOST_DIGITS ? at : NULL;
}

static inline const char *scan_integer(const char *at, int64_t *out)
{
    bool negative = *at == '-';
    at = scan_digits(at + negative, out);
    *out = at && negative ? -*out : *out;
    return at;
}

static const char *scan_real(const char *at, double *out)
{
    /* Up to 15 digits over a power of ten: both are exact, so the quotient is strtod()'s. */
    int64_t whole;
    int64_t fraction = 0;
    int64_t divisor = 1;
    const char *point = scan_digits(at, &whole);
    const char *end = point && *point == '.' ? scan_digits(point + 1, &fraction) : point;
    if (end && end - at <= 15 && *end != 'e') {
        for (const char *digit = point + 1; digit < end; digit++)
            divisor *= 10;
        *out = (double)(whole * divisor + fraction) / (double)divisor;
        return end;
    }
    char *rest = NULL;
    *out = *at > ' ' ? strtod(at, &rest) : NAN;
    return rest != at && isfinite(*out) ? rest : NULL;
}

static size_t find_series(struct hour_reader *reader, char kind, const char *channel, size_t length)
{
    AUTO(drop_memory) char *key = xformat("%c%.*s", kind, (int)length, channel);
    json_t *place = json_object_get(reader->places, key);
    if (place)
        return (size_t)json_integer_value(place);
    json_object_set_new_nocheck(reader->places, key, json_integer((json_int_t)reader->known_count));
    APPEND(reader->known, reader->known_count)->channel = xstrdup(key + 1);
    return reader->known_count - 1;
}

/* "= ID W|J RESOLUTION WRAP BASE CHANNEL" */
static bool read_declaration(struct hour_reader *reader, const char *at, const char *end)
{
    struct declared series = {0};
    int64_t id;
    if (at[1] != ' ' || !(at = scan_digits(at + 2, &id)) || id < 1 ||
        (size_t)id > reader->declared_count + 1 || *at != ' ')
        return false;
    char kind = at[1];
    if ((kind != 'W' && kind != 'J') || at[2] != ' ' ||
        !(at = scan_real(at + 3, &series.reading.resolution)) || *at != ' ' ||
        !(at = scan_real(at + 1, &series.reading.wrap_j)) || *at != ' ' ||
        !(at = scan_integer(at + 1, &series.base)) || *at++ != ' ' || at >= end ||
        memchr(at, '\0', (size_t)(end - at)))
        return false;
    series.reading.kind = kind == 'J' ? READING_ENERGY_J : READING_POWER_W;
    series.step = series.reading.resolution > 0 ? series.reading.resolution : 1;
    series.known = find_series(reader, kind, at, (size_t)(end - at));
    if ((size_t)id > reader->declared_count)
        APPEND(reader->declared, reader->declared_count);
    reader->declared[id - 1] = series;
    return true;
}

static inline void deliver(struct hour_reader *reader, struct declared *from, int64_t utc_ns)
{
    struct known_series *series = &reader->known[from->known];
    const struct recording_visitor *visitor = reader->visitor;
    if (utc_ns <= series->last_utc_ns) {
        series->broken = series->broken || utc_ns < series->last_utc_ns || from->reading.reset;
        reader->disordered += utc_ns < series->last_utc_ns;
        return;
    }
    from->reading.utc_ns = series->last_utc_ns = utc_ns;
    from->reading.reset |= series->broken && from->reading.kind == READING_ENERGY_J;
    series->broken = false;
    if (utc_ns < reader->period.from_utc_ns || utc_ns > reader->period.to_utc_ns)
        return;
    if (!series->begun)
        series->target = visitor->begin(visitor->context, series->channel, from->reading.kind);
    series->begun = true;
    if (series->target)
        visitor->take(series->target, &from->reading);
}

/* "ID MILLISECONDS VALUE..." Nothing of a line counts unless all of it is sound. */
static inline bool read_values(struct hour_reader *reader, const char *at, const char *end)
{
    int64_t id;
    int64_t ms;
    if (!(at = scan_digits(at, &id)) || *at != ' ' || !(at = scan_digits(at + 1, &ms)) || id < 1 ||
        ms > 999 || at == end || reader->second_utc_ns < 0)
        return false;
    size_t first = (size_t)id - 1;
    size_t next = first;
    for (; at < end; next++) {
        if (*at++ != ' ' || next >= reader->declared_count)
            return false;
        struct declared *series = &reader->declared[next];
        int64_t steps;
        if (*at == '=')
            at = scan_real(at + 1, &series->reading.value);
        else if ((at = scan_integer(at, &steps)))
            series->reading.value = (double)(series->base + steps) * series->step;
        if (!at || !isfinite(series->reading.value))
            return false;
        series->reading.reset = *at == 'r';
        at += *at == 'r';
    }
    for (size_t i = first; i < next; i++)
        deliver(reader, &reader->declared[i], reader->second_utc_ns + ms * NS_PER_MS);
    return true;
}

static bool read_second(struct hour_reader *reader, const char *at, const char *end)
{
    int64_t second;
    int64_t first_s = reader->hour_utc_ns / NS_PER_S;
    if (scan_digits(at + 1, &second) != end || second < first_s || second >= first_s + 3600)
        return false;
    reader->second_utc_ns = second * NS_PER_S;
    return true;
}

static void note_damage(struct hour_reader *reader)
{
    reader->first_bad_line = reader->bad_lines++ ? reader->first_bad_line : reader->line;
    reader->in_section = false;
}

/* `end` is the line's newline. */
static int read_line(struct hour_reader *reader, const char *at, const char *end, struct error *err)
{
    int64_t version;
    reader->line++;
    end -= end > at && end[-1] == '\r';
    if (*at == '#' && strncmp(at, HEADER, strlen(HEADER)) == 0 &&
        scan_digits(at + strlen(HEADER), &version) == end) {
        reader->in_section = true;
        reader->declared_count = 0;
        reader->second_utc_ns = -1;
        return format_version_check(version, err);
    }
    bool sound = reader->in_section && (*at == '='   ? read_declaration(reader, at, end)
                                        : *at == '@' ? read_second(reader, at, end)
                                                     : read_values(reader, at, end));
    if (!sound && end > at && end[-1] == TORN_LINE_END[0])
        reader->in_section = false;
    else if (!sound)
        note_damage(reader);
    return 0;
}

/* A last line without its newline is being written, or was cut short by a kill. */
static int read_lines(struct hour_reader *reader, int fd, struct error *err)
{
    for (size_t held = 0;;) {
        ssize_t count = read(fd, reader->buffer + held, MIB - held);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count ? error_from_errno(err, errno, "cannot read") : 0;
        const char *at = reader->buffer;
        const char *stop = at + held + count;
        for (const char *end; (end = memchr(at, '\n', (size_t)(stop - at))); at = end + 1)
            if (read_line(reader, at, end, err) < 0)
                return -1;
        held = (size_t)(stop - at);
        memmove(reader->buffer, at, held);
        if (held == MIB) {
            note_damage(reader);
            held = 0;
        }
    }
}

static void add_note(struct hour_reader *reader, struct strlist *notes, char *sentence)
{
    if (notes && ++reader->notes_given <= MOST_NOTES)
        strlist_add(notes, sentence);
    if (notes && reader->notes_given == MOST_NOTES + 1)
        strlist_add(notes, "more files of readings have such faults");
    free(sentence);
}

int hour_read(struct hour_reader *reader, const char *workspace_folder, int64_t hour_utc_ns,
              struct strlist *notes, struct error *err)
{
    AUTO(drop_memory) char *path = hour_path(workspace_folder, hour_utc_ns);
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_from_errno(err, errno, "cannot open '%s'", path);
    reader->hour_utc_ns = hour_utc_ns;
    reader->in_section = false;
    reader->line = reader->bad_lines = reader->disordered = 0;
    if (read_lines(reader, fd, err) < 0)
        return error_wrap(err, "'%s'", path);
    if (reader->bad_lines)
        add_note(reader, notes,
                 xformat("'%s' is damaged at line %zu; passed over %zu line%s", path,
                         reader->first_bad_line, reader->bad_lines, plural(reader->bad_lines)));
    if (reader->disordered)
        add_note(reader, notes,
                 xformat("'%s' goes back in time, as when a clock is set back; passed over %zu "
                         "reading%s",
                         path, reader->disordered, plural(reader->disordered)));
    return 0;
}
