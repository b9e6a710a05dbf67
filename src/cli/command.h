/* What a command is, and the main() that both programs share. */
#pragma once

#include "base/json.h"
#include "base/option.h"

/* The highest that applies is returned. */
enum exit_status { EXIT_FINE, EXIT_FINDING, EXIT_BAD_INPUT, EXIT_UNFINISHED };

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

struct command;

/* What --help, the man pages and the completion are made from. */
struct program {
    const char *name;
    const struct command *const *commands; /* ends with NULL */
    const struct option_spec *common;      /* the options that every command accepts */
};

struct invocation {
    const struct program *program;
    const void *args;       /* the struct that the command's option table filled */
    const void *topic_args; /* likewise for the topic, if the command has topics */
    struct strlist operands;
    enum format format;
    const char *workspace; /* --dir, else $RACKDYNO_DIR, else ./rackdyno-data */
    const char *db_folder; /* --db-dir, else $RACKDYNO_DB_DIR, else NULL */
};

/* A first operand that brings options of its own, as "triad" does for `probe`. */
struct topic {
    const char *name, *summary;
    const struct option_spec *options;
    size_t args_size;
};

struct command {
    const char *name; /* one word, or two: "govern simulate" */
    const char *summary;
    const char *operands; /* for the usage line: "[PLAN]" */
    const char *details;  /* optional lines for --help, each ending in a newline */
    const char *example;  /* without the program's name */
    const struct option_spec *options;
    size_t args_size;
    size_t min_operands, max_operands;
    bool csv;       /* it can print a table */
    bool workspace; /* --help shows --dir and --db-dir, which every command accepts */
    bool wraps;     /* the first operand starts another command line, so it ends our options */
    bool internal;  /* left out of --help: we call it ourselves, and it may change */
    /* Optional. Fills in the `index`-th topic, or returns false past the last. */
    bool (*topic)(size_t index, struct topic *out);
    /* Returns the exit status, or -1 with `err` filled. */
    int (*run)(const struct invocation *call, struct error *err);
};

/* `commands` ends with NULL. */
int cli_main(const char *program, const struct command *const *commands, int argc, char **argv);

/* Prints "LABEL: message" and the hint on standard error. */
void cli_report(const char *label, const struct error *err);
/* Prints "LABEL: sentence" for each, on standard error. */
void cli_report_each(const char *label, const struct strlist *sentences);
/* Prints text that may come from outside, with terminal control characters made harmless. */
PRINTF(2, 3) void cli_print(FILE *out, const char *format, ...);
void cli_print_json(const json_t *answer, FILE *out);
