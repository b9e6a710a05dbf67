/* What only the run's own shell knows, once its set-up is over: the modules that are loaded, and
 * which files the command's words stand for. */
#pragma once

#include "job/result.h"

/* Adds the script lines that write these facts into the attempt's folder. They run nothing of the
 * command's. */
void shell_facts_add_script(const struct attempt *attempt, struct text *script);
/* Moves the facts from the attempt's folder into a machine state. */
void shell_facts_collect(const struct attempt *attempt, json_t *state);
