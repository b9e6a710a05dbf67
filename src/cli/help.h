/* --help, made from the command and option tables. */
#pragma once

#include "cli/command.h"

void help_print_program(const struct program *program, FILE *out);
/* `topic` is NULL until the user has named one. */
void help_print_command(const struct program *program, const struct command *command,
                        const struct topic *topic, FILE *out);
