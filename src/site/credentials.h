/* Secrets for meters. They come from a file or the environment, and go nowhere but to the meter. */
#pragma once

#include "base/error.h"

/* Where they are. Both are NULL if the meter has none. */
struct credentials_source {
    char *file;             /* a JSON object with the keys below */
    const char *env_prefix; /* "BMC" means BMC_USER, BMC_PASSWORD and so on */
};

/* Starts as {0}. What was not given is NULL. */
struct credentials {
    char *user, *password;
    char *community, *privacy_password; /* SNMP */
    char *token;                        /* an HTTP bearer token */
};

/* An error never quotes the file's contents. */
MUST_CHECK int credentials_load(const struct credentials_source *source, struct credentials *out,
                                struct error *err);
/* Wipes them first. */
void drop_credentials(struct credentials *credentials);
bool credentials_equal(const struct credentials *a, const struct credentials *b);
/* Whether the source is a file that its group or everyone can read. */
bool credentials_exposed(const struct credentials_source *source);
