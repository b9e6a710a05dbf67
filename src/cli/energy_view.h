/* Printing the answer of `energy`. */
#pragma once

#include "cli/command.h"

/* `by` is the kind of rows in the table: "rack", "subsystem", "node" or "channel". */
void energy_print(const json_t *answer, const char *by, enum format format);
