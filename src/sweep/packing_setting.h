/* A packing in words, and the commands that apply it. */
#pragma once

#include "sweep/packing.h"

/* "4 jobs × 8 cores, smt on"; "the default setting" for {}. The caller frees it. */
NEVER_NULL char *packing_setting_name(const json_t *setting);
/* "on", "30s" for a stagger, "default" for NULL. The caller frees it. */
NEVER_NULL char *packing_value_name(const char *key, const json_t *value);
/* Orders the values of one key: none, then numbers, then text. */
int packing_value_compare(const json_t *a, const json_t *b);
/* One line of shell, in which COMMAND stands for a job; NULL for the default setting. The caller
 * frees it. */
char *packing_setting_command(const struct packing_row *row);
