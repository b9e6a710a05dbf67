/* The text of a file that holds an hour's readings. docs/record.md has the format. */
#pragma once

#include "base/text.h"
#include "site/recording.h"

#define READINGS_FOLDER "readings"
/* Ends a line that a writer left unfinished, so that the next one can go on. */
#define TORN_LINE_END "!\n"

/* The start of the hour that holds the moment. */
int64_t hour_start_ns(int64_t utc_ns);
/* The caller frees it. */
NEVER_NULL char *hour_path(const char *workspace_folder, int64_t hour_utc_ns);
/* Whether a file can hold it: a finite value, at a time from 1970 to 2200. */
bool hour_can_hold(const struct site_reading *reading);

/* Starts as {0}, and then begins a new section, so it can add to any file. */
struct hour_encoder {
    struct encoded_series *series; /* by the caller's number */
    size_t series_count;
    size_t declared; /* in this section */
    int64_t section_s, marked_s;
    int64_t line_ms;
    size_t line_next; /* the series that the open line would go on with; 0 if none is open */
};

void drop_hour_encoder(struct hour_encoder *encoder);
/* Adds the reading to `out`. `number` is small, and stands for this channel and kind throughout. */
void hour_encode(struct hour_encoder *encoder, size_t number, const char *channel,
                 const struct site_reading *reading, struct text *out);
/* Ends the open line, after which `out` can be written. */
void hour_encode_end(struct hour_encoder *encoder, struct text *out);

/* Reads files in order of time, keeping recording_scan()'s promises across them. */
struct hour_reader;

NEVER_NULL struct hour_reader *hour_reader_new(struct period period,
                                               const struct recording_visitor *visitor);
void drop_hour_reader(struct hour_reader **reader);
/* A missing file is an empty one. `notes` may be NULL. */
MUST_CHECK int hour_read(struct hour_reader *reader, const char *workspace_folder,
                         int64_t hour_utc_ns, struct strlist *notes, struct error *err);
