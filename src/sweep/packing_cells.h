/* The cells of a packing table's current row, as numbers in W, J and s, and as a setting. */
#pragma once

#include <math.h>

#include "base/json.h"
#include "sweep/packing_columns.h"
#include "sweep/readout_table.h"
#include "table/column.h"

/* Starts as {0}, and must not be moved once it is open. */
struct packing_sheet {
    struct sheet sheet;
    struct packing_header *headers; /* for each column */
    struct number_column *numbers;  /* likewise */
    int place[ROLE_SINGLE_COUNT];   /* of each role's column, or -1 */
};

struct packing_cell {
    double value;    /* NaN if it is missing */
    double rounding; /* the share of the value that its last digit may hide */
};

/* The request's columns and units come before the headers'. Fails with ERR_INPUT if two columns
 * hold the same thing. */
MUST_CHECK int packing_sheet_open(const char *path, const struct readout_request *request,
                                  struct packing_sheet *out, struct error *err);
void drop_packing_sheet(struct packing_sheet *table);
/* Reads the roles from ROLE_JOBS on. Counts are whole, and nothing is negative. */
MUST_CHECK int packing_sheet_numbers(struct packing_sheet *table,
                                     struct packing_cell out[ROLE_SINGLE_COUNT], struct error *err);
/* NaN for 0 too, which is what spreadsheets and meters give where they have nothing. */
static inline double packing_cell_measured(struct packing_cell cell)
{
    return cell.value > 0 ? cell.value : NAN;
}
/* Adds the key of each ROLE_SETTING column whose cell is not empty. */
MUST_CHECK int packing_sheet_setting(struct packing_sheet *table, json_t *setting,
                                     struct error *err);
