/* Warnings about the rows of a packing table that contradict themselves or each other. */
#pragma once

#include "sweep/packing.h"
#include "sweep/packing_cells.h"

struct packing_review {
    const struct packing_sheet *table;
    struct strlist *warnings;
    json_t *first_rows; /* from each target and setting to the unknown cells of its first row */
    json_t *workloads;  /* from each target and column to the workload that it named first */
    bool *reported;     /* for each column: that it sets rows apart */
};

/* `table` is open. Both must outlive the review. */
struct packing_review packing_review_new(const struct packing_sheet *table,
                                         struct strlist *warnings);
void drop_packing_review(struct packing_review *review);
/* Its target, if it has one, and its setting. The caller frees it. */
NEVER_NULL char *packing_row_name(const struct packing_row *row);
/* Adds a warning that goes on from the current row's place. */
PRINTF(2, 3) void packing_review_warn(struct packing_review *review, const char *format, ...);
/* `row` was made from the current row, whose numbers are `cells`. Clears a figure that cannot be.
 */
void packing_review_row(struct packing_review *review, const struct packing_cell *cells,
                        struct packing_row *row);
/* After the last row. */
void packing_review_idles(struct packing_data *data);
