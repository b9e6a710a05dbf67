/* The answers of `knob`, as text. */
#pragma once

#include "cli/command.h"

/* `format` is text or CSV. */
void knob_print_list(const json_t *answer, enum format format);
void knob_print_settings(const json_t *answer);
/* A line for each of recovery_run()'s reports; without `all`, only for what was to be restored. */
void knob_print_reports(const json_t *reports, bool all, FILE *out);
