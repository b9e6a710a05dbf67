/* Printing what advice_make() gives. */
#pragma once

#include "cli/command.h"

/* On standard output. CSV is the table of points. */
void advice_print(json_t *answer, enum format format);
