/* Whether a table's rows can be what they were read as: one workload across settings. */
#pragma once

#include "sweep/readout_columns.h"

/* What the rows said beyond their readout. Starts as {0}. */
struct readout_trail {
    int64_t *places;  /* of each row in the file */
    bool *blank;      /* for each row: its knobs' cells were all empty */
    uint64_t *labels; /* for each row and column: a hash of the cell, or 0 if it is missing */
    size_t place_count, blank_count, label_count;
};

void drop_readout_trail(struct readout_trail *trail);
/* Fails with ERR_INPUT and the options that mend it, or adds to the sheet's notes. */
MUST_CHECK int readout_review(struct readout_columns *columns, const struct readout *readout,
                              const struct readout_trail *trail, struct error *err);
/* Whether a column of that name is likely to tell workloads apart. */
bool header_names_workload(const char *header);
