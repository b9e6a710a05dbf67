/* The result of `measure`, for people. */
#pragma once

#include "base/json.h"

void measure_print_text(const json_t *result, FILE *out);
