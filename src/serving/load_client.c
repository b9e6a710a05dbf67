/* Getting to know the server. */
#include "serving/load_client.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "governor/api_key.h"

enum { FEW_WORDS = 8, MORE_WORDS = 72, MOST_MODELS_NAMED = 5 };

static bool is_loopback(const struct http_url *url)
{
    const char *start = strstr(url->origin, "//") + 2;
    AUTO(drop_memory) char *name = xstrndup(start, strcspn(start, ":"));
    struct in_addr address;
    return str_starts(start, "[::1]") || str_equal(name, "localhost") ||
           (inet_pton(AF_INET, name, &address) == 1 && str_starts(name, "127."));
}

/* People give the server's root, its /v1 or an endpoint. */
static int find_paths(struct load_client *client, struct error *err)
{
    bool chat = client->options->api == LOAD_CHAT;
    AUTO(drop_memory) char *root = xstrdup(client->server.url.path);
    if (strchr(root, '?')) {
        error_set(err, ERR_INPUT, "the URL must have no query");
        return error_hint(err, "leave out the '?' and what follows; a key goes in --api-key-file");
    }
    static const char *const ends[] = {"/", "/completions", "/chat", "/v1"};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (!chat && str_ends(root, "/chat/completions")) {
            error_set(err, ERR_INPUT, "the URL is that of the chat endpoint");
            return error_hint(err, "add --api chat, or give the server's address alone");
        }
        if (str_ends(root, ends[i]))
            root[strlen(root) - strlen(ends[i])] = '\0';
    }
    client->models_path = xformat("%s/v1/models", root);
    client->completions_path = xformat("%s/v1/%scompletions", root, chat ? "chat/" : "");
    return 0;
}

int load_open(const char *url, const struct load_options *options, struct load_client **out,
              struct error *err)
{
    AUTO(drop_load_client) struct load_client *client = xcalloc(1, sizeof *client);
    *client = (struct load_client){.options = options, .random = random_fresh()};
    struct http_server *server = &client->server;
    if (http_url_parse(url, &server->url, err) < 0)
        return error_hint(err, "write it like http://localhost:8000; a key goes in --api-key-file");
    if (find_paths(client, err) < 0 ||
        (options->api_key_file && api_key_read(options->api_key_file, &client->key, err) < 0))
        return -1;
    client->key_header = client->key ? xformat("Authorization: Bearer %s", client->key) : NULL;
    server->ca_file = xstrdup(options->ca_file);
    server->ca_bundle_only = !options->ca_file;
    server->allow_plain_credentials = options->key_over_http || is_loopback(&server->url);
    if (client->key && !server->url.secure && !server->allow_plain_credentials) {
        error_set(err, ERR_INPUT, "will not send the key to %s unencrypted", server->url.origin);
        return error_hint(err, "use https, or allow it with --key-over-http");
    }
    if (options->ca_file && !server->url.secure)
        return error_set(err, ERR_INPUT, "--ca-file needs a URL that starts with https://");
    *out = TAKE(client);
    return 0;
}

void drop_load_client(struct load_client **variable)
{
    struct load_client *client = TAKE(*variable);
    if (!client)
        return;
    drop_http_server(&client->server);
    free(client->models_path);
    free(client->completions_path);
    free(client->key);
    free(client->key_header);
    free(client->model);
    free(client);
}

const char *load_model(const struct load_client *client)
{
    return client->model;
}

static int explain(const struct load_client *client, const struct http_call *http,
                   const char *failure, struct error *err)
{
    long status = http->status;
    error_set(err, ERR_INPUT, "%s%s: %s", client->server.url.origin, http->path, failure);
    if (http->ending == HTTP_UNTRUSTED)
        return error_hint(err, "name its certificate or authority in --ca-file, as PEM, and use "
                               "the name that it was issued for");
    if (status == 401 || status == 403) {
        err->kind = ERR_DENIED;
        return error_hint(err, client->key ? "the server refuses the key in --api-key-file"
                                           : "the server wants a key: give --api-key-file");
    }
    if (status >= 300 && status < 400)
        return error_hint(err, "redirects are not followed; give the server's own URL");
    if (status >= 400 && status < 500 && status != 429)
        return error_hint(err, "check the URL, --model and --api");
    err->kind = !status || (status >= 502 && status <= 504) ? ERR_UNAVAILABLE : ERR_SYSTEM;
    return error_hint(err, "check the URL, and that the server is up and has loaded its model");
}

