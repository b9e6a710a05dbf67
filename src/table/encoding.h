/* Making a user's text UTF-8. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The encoding that a file's first bytes prove, by a byte-order mark or by UTF-16's zeros; else
 * NULL. */
const char *encoding_detect(const unsigned char start[4]);
/* Replaces `*file` by an unnamed temporary file that holds its text as UTF-8. */
MUST_CHECK int encoding_convert_file(FILE **file, const char *encoding, struct error *err);
/* Returns 0 if `text` is UTF-8, and 1 after converting it from Windows-1252. */
MUST_CHECK int encoding_repair(struct text *text, struct error *err);
