/* The commands and their options as a reader meets them, in --help, man pages and completion. */
#pragma once

#include "base/text.h"
#include "cli/command.h"

/* Commands that serve one job. */
struct catalog_group {
    const char *title;
    const struct command **commands; /* ends with NULL */
};

/* A program's public commands. Groups without any are left out. */
struct catalog {
    struct catalog_group *groups;
    size_t count;
};

struct catalog catalog_new(const struct program *program);
void drop_catalog(struct catalog *catalog);
/* The page of the manual that covers the command, as "docs/plans.md", or NULL. Free it. */
char *catalog_page(const struct command *command);

/* An option in words. */
struct catalog_option {
    const struct option_spec *spec;
    char *meaning;          /* with the choices and the default */
    struct strlist choices; /* empty if it takes any value */
};

struct catalog_options {
    struct catalog_option *items;
    size_t count;
};

/* Adds those of a table, which may be NULL. */
void catalog_options_add(struct catalog_options *options, const struct option_spec *specs);
/* Adds those of the program's common options that mean something to the command. */
void catalog_options_add_common(struct catalog_options *options, const struct program *program,
                                const struct command *command);
void drop_catalog_options(struct catalog_options *options);
