/* Printing a trial. */
#pragma once

#include "base/json.h"

/* Of the answer of a dry run. */
void trial_print_plan(const json_t *answer);
/* Of trial.json, with "folder". */
void trial_print_result(const json_t *answer);
