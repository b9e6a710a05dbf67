/* SHA-256 (FIPS 180-4), for checksums that people compare with sha256sum's. */
#pragma once

#include "base/error.h"

struct sha256_text {
    char text[65];
};

/* The digest of the rest of `fd`, in lower-case hexadecimal. The error names no path. */
MUST_CHECK int sha256_of_fd(int fd, struct sha256_text *out, struct error *err);
