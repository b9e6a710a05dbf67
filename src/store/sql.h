/* Putting a user's words into SQL as data. */
#pragma once

#include "base/strlist.h"
#include "base/text.h"

/* Adds a string literal. */
void sql_add_text(struct text *sql, const char *text);
/* Adds " AND column IN (...)", or nothing for an empty list. */
void sql_add_among(struct text *sql, const char *column, const struct strlist *values);
