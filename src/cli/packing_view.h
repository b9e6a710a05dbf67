/* Printing what packing_make() gives. */
#pragma once

#include "cli/command.h"

/* On standard output, with `format_version` in JSON. CSV is the table of points. In text and CSV,
 * the answer's notes and warnings go to standard error. */
void packing_print(json_t *answer, enum format format);
