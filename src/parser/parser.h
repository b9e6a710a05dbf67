/* The built-in readers of other benchmarks' output. docs/parsers.md lists what each gives. */
#pragma once

#include "base/metric.h"
#include "parser/lines.h"

#define OUTPUT_LIMIT_BYTES ((size_t)64 << 20)

/* Starts as {0}. */
struct parsed {
    struct metrics metrics; /* the headline first; none if the result is invalid */
    char *invalid;          /* why the benchmark's own check rejects the result, or NULL */
    json_t *details;        /* an object of what is kept but is no figure of merit */
    struct strlist warnings;
};

void drop_parsed(struct parsed *parsed);
/* Marks the result invalid. The first reason stays. Returns 0: the output was understood. */
PRINTF(2, 3) int parsed_reject(struct parsed *parsed, const char *format, ...);

struct parser_ops {
    const char *name;
    const char *tool;   /* as its makers spell it */
    const char *wanted; /* which of the tool's outputs to give, as a hint */
    /* Whether this tool wrote any of it. */
    bool (*recognise)(const struct lines *lines);
    /* Adds at least one metric, or rejects the result, or fails. */
    int (*read)(const struct lines *lines, struct parsed *out, struct error *err);
};

extern const struct parser_ops hpl_parser, hpcg_parser, stream_parser, bwbench_parser, osu_parser,
    nccl_parser, fio_parser, gromacs_parser, amber_parser, firestarter_parser, likwid_parser,
    prmon_parser;
/* Ends with NULL. */
extern const struct parser_ops *const parsers[];

/* NULL, with the near miss in `err`, if there is none. */
const struct parser_ops *parser_find(const char *name, struct error *err);
/* Fails with ERR_INPUT, leaving `out` empty, on output that is empty, cut short, garbled or another
 * tool's. An invalid result is no failure. */
MUST_CHECK int parser_run(const struct parser_ops *parser, const struct lines *lines,
                          struct parsed *out, struct error *err);
