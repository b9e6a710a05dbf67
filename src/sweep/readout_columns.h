/* Which of a table's columns holds what. */
#pragma once

#include "knob/knob.h"
#include "sweep/readout_table.h"
#include "table/column.h"

enum column_use { USE_NONE, USE_READING, USE_KNOB, USE_PARAM, USE_TARGET, USE_OTHER };

struct column_role {
    enum column_use use;
    const struct knob *knob; /* for USE_KNOB */
    struct number_column numbers;
    bool trusted; /* its unit was stated in a way that vouches for an unusual magnitude */
};

/* Starts as {0}. A place is -1 if there is no such column. */
struct readout_columns {
    struct sheet sheet;
    const struct readout_request *request;
    struct column_role *roles; /* one for each column */
    int readings[READING_COUNT];
    int *targets; /* whose cells, joined by '/', name the target */
    size_t target_count;
    int uuid, boundary, estimated;
    bool ours;           /* `sweep` or `fit` printed it */
    bool has_perf;       /* as a rate or a time */
    bool perf_from_time; /* else the time, if any, only turns energy into power */
};

/* "clock", as in --clock-column. */
extern const char *const reading_names[READING_COUNT];

MUST_CHECK int readout_columns_open(const char *path, const struct readout_request *request,
                                    struct readout_columns *out, struct error *err);
void drop_readout_columns(struct readout_columns *columns);
/* Whether one of the header's words is among the `words`, which spaces separate. */
bool header_has_word(const char *header, const char *words);
