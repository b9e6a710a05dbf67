/* The meters of a site file: their types, their defaults and the placeholders in their text. */
#pragma once

#include "site/site.h"

/* Whose meter it is. What does not apply is NULL. */
struct meter_place {
    const char *rack, *node;
    const char *subsystem;
    const char *type; /* if it names none */
};

/* Checks the file's "defaults", as far as that can be done without a meter. */
void site_check_defaults(struct fields *file);
/* Adds a meter for each name in `entry`, which is a host list or an object. `path` is its JSON
 * path. An error stays in `parent`. A PDU is a meter with a rack and no node. */
void site_add_meters(struct site *site, struct fields *parent, json_t *entry, const char *path,
                     struct meter_place place);

/* `text` with {rack} and {node} filled in. The caller frees it. */
NEVER_NULL char *site_fill(const char *text, struct meter_place place);
/* A copy that lives as long as the site. */
NEVER_NULL const char *site_keep_text(struct site *site, const char *text);
/* Adds the names of the host list, or lists, under `key`, which must be there. */
void site_read_names(struct fields *fields, const char *key, struct meter_place place,
                     struct strlist *names);
