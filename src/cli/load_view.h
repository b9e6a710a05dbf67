/* The answer of `load`, for people and for spreadsheets. */
#pragma once

#include "base/json.h"

void load_print_text(const json_t *answer, FILE *out);
void load_print_csv(const json_t *answer, FILE *out);
