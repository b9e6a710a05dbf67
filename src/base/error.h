/* The one error type. A fallible function returns 0, or -1 with `err` filled. */
#pragma once

#include "base/base.h"

enum error_kind {
    ERR_INPUT = 1,   /* the user's arguments or files are wrong */
    ERR_DENIED,      /* we lack the permission */
    ERR_UNAVAILABLE, /* the thing is not here */
    ERR_NEWER,       /* a file was written by a newer release */
    ERR_SYSTEM,      /* anything else */
};

struct error {
    enum error_kind kind;
    char message[512]; /* the object and the cause */
    char hint[256];    /* the remedy, or empty */
};

/* Each of these is an expression with the value -1, so that a failure takes one `return`.
 * They are macros so that the compiler and the linter see that value. */

/* Starts an error, with no hint. */
#define error_set(...) (error_set_(__VA_ARGS__), error_result())
/* Starts an error whose kind and last words come from an errno value. */
#define error_from_errno(...) (error_from_errno_(__VA_ARGS__), error_result())
/* Puts "what the caller was attempting: " before the message. */
#define error_wrap(...) (error_wrap_(__VA_ARGS__), error_result())
/* Sets the remedy. */
#define error_hint(...) (error_hint_(__VA_ARGS__), error_result())

static inline int error_result(void)
{
    return -1;
}

PRINTF(3, 4) void error_set_(struct error *err, enum error_kind kind, const char *format, ...);
PRINTF(3, 4) void error_from_errno_(struct error *err, int code, const char *format, ...);
PRINTF(2, 3) void error_wrap_(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_hint_(struct error *err, const char *format, ...);

/* "message; hint" on one line, for a `reason` field. The caller frees it. */
NEVER_NULL char *error_sentence(const struct error *err);
