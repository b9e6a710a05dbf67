/* Numbers and quantities as people write them. We never call setlocale(), so these and printf
 * use the decimal point whatever the user's locale. */
#pragma once

#include "base/error.h"

/* Each reads the whole of `text`, apart from white space around it, or fails with ERR_INPUT. */

/* A finite decimal number. */
MUST_CHECK int parse_number(const char *text, double *out, struct error *err);
/* Likewise, with or without `unit` after it. */
MUST_CHECK int parse_number_in(const char *text, const char *unit, double *out, struct error *err);
MUST_CHECK int parse_integer(const char *text, int64_t *out, struct error *err);
/* "100ms", "20m", "1h30m", "1.5d". The unit is required, since Slurm's users take a bare number
 * for minutes and everyone else for seconds. At most ten years. */
MUST_CHECK int parse_duration_ns(const char *text, int64_t *out_ns, struct error *err);
/* "4096", "4KiB", "2GB". kB, MB, GB and TB count in thousands; KiB... and K, M, G, T in 1024s. */
MUST_CHECK int parse_size_bytes(const char *text, int64_t *out_bytes, struct error *err);

struct quantity_text {
    char text[40];
};

/* Four significant digits, with no exponent for everyday sizes; "-" for NaN. */
struct quantity_text format_number(double value);
struct amount_text {
    char text[120];
};

/* format_number() and the unit, which may be NULL. */
struct amount_text format_amount(double value, const char *unit);
/* "250ms", "4.2s", "12m30s", "3h05m": rounded, and readable by parse_duration_ns(). */
struct quantity_text format_duration(int64_t duration_ns);
