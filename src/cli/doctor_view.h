/* Printing what `doctor` found. */
#pragma once

#include "base/json.h"

/* Prints the "checks" of a report under `heading`. */
void doctor_print_checks(const char *heading, const json_t *report);
/* Whether something that is there cannot be read or run. Knobs do not count: few may set them. */
bool doctor_found_trouble(const json_t *report);
