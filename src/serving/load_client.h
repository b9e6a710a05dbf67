/* The server as `load` knows it, and one request to it. For the files that implement load.h. */
#pragma once

#include "base/http_pool.h"
#include "serving/load.h"
#include "serving/stream.h"

struct load_client {
    const struct load_options *options;
    struct http_server server;
    char *models_path, *completions_path;
    char *key, *key_header; /* or NULL */
    uint64_t random;        /* for prompts, and never the same twice */

    /* What load_prepare() learns. */
    char *model;
    bool same_machine;
    /* Each leaves out one more field, which a strict server refuses. */
    enum { ASK_ALL, ASK_NO_IGNORE_EOS, ASK_NO_USAGE } ask;
    double tokens_per_word, template_tokens;
};

struct load_call {
    struct http_call http; /* first, so that a pointer to it is one to the whole */
    char *json;
    struct stream stream;
    struct text body; /* of a reply that is not a stream */
};
void drop_load_call(struct load_call *call);

/* A request for the list of models. */
void load_call_models(const struct load_client *client, struct load_call *out);
/* A request whose prompt no server has seen. */
void load_call_completion(struct load_client *client, size_t words, int32_t output_tokens,
                          struct load_call *out);
/* The `take` of a completion. */
bool load_call_take(struct http_call *http, const char *bytes, size_t length);
/* For a call that has ended: why it failed, without the key, for the caller to free; else NULL. */
char *load_call_failure(const struct load_client *client, struct load_call *call);
/* Adds a server's words, shortened, on one line and without the key. */
void load_quote(const struct load_client *client, const char *words, struct text *out);
