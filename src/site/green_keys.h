/* The meters of a submission file, and the kinds of value that they share with the rest of it. */
#pragma once

#include "base/fields.h"
#include "site/green_submission.h"

/* Above 0 and at most `limit`. NaN if it is absent. */
double green_field_amount(struct fields *fields, const char *key, double limit);
enum green_answer green_field_answer(struct fields *fields, const char *key);
/* For the caller to free. NULL if it is absent. */
char *green_field_path(struct fields *fields, const char *key, const char *folder);
/* Adds the names of one or more host lists, each once. */
void green_field_hosts(struct fields *fields, const char *key, struct strlist *names);

/* Reads "meters". `out` has its time zone and all its parts already. */
void green_read_meters(struct fields *fields, const char *folder, struct green_submission *out);
