/* What to say about a word that is not among the known ones. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* Fills `err` (ERR_INPUT) with "unknown WHAT 'word'" and a hint that gives the near miss, or else
 * the choices. Returns -1. */
int error_unknown(struct error *err, const char *what, const char *word,
                  const struct strlist *known);

/* The place of `word` in the NULL-terminated `choices`, or -1 with error_unknown()'s error. */
MUST_CHECK int choice_find(const char *what, const char *word, const char *const *choices,
                           struct error *err);
