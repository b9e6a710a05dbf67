/* Man pages in roff, made from the command and option tables. */
#pragma once

#include "base/text.h"
#include "cli/command.h"

/* "rackdyno-govern-trial", or the program's own name if `command` is NULL. Free it. */
NEVER_NULL char *manual_page_name(const struct program *program, const struct command *command);
/* Adds the command's page, or the program's if `command` is NULL. Pages carry no date, so that
 * packages are reproducible. */
void manual_page_add(struct text *out, const struct program *program,
                     const struct command *command);
