/* A moment as a user types it into an option. */
#pragma once

#include "base/error.h"

/* How to read what is no exact moment. */
enum moment_use {
    MOMENT_FROM,  /* a duration counts back from now, and a date means its start */
    MOMENT_TO,    /* a duration counts back from now, and a date means its end */
    MOMENT_UNTIL, /* a duration counts on from now, and a date means its end */
};

/* Reads "2031-04-05", "2031-04-05 06:07", RFC 3339, or a duration such as "30d". A time without a
 * zone is UTC, like every time that we print. */
MUST_CHECK int moment_parse(const char *text, enum moment_use use, int64_t now_utc_ns,
                            int64_t *out_utc_ns, struct error *err);
