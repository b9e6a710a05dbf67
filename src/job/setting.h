/* A run's setting: a JSON object that maps the names of knobs and parameters to their values. */
#pragma once

#include "base/json.h"

/* A value as a user would type it. The caller frees it. */
NEVER_NULL char *setting_value_text(const json_t *value);
/* "gpu-clock=900,size=4", in the order of the names. The caller frees it. */
NEVER_NULL char *setting_text(const json_t *setting);
/* Text for a folder's name that no other setting has, even where case is ignored. The caller frees
 * it. */
NEVER_NULL char *setting_folder_text(const json_t *setting);
/* Sets RACKDYNO_PARAM_NAME, with the name in capitals and also as it is spelt. */
void setting_export(const char *name, const json_t *value, struct strlist *env);