static int make_call(struct load_client *client, struct load_call *call, struct error *err)
{
    AUTO(drop_http_pool) struct http_pool *pool = NULL;
    if (http_pool_open(&client->server, client->key_header, &pool, err) < 0 ||
        http_pool_start(pool, &call->http, err) < 0)
        return -1;
    while (!http_pool_ended(pool)) {
        if (interrupt_signal())
            return error_set(err, ERR_SYSTEM, "interrupted before the server had answered");
        http_pool_work(pool, clock_mono_ns() + 100 * NS_PER_MS);
    }
    return 0;
}

static int call_once(struct load_client *client, struct load_call *call, struct error *err)
{
    if (make_call(client, call, err) < 0)
        return -1;
    /* Its authority may be only in the system's folder. */
    if (call->http.ending == HTTP_UNTRUSTED && client->server.ca_bundle_only) {
        client->server.ca_bundle_only = false;
        if (make_call(client, call, err) < 0)
            return -1;
    }
    client->same_machine = call->http.same_machine;
    AUTO(drop_memory) char *failure = load_call_failure(client, call);
    return failure ? explain(client, &call->http, failure, err) : 0;
}

static int find_model(struct load_client *client, struct error *err)
{
    AUTO(drop_load_call) struct load_call call = {0};
    load_call_models(client, &call);
    if (call_once(client, &call, err) < 0)
        return -1;
    AUTO(drop_json) json_t *reply = json_loads(text_str(&call.body), 0, NULL);
    const json_t *models = json_object_get(reply, "data");
    size_t count = json_array_size(models);
    if (count == 1)
        client->model = xstrdup(json_get_text(json_array_get(models, 0), "id"));
    if (client->model)
        return 0;
    AUTO(drop_text) struct text names = {0};
    for (size_t i = 0; i < count && i < MOST_MODELS_NAMED; i++) {
        const char *id = json_get_text(json_array_get(models, i), "id");
        text_add(&names, i ? ", " : ": ");
        load_quote(client, id ? id : "?", &names);
    }
    error_set(err, ERR_INPUT, "%s lists %zu model%s%s", client->server.url.origin, count,
              plural(count), text_str(&names));
    return error_hint(err, "name one with --model");
}

/* `*tokens` is 0 if the server does not say. */
static int count_tokens(struct load_client *client, size_t words, int64_t *tokens,
                        struct error *err)
{
    for (;; client->ask++) {
        AUTO(drop_load_call) struct load_call call = {0};
        load_call_completion(client, words, 2, &call);
        int result = call_once(client, &call, err);
        *tokens = call.stream.prompt_tokens;
        bool may_be_strict = call.http.status == 400 || call.http.status == 422;
        if (result == 0 || !may_be_strict || client->ask == ASK_NO_USAGE)
            return result;
    }
}

int load_prepare(struct load_client *client, struct error *err)
{
    free(client->model);
    client->model = xstrdup(client->options->model);
    client->ask = ASK_ALL;
    int64_t few;
    int64_t more;
    if ((!client->model && find_model(client, err) < 0) ||
        count_tokens(client, FEW_WORDS, &few, err) < 0 ||
        count_tokens(client, MORE_WORDS, &more, err) < 0)
        return -1;
    bool counted = few && more > few;
    client->tokens_per_word = counted ? (double)(more - few) / (MORE_WORDS - FEW_WORDS) : 1;
    client->template_tokens = counted ? (double)few - FEW_WORDS * client->tokens_per_word : 0;
    return 0;
}
