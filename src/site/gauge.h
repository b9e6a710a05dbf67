/* The readings of a few channels over a short time, held in memory, and the energy that they show.
 */
#pragma once

#include "site/reading.h"
#include "table/sheet.h"

/* One channel's readings of one kind, in order of time, each moment once. */
struct gauge {
    char *channel; /* a recorded channel, a file's column as headed, or a long table's key */
    enum reading_kind kind;
    struct site_reading *readings;
    size_t count;
};

/* Starts as {0}. */
struct gauges {
    struct gauge *items;
    size_t count;
    bool device_only;     /* they are a GPU's or CPU's own sensors, as in an nvidia-smi log */
    bool steps_pooled;    /* the counters serve together, so none is warned of for its step */
    struct strlist notes; /* sentences about what was assumed or passed over */
};

void drop_gauges(struct gauges *gauges);

struct gauge_file {
    const char *path;
    struct sheet_options sheet;
    const char *unit;        /* "W", "kW", "J", "Wh", "kWh"; NULL to go by the headers */
    const char *time_column; /* NULL to find it */
    struct strlist columns;  /* empty for every one that holds power or energy */
    /* What tells a long table's channels apart: empty to find it, or "none". */
    struct strlist channel_columns;
    struct strlist where; /* "COLUMN=VALUE": only such rows are read */
    int64_t interleaved;  /* so many unnamed channels take turns, row by row; 0 to find out */
    double wrap;          /* where the counters return to zero, in their own unit; 0 if unknown */
};

/* Each keeps the readings within `period` and a margin, so that its edges can be interpolated. */
MUST_CHECK int gauges_from_file(const struct gauge_file *file, struct period period,
                                struct gauges *out, struct error *err);
/* Both kinds of each channel in `channels`; of every whole meter if that is empty. */
MUST_CHECK int gauges_from_recording(const char *workspace_folder, const struct strlist *channels,
                                     struct period period, struct gauges *out, struct error *err);

struct gauge_account {
    double energy_j, mean_power_w; /* of the covered time; NaN if there is none */
    double coverage;               /* 0 to 1 */
    double step_j;                 /* a counter's smallest step, as declared or seen; else NaN */
    size_t resets, wraps;
};

/* Interpolates at the period's edges, and leaves out gaps and the intervals that hold a reset. A
 * counter counts on through a gap, so one that lies wholly within the period is covered. An open
 * end of the period stands for the gauge's first or last reading. integrator.h has the rules. */
struct gauge_account gauge_account(const struct gauge *gauge, struct period period);
/* The place of the first reading at or after that moment; `count` if there is none. */
size_t gauge_first_from(const struct gauge *gauge, int64_t utc_ns);
/* NULL if there is none. */
const struct gauge *gauges_find(const struct gauges *gauges, const char *channel,
                                enum reading_kind kind);
/* Whether these channels' counters serve for their sum, though each alone may be too coarse: they
 * cover as much as the power does, and their steps add up as independent errors. */
bool gauges_counters_serve(const struct gauges *gauges, const struct strlist *channels,
                           struct period period);
/* Of the channel's gauges, the one that says most about the period: the counter, unless it is too
 * coarse or covers less. NULL if there is none. */
const struct gauge *gauges_best(const struct gauges *gauges, const char *channel,
                                struct period period);
/* Adds a sentence for each counter that is too coarse for the period, and for each unit that looks
 * wrong, by itself or beside the other channels, and for a channel that seems to sum the others. */
void gauges_warn(const struct gauges *gauges, struct period period, struct strlist *warnings);
