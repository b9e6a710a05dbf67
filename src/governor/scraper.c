#include "governor/scraper.h"

#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/http.h"
#include "governor/engine_metrics.h"
#include "governor/local_get.h"
#include "governor/period.h"

#define TIMEOUT_NS NS_PER_S
#define PAGE_LIMIT_BYTES (8 * MIB)
/* An engine writes its page on the thread that streams tokens, so it is left in peace for this many
 * times as long as its quickest recent answers took. */
#define PEACE_FACTOR 10
#define LEAD_NS (10 * NS_PER_MS)
#define LONGEST_PEACE_NS (400 * NS_PER_MS)

struct scraper {
    struct http_server server;
    struct http_client *client; /* NULL while local_get() will do */
    int local_fd;
    char *url, *authorization;
    int64_t interval_ns;
    pthread_t thread;
    bool started;
    struct bell stop;
    pthread_mutex_t lock; /* of the rest */
    struct scrape latest;
    int64_t read_mono_ns;
};

int scraper_open(const char *url, const char *api_key, int64_t interval_ns, struct scraper **out,
                 struct error *err)
{
    AUTO(drop_scraper) struct scraper *self = xcalloc(1, sizeof *self);
    struct http_url *parts = &self->server.url;
    pthread_mutex_init(&self->lock, NULL);
    self->local_fd = -1;
    self->interval_ns = interval_ns;
    self->latest.signals = engine_signals_unknown();
    if (http_url_parse(url, parts, err) < 0)
        return -1;
    if (str_equal(parts->path, "/")) {
        free(parts->path);
        parts->path = xstrdup("/metrics");
    }
    self->url = xformat("%s%.*s", parts->origin, (int)strcspn(parts->path, "?"), parts->path);
    self->server.allow_plain_credentials = local_get_suits(parts);
    if (api_key && !parts->secure && !self->server.allow_plain_credentials) {
        error_set(err, ERR_INPUT, "will not send the API key to %s unencrypted", parts->origin);
        return error_hint(err, "use https, or 127.0.0.1");
    }
    self->authorization = api_key ? xformat("Authorization: Bearer %s", api_key) : NULL;
    if (!local_get_suits(parts) && http_open(&self->server, &self->client, err) < 0)
        return -1;
    *out = TAKE(self);
    return 0;
}

static int get_page(struct scraper *self, struct http_reply *reply, struct error *err)
{
    struct http_request request = {.link = self->server.url.path,
                                   .secret_header = self->authorization,
                                   .timeout_ns = TIMEOUT_NS,
                                   .limit_bytes = PAGE_LIMIT_BYTES};
    if (!self->client) {
        if (local_get(&self->local_fd, &self->server.url, &request, reply, err) < 0)
            return -1;
        if (reply->status / 100 != 3)
            return 0;
        drop_fd(&self->local_fd);
        if (http_open(&self->server, &self->client, err) < 0)
            return error_wrap(err, "%s redirects", self->url);
    }
    return http_send(self->client, &request, reply, err);
}

static int fetch(struct scraper *self, struct engine_signals *out, const char **kind,
                 struct error *err)
{
    AUTO(drop_http_reply) struct http_reply reply = {0};
    if (get_page(self, &reply, err) < 0)
        return error_hint(err, "check that the engine is up, and the URL");
    if (reply.status != 200) {
        error_set(err, ERR_UNAVAILABLE, "%s answers with HTTP status %ld", self->url, reply.status);
        return error_hint(err, reply.status == 401 || reply.status == 403
                                   ? "give the engine's key with --api-key-file"
                                   : "once the engine is up, SGLang needs --enable-metrics and "
                                     "llama-server --metrics");
    }
    if (strlen(text_str(&reply.body)) != reply.body.length)
        return error_set(err, ERR_INPUT, "%s is not plain text", self->url);
    if (engine_metrics_parse(text_str(&reply.body), out, kind, err) < 0)
        return error_wrap(err, "%s", self->url);
    return 0;
}

static void scrape_once(struct scraper *self)
{
    struct engine_signals signals = engine_signals_unknown();
    const char *kind = NULL;
    struct error failure = {0};
    bool lost = fetch(self, &signals, &kind, &failure) < 0;
    pthread_mutex_lock(&self->lock);
    self->latest = (struct scrape){.signals = signals,
                                   .kind = lost ? self->latest.kind : kind,
                                   .attempts = self->latest.attempts + 1,
                                   .failures = self->latest.failures + lost,
                                   .lost = lost,
                                   .failure = failure};
    self->read_mono_ns = lost ? 0 : clock_mono_ns();
    pthread_mutex_unlock(&self->lock);
}

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void *keep_scraping(void *argument)
{
    struct scraper *self = argument;
    int64_t quickest_ns = 0;
    for (;;) {
        int64_t start_ns = clock_mono_ns();
        scrape_once(self);
        /* It rises slowly: one late answer is a sign of pressure, and no time to look away. */
        quickest_ns = lesser(clock_mono_ns() - start_ns, quickest_ns + NS_PER_MS / 2);
        int64_t peace_ns = lesser(PEACE_FACTOR * quickest_ns, LONGEST_PEACE_NS);
        int64_t due_ns = start_ns + (peace_ns > self->interval_ns ? peace_ns : self->interval_ns);
        /* The answer is to come just before a decision, which then acts on it while it is new. */
        int64_t lead_ns = LEAD_NS + quickest_ns;
        if (bell_wait(&self->stop, 0, next_period_ns(due_ns + lead_ns - PERIOD_NS / 2) - lead_ns))
            return NULL;
    }
}

int scraper_start(struct scraper *scraper, struct error *err)
{
    scraper->started = background_start(keep_scraping, scraper, &scraper->thread, err) == 0;
    return scraper->started ? 0 : -1;
}

void scraper_latest(struct scraper *scraper, struct scrape *out)
{
    pthread_mutex_lock(&scraper->lock);
    *out = scraper->latest;
    if (scraper->read_mono_ns)
        out->signals.age_s = ns_to_s(clock_mono_ns() - scraper->read_mono_ns);
    pthread_mutex_unlock(&scraper->lock);
}

const char *scraper_url(const struct scraper *scraper)
{
    return scraper->url;
}

void drop_scraper(struct scraper **scraper)
{
    struct scraper *self = TAKE(*scraper);
    if (!self)
        return;
    bell_ring(&self->stop);
    /* A thread that is stuck, as in a name's look-up, keeps its memory. */
    if (self->started && !background_join(self->thread, 2 * TIMEOUT_NS))
        return;
    drop_fd(&self->local_fd);
    drop_http_client(&self->client);
    drop_http_server(&self->server);
    free(self->url);
    free(self->authorization);
    free(self);
}
