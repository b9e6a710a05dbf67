/* Printing what sweep_answer() gives. */
#pragma once

#include "cli/command.h"

void sweep_print(json_t *answer, enum format format);
