/* --help, made from the command and option tables. */
#pragma once

#include "cli/command.h"

void help_print_program(const char *program, const struct command *const *commands, FILE *out);
/* `topic` is NULL until the user has named one. `common` is the table that all commands take. */
void help_print_command(const char *program, const struct command *command,
                        const struct topic *topic, const struct option_spec *common, FILE *out);
