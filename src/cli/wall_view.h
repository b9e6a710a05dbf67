/* A check's wall power, for people. */
#pragma once

#include "site/wall.h"

/* Prints a row for each benchmark whose nodes' power is known, and nothing if there is none. */
void wall_print_summary(const struct runs *runs, const struct wall_powers *walls);
