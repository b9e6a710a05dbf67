/* What `record` shows. */
#pragma once

#include "site/site.h"

/* Adds `meters[]`, `racks[]` and `nodes[]`, as the site file expands. */
void record_describe_site(const struct site *site, json_t *answer);
/* Each prints an answer as text. */
void record_print_site(const json_t *answer, FILE *out);
void record_print_once(const json_t *answer, FILE *out);
void record_print_summary(const json_t *answer, FILE *out);
/* How many of `meters[]` have that status. */
size_t record_count_meters(const json_t *answer, const char *status);
