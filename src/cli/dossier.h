/* What `show` tells: sections that are printed as text as they come, or gathered into one answer.
 */
#pragma once

#include "cli/command.h"
#include "store/duck.h"
#include "store/workspace.h"

struct dossier {
    const struct workspace *workspace;
    const struct duck *duck;
    json_t *answer; /* NULL to print text */
};

/* The rows of `sql`, in which every $1 stands for `word`: a table under `title`, or an array under
 * `key`. Returns how many there are. */
MUST_CHECK int dossier_add_rows(const struct dossier *dossier, const char *key, const char *title,
                                const char *sql, const char *word, struct error *err);
/* An object: a line for each key that has a value, or the object itself. Nothing for NULL. */
void dossier_add_facts(const struct dossier *dossier, const char *key, const char *title,
                       json_t *facts);
/* A file of a run's folder, or NULL. The caller releases it. */
json_t *dossier_load(const struct dossier *dossier, const char *run, const char *name);
/* Runs `sql` as dossier_add_rows() does, and gives the rows as an array of objects. */
MUST_CHECK int dossier_ask(const struct dossier *dossier, const char *sql, const char *word,
                           json_t **out, struct error *err);
