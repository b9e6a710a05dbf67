/* Printing what overview_make() gives. */
#pragma once

#include "cli/command.h"
#include "store/workspace.h"

/* A row for each overview in the array. */
void status_print_table(const json_t *overviews, enum format format);
/* The answer of a command that deals with one campaign. */
void status_print_one_json(json_t *overview);
/* A few lines: its state, what is still queued, and the commands that go on with it. */
void status_print_brief(const struct invocation *call, const struct workspace *workspace,
                        const json_t *overview, FILE *out);
/* A row for each job that is queued or running. */
void status_print_jobs(const json_t *overview);
