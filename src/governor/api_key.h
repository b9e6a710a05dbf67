/* The key of an engine, from --api-key-file. */
#pragma once

#include "base/error.h"

/* `*out` is for the caller to free. Every failure is ERR_INPUT, and none names the file, since its
 * name may be the key itself, given by mistake. */
MUST_CHECK int api_key_read(const char *path, char **out, struct error *err);
