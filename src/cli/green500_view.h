/* The answers of green500 and of green500 plan, as text. */
#pragma once

#include "base/json.h"

void green500_print(const json_t *answer);
/* Without the template. */
void green500_print_plan(const json_t *answer);
