/* The answers of `govern simulate`, on standard output. */
#pragma once

#include "cli/command.h"

void simulate_print_study(const json_t *answer, enum format format);
void simulate_print_check(const json_t *answer, enum format format);
