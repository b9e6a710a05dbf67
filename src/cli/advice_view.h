/* Printing what advice_make() gives. */
#pragma once

#include "cli/command.h"

/* On standard output. CSV is the table of points, with notes and warnings on standard error. */
void advice_print(json_t *answer, enum format format);
