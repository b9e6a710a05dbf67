/* Keeping secrets out of a site file, which is shared, and copied into the workspace. */
#pragma once

#include "base/json.h"

/* Removes the comments, then fails with ERR_INPUT at the first key that is a secret's or the first
 * address that holds one. The error gives the JSON path and never the value. */
MUST_CHECK int site_refuse_secrets(json_t *document, struct error *err);
