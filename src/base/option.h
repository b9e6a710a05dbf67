/* Typed settings described once, in a table. The command line, --help and a probe's "options" in
 * a plan all work from these tables. Defaults are text, checked like a user's. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char *, which points into the caller's text */
    OPTION_LIST,     /* struct strlist: one item each time that the option is given */
    OPTION_CHOICE,   /* int: the place in `choices` */
    OPTION_INTEGER,  /* int64_t */
    OPTION_NUMBER,   /* double; WATTS may end in W, and PCT in % */
    OPTION_DURATION, /* int64_t, ns */
    OPTION_SIZE,     /* int64_t, bytes */
};

/* A table ends with an entry that has no name. */
struct option_spec {
    const char *name;       /* "time-limit"; a plan may also spell it "time_limit" */
    const char *value_name; /* for --help; a flag has none */
    const char *fallback;   /* the default; NULL leaves the field zero */
    const char *help;
    /* NULL-terminated. An option of another type than OPTION_CHOICE has them only for Tab. */
    const char *const *choices;
    const char *min, *max; /* bounds of a numeric option, as text; NULL for none */
    enum option_type type;
    size_t offset;
};

/* The generic selection stops the build if the field's type does not suit the option's. */
#define OPT_FIELD(kind, pointer, args, field)                                                      \
    .type = (kind), .offset = _Generic(&((args *)0)->field, pointer : offsetof(args, field))
#define OPT_FLAG(args, field) OPT_FIELD(OPTION_FLAG, bool *, args, field)
#define OPT_TEXT(args, field) OPT_FIELD(OPTION_TEXT, const char **, args, field)
#define OPT_LIST(args, field) OPT_FIELD(OPTION_LIST, struct strlist *, args, field)
#define OPT_CHOICE(args, field) OPT_FIELD(OPTION_CHOICE, int *, args, field)
#define OPT_INTEGER(args, field) OPT_FIELD(OPTION_INTEGER, int64_t *, args, field)
#define OPT_NUMBER(args, field) OPT_FIELD(OPTION_NUMBER, double *, args, field)
#define OPT_DURATION_NS(args, field) OPT_FIELD(OPTION_DURATION, int64_t *, args, field)
#define OPT_SIZE_BYTES(args, field) OPT_FIELD(OPTION_SIZE, int64_t *, args, field)

/* A table with the struct that it fills. */
struct options {
    const struct option_spec *specs;
    void *values;
};

/* Allocates a struct of `size` bytes and sets the defaults. `specs` may be NULL. */
struct options options_new(const struct option_spec *specs, size_t size);
void drop_options(struct options *options);
/* NULL if there is none. '_' matches '-'. */
const struct option_spec *options_find(const struct options *options, const char *name);
/* Adds each name, after `prefix`. */
void options_names(const struct options *options, const char *prefix, struct strlist *names);
/* Parses `text` into the field; a flag takes "true" or "false". The error (ERR_INPUT) does not
 * name the option. */
MUST_CHECK int options_set(const struct options *options, const struct option_spec *spec,
                           const char *text, struct error *err);
