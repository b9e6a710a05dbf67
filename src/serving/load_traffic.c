#include "serving/load_traffic.h"

#include <math.h>
#include <sys/queue.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "serving/load_arrivals.h"
#include "serving/load_client.h"

enum { STARTS_A_ROUND = 16, SPARE_FILES = 128, MOST_OPEN = 100000, MOST_CAUSES = 8 };
#define LONGEST_WAIT_S 0.1
/* Without it, a user of a dead server would send as fast as the client can. */
#define PAUSE_AFTER_FAILURE_S 0.1

struct flight {
    struct load_call call; /* first, so that a pointer to it is one to the whole */
    struct sender *sender;
    struct exchange exchange;
    LIST_ENTRY(flight) link;
};

struct effort {
    bool begun, known;
    double from_s, from_cpu_s;
    int64_t waited_ns;
};

/* Times are in seconds from the start of the window. */
struct sender {
    struct load_client *client;
    const struct load_step *step;
    struct load_traffic *traffic;
    struct load_result *result;
    struct http_pool *pool;
    int64_t zero_mono_ns;
    double window_s;
    struct rlimit files_before;
    struct effort effort;

    struct load_arrivals arrivals;
    struct request next;
    double *idle_until_s; /* of the users of LOAD_CONCURRENCY who have no request, latest first */
    size_t idle;
    LIST_HEAD(flights, flight) flights;
    size_t open, most_open;
    size_t awaited; /* those that are open and were due before the window's end */
};

void drop_load_traffic(struct load_traffic *traffic)
{
    free(traffic->exchanges);
    *traffic = (struct load_traffic){0};
}

static double since_zero_s(const struct sender *sender, int64_t mono_ns)
{
    return ns_to_s(mono_ns - sender->zero_mono_ns);
}

static double now_s(const struct sender *sender)
{
    return since_zero_s(sender, clock_mono_ns());
}

static double next_due_s(const struct sender *sender)
{
    if (sender->step->kind != LOAD_CONCURRENCY)
        return sender->next.arrival_s - ns_to_s(sender->step->warm_up_ns);
    return sender->idle ? sender->idle_until_s[sender->idle - 1] : INFINITY;
}

static void add_idle_user(struct sender *sender, double until_s)
{
    size_t place = sender->idle++;
    for (; place && sender->idle_until_s[place - 1] < until_s; place--)
        sender->idle_until_s[place] = sender->idle_until_s[place - 1];
    sender->idle_until_s[place] = until_s;
}

static bool take_reply(struct http_call *http, const char *bytes, size_t length)
{
    struct flight *flight = (struct flight *)http;
    const struct stream *stream = &flight->call.stream;
    size_t chunks_before = stream->chunks;
    bool wanted = load_call_take(http, bytes, length);
    double at_s = since_zero_s(flight->sender, stream->last_ns);
    if (at_s >= 0 && at_s < flight->sender->window_s)
        flight->exchange.chunks_in_window += stream->chunks - chunks_before;
    return wanted;
}

static int send_next(struct sender *sender, struct error *err)
{
    struct load_client *client = sender->client;
    struct request request = sender->next;
    double due_s = next_due_s(sender);
    double words =
        round((request.prompt_tokens - client->template_tokens) / client->tokens_per_word);
    struct flight *flight = xcalloc(1, sizeof *flight);
    load_call_completion(client, (size_t)fmin(fmax(words, 1), REQUEST_MOST_TOKENS),
                         request.output_tokens, &flight->call);
    flight->sender = sender;
    flight->exchange = (struct exchange){.due_s = due_s,
                                         .sent_s = now_s(sender),
                                         .asked_prompt_tokens = request.prompt_tokens,
                                         .asked_output_tokens = request.output_tokens};
    flight->call.http.take = take_reply;
    flight->call.http.timeout_ns -= (int64_t)((flight->exchange.sent_s - due_s) * NS_PER_S);
    LIST_INSERT_HEAD(&sender->flights, flight, link);
    sender->open++;
    sender->awaited += due_s < sender->window_s;
    sender->idle -= sender->step->kind == LOAD_CONCURRENCY;
    sender->next = load_arrivals_next(&sender->arrivals);
    return http_pool_start(sender->pool, &flight->call.http, err);
}

static double told(int64_t tokens)
{
    return tokens ? (double)tokens : NAN;
}

static void note_exchange(struct sender *sender, struct flight *flight)
{
    const struct stream *stream = &flight->call.stream;
    struct exchange *exchange = &flight->exchange;
    exchange->ended_s = now_s(sender);
    /* A token can be part of a character, or a special one, and then has no text. */
    double textless_s = exchange->fate == EXCHANGE_ANSWERED ? exchange->ended_s : NAN;
    exchange->first_s = stream->chunks ? since_zero_s(sender, stream->first_ns) : textless_s;
    exchange->last_s =
        stream->chunks ? since_zero_s(sender, stream_last_token_ns(stream)) : textless_s;
    exchange->chunks = stream->chunks;
    exchange->prompt_tokens = told(stream->prompt_tokens);
    exchange->output_tokens = told(stream->output_tokens);
    exchange->cached_tokens = told(stream->cached_tokens);
    if (exchange->due_s < sender->window_s) {
        *APPEND(sender->traffic->exchanges, sender->traffic->count) = *exchange;
        sender->awaited--;
    }
}

static void count_failure(json_t *failures, const char *cause)
{
    size_t place = 0;
    for (; place < json_array_size(failures); place++)
        if (place == MOST_CAUSES ||
            str_equal(json_get_text(json_array_get(failures, place), "cause"), cause))
            break;
    json_t *entry = json_array_get(failures, place);
    if (!entry) {
        entry = json_append_object(failures);
        json_put_text(entry, "cause", place < MOST_CAUSES ? cause : "other causes");
    }
    json_put_integer(entry, "requests", json_get_integer(entry, "requests") + 1);
}

