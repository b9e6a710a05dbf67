/* Turning a table's spare columns into labels of its targets. */
#pragma once

#include "base/json.h"
#include "store/counts.h"
#include "table/sheet.h"

#define LABEL_MAX_VALUES 1000

/* Starts as {0}. */
struct import_labels {
    struct label_column *columns;
    size_t count;
};

/* Does nothing if the column has no name, or the name of an earlier one. */
void import_labels_add_column(struct import_labels *labels, const struct sheet *sheet,
                              size_t index);
/* Counts the current row. Targets are numbered from 0. */
void import_labels_count(struct import_labels *labels, const struct sheet *sheet, size_t target);
/* Each target's most frequent value in each column that has at most LABEL_MAX_VALUES, as
 * {target: {key: value}}. Adds those columns' keys to `keys`. */
NEVER_NULL json_t *import_labels_json(const struct import_labels *labels,
                                      const struct strlist *targets, struct strlist *keys);
void drop_import_labels(struct import_labels *labels);