static void forget(struct sender *sender, struct flight *flight)
{
    LIST_REMOVE(flight, link);
    sender->open--;
    drop_load_call(&flight->call);
    free(flight);
}

static void land(struct sender *sender, struct flight *flight)
{
    AUTO(drop_memory) char *failure = load_call_failure(sender->client, &flight->call);
    flight->exchange.fate = failure ? EXCHANGE_FAILED : EXCHANGE_ANSWERED;
    note_exchange(sender, flight);
    if (failure && exchange_counts(&flight->exchange, sender->step->kind, sender->window_s))
        count_failure(sender->result->failures, failure);
    if (sender->step->kind == LOAD_CONCURRENCY)
        add_idle_user(sender, flight->exchange.ended_s + (failure ? PAUSE_AFTER_FAILURE_S : 0));
    forget(sender, flight);
}

/* Follows our own effort from the first call inside the window to the first after it. */
static void note_effort(struct sender *sender, double at_s, bool last)
{
    struct effort *effort = &sender->effort;
    if (at_s < 0 || effort->known)
        return;
    if (!effort->begun) {
        *effort = (struct effort){
            .begun = true, .from_s = at_s, .from_cpu_s = ns_to_s(clock_thread_cpu_ns())};
    } else if (last || at_s >= sender->window_s) {
        double span_s = at_s - effort->from_s;
        sender->result->client_cpu_pct =
            100 * (ns_to_s(clock_thread_cpu_ns()) - effort->from_cpu_s) / span_s;
        sender->result->client_busy_pct = 100 * (1 - ns_to_s(effort->waited_ns) / span_s);
        effort->known = true;
    }
}

/* Sending goes on after the window, so that its last requests meet the same load as its first. */
static int send_all(struct sender *sender, struct error *err)
{
    for (;;) {
        double at_s = now_s(sender);
        bool stop = interrupt_signal();
        note_effort(sender, at_s, stop);
        if (!sender->awaited && fmin(at_s, next_due_s(sender)) >= sender->window_s)
            return 0;
        if (stop) {
            sender->result->interrupted = true;
            sender->result->window_s = fmin(fmax(at_s, 0), sender->window_s);
            return 0;
        }
        for (int i = 0; i < STARTS_A_ROUND; i++)
            if (next_due_s(sender) <= at_s && sender->open < sender->most_open &&
                send_next(sender, err) < 0)
                return -1;
        double wake_s = at_s + LONGEST_WAIT_S;
        if (sender->open < sender->most_open)
            wake_s = fmin(wake_s, next_due_s(sender));
        if (at_s < sender->window_s)
            wake_s = fmin(wake_s, at_s < 0 ? 0 : sender->window_s);
        sender->effort.waited_ns +=
            http_pool_work(sender->pool, sender->zero_mono_ns + (int64_t)ceil(wake_s * NS_PER_S));
        for (struct http_call *ended; (ended = http_pool_ended(sender->pool));)
            land(sender, (struct flight *)ended);
    }
}

static void drop_sender(struct sender *sender)
{
    drop_http_pool(&sender->pool);
    for (struct flight *flight = LIST_FIRST(&sender->flights), *next; flight; flight = next) {
        next = LIST_NEXT(flight, link);
        flight->exchange.fate = EXCHANGE_CUT_OFF;
        note_exchange(sender, flight);
        forget(sender, flight);
    }
    free(sender->idle_until_s);
    setrlimit(RLIMIT_NOFILE, &sender->files_before);
}

/* Each open request needs a file. Gives how many there can be. */
static size_t allow_files(struct rlimit *before)
{
    getrlimit(RLIMIT_NOFILE, before);
    rlim_t wanted = MOST_OPEN + SPARE_FILES;
    wanted = before->rlim_max < wanted ? before->rlim_max : wanted;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, before->rlim_max}) < 0)
        wanted = before->rlim_cur;
    return wanted > SPARE_FILES ? wanted - SPARE_FILES : 1;
}

int load_traffic_send(struct load_client *client, const struct load_step *step,
                      struct load_energy *energy, struct load_traffic *out,
                      struct load_result *result, struct error *err)
{
    AUTO(drop_sender)
    struct sender sender = {.client = client,
                            .step = step,
                            .traffic = out,
                            .result = result,
                            .window_s = ns_to_s(step->duration_ns),
                            .arrivals = {.step = step}};
    sender.most_open = allow_files(&sender.files_before);
    size_t users = step->kind == LOAD_CONCURRENCY ? (size_t)step->level : 0;
    if (users > sender.most_open) {
        error_set(err, ERR_INPUT, "the limit on open files allows only %zu requests at once",
                  sender.most_open);
        return error_hint(err, "raise it (ulimit -Hn), or lower --concurrency");
    }
    /* Users who start together stay together, and would come in waves. */
    sender.idle_until_s = xcalloc(users + 1, sizeof *sender.idle_until_s);
    for (size_t i = users; i-- > 0;)
        add_idle_user(&sender, ns_to_s(step->warm_up_ns) * ((double)i / (double)users / 2 - 1));
    sender.next = load_arrivals_next(&sender.arrivals);
    if (http_pool_open(&client->server, client->key_header, &sender.pool, err) < 0)
        return -1;
    sender.zero_mono_ns = clock_mono_ns() + step->warm_up_ns;
    if (energy && load_energy_watch(energy, sender.zero_mono_ns,
                                    sender.zero_mono_ns + step->duration_ns, err) < 0)
        return -1;
    result->window_s = sender.window_s;
    result->client_cpu_pct = result->client_busy_pct = NAN;
    result->failures = json_array();
    return send_all(&sender, err);
}
