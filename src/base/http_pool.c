#include "base/http_pool.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/curl_handle.h"

enum { EVENTS_A_ROUND = 128, KEPT_CONNECTIONS = 1 << 20 };

struct slot {
    struct http_pool *pool;
    CURL *handle;
    struct http_call *call; /* NULL while it is spare */
    int64_t deadline_mono_ns;
    bool repeated;
    struct slot *next, *next_spare;
};

struct http_pool {
    const struct http_server *server;
    const struct curl_library *curl;
    CURLM *multi;
    struct curl_slist *headers;
    int epoll_fd;
    int64_t timer_mono_ns; /* when libcurl wants to be called */
    struct slot *slots, *spare;
    sigset_t signals_before;
};

static int watch_socket(CURL *handle, curl_socket_t fd, int what, void *context, void *unused)
{
    (void)handle;
    (void)unused;
    const struct http_pool *pool = context;
    struct epoll_event event = {.data.fd = fd,
                                .events = (what & CURL_POLL_IN ? EPOLLIN : 0U) |
                                          (what & CURL_POLL_OUT ? EPOLLOUT : 0U)};
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(pool->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        epoll_ctl(pool->epoll_fd, EPOLL_CTL_MOD, fd, &event);
    return 0;
}

static int set_timer(CURLM *multi, long wait_ms, void *context)
{
    (void)multi;
    struct http_pool *pool = context;
    pool->timer_mono_ns = wait_ms < 0 ? INT64_MAX : clock_mono_ns() + wait_ms * NS_PER_MS;
    return 0;
}

int http_pool_open(const struct http_server *server, const char *secret_header,
                   struct http_pool **out, struct error *err)
{
    if (secret_header && http_server_check_secret(server, secret_header, err) < 0)
        return -1;
    const struct curl_library *curl;
    if (curl_library_load(&curl, err) < 0)
        return -1;
    AUTO(drop_http_pool) struct http_pool *pool = xcalloc(1, sizeof *pool);
    *pool = (struct http_pool){.server = server, .curl = curl, .timer_mono_ns = INT64_MAX};
    pool->signals_before = sigpipe_hold();
    pool->multi = curl->multi_init();
    pool->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (pool->epoll_fd < 0 || !pool->multi)
        return error_from_errno(err, errno, "cannot make an HTTP client");
    const char *lines[] = {"Expect:", "Content-Type: application/json", secret_header};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (lines[i] && !(pool->headers = curl->slist_append(pool->headers, lines[i])))
            abort();
    curl->multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl->multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl->multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl->multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl->multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    curl->multi_setopt(pool->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    *out = TAKE(pool);
    return 0;
}

void drop_http_pool(struct http_pool **variable)
{
    struct http_pool *pool = TAKE(*variable);
    if (!pool)
        return;
    while (pool->slots) {
        struct slot *slot = pool->slots;
        pool->slots = slot->next;
        if (slot->call)
            pool->curl->multi_remove_handle(pool->multi, slot->handle);
        pool->curl->easy_cleanup(slot->handle);
        free(slot);
    }
    if (pool->multi)
        pool->curl->multi_cleanup(pool->multi);
    pool->curl->slist_free_all(pool->headers);
    drop_fd(&pool->epoll_fd);
    sigpipe_release(&pool->signals_before);
    free(pool);
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    const struct slot *slot = context;
    struct http_call *call = slot->call;
    if (!call->status)
        slot->pool->curl->easy_getinfo(slot->handle, CURLINFO_RESPONSE_CODE, &call->status);
    return call->take(call, bytes, size * count) ? size * count : 0;
}

static bool add_spare(struct http_pool *pool)
{
    const struct curl_library *curl = pool->curl;
    CURL *handle = curl_handle_new(curl, pool->server);
    if (!handle)
        return false;
    struct slot *slot = xcalloc(1, sizeof *slot);
    *slot = (struct slot){.pool = pool, .handle = handle, .next = pool->slots};
    pool->slots = pool->spare = slot;
    /* Streams that share an HTTP/2 connection would wait for each other, as users' do not. */
    curl->easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, pool->headers);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, slot);
    curl->easy_setopt(handle, CURLOPT_PRIVATE, slot);
    return true;
}

static bool launch(struct slot *slot, bool repeated)
{
    const struct curl_library *curl = slot->pool->curl;
    long left_ms = (long)((slot->deadline_mono_ns - clock_mono_ns()) / NS_PER_MS);
    slot->repeated = repeated;
    /* To libcurl, 0 means for ever. */
    curl->easy_setopt(slot->handle, CURLOPT_TIMEOUT_MS, left_ms > 1 ? left_ms : 1L);
    curl->easy_setopt(slot->handle, CURLOPT_FRESH_CONNECT, (long)repeated);
    return curl->multi_add_handle(slot->pool->multi, slot->handle) == CURLM_OK;
}

int http_pool_start(struct http_pool *pool, struct http_call *call, struct error *err)
{
    static_assert(sizeof call->detail >= CURL_ERROR_SIZE, "libcurl writes that much");
    if (!pool->spare && !add_spare(pool))
        return error_set(err, ERR_SYSTEM, "libcurl cannot make a client");
    const struct curl_library *curl = pool->curl;
    struct slot *slot = pool->spare;
    AUTO(drop_memory) char *url = xformat("%s%s", pool->server->url.origin, call->path);
    slot->deadline_mono_ns = clock_mono_ns() + call->timeout_ns;
    call->status = 0;
    call->detail[0] = '\0';
    curl->easy_setopt(slot->handle, CURLOPT_URL, url);
    curl->easy_setopt(slot->handle, CURLOPT_ERRORBUFFER, call->detail);
    curl->easy_setopt(slot->handle, CURLOPT_POSTFIELDS, call->json);
    if (!call->json)
        curl->easy_setopt(slot->handle, CURLOPT_HTTPGET, 1L);
    if (!launch(slot, false))
        return error_set(err, ERR_SYSTEM, "libcurl cannot start a request");
    slot->call = call;
    pool->spare = slot->next_spare;
    return 0;
}

int64_t http_pool_work(struct http_pool *pool, int64_t until_mono_ns)
{
    struct epoll_event events[EVENTS_A_ROUND];
    int count = epoll_wait(pool->epoll_fd, events, EVENTS_A_ROUND, 0);
    int64_t wake_ns = until_mono_ns < pool->timer_mono_ns ? until_mono_ns : pool->timer_mono_ns;
    int64_t before_ns = clock_mono_ns();
    int64_t wait_ns = wake_ns - before_ns;
    /* epoll_wait() itself waits only whole milliseconds. */
    if (count == 0 && wait_ns > 0 &&
        ppoll(&(struct pollfd){.fd = pool->epoll_fd, .events = POLLIN}, 1,
              &(struct timespec){wait_ns / NS_PER_S, wait_ns % NS_PER_S}, NULL) > 0)
        count = epoll_wait(pool->epoll_fd, events, EVENTS_A_ROUND, 0);
    int64_t waited_ns = clock_mono_ns() - before_ns;
    int running;
    for (int i = 0; i < count; i++) {
        int what = (events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                   (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        pool->curl->multi_socket_action(pool->multi, events[i].data.fd, what, &running);
    }
    int64_t now_ns = clock_mono_ns();
    if (now_ns >= pool->timer_mono_ns) {
        /* libcurl does not ask again for a time that it finds has not quite come. */
        pool->timer_mono_ns = now_ns + 10 * NS_PER_MS;
        pool->curl->multi_socket_action(pool->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    return waited_ns;
}

static enum http_ending ending_of(CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return HTTP_WHOLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return HTTP_UNREACHABLE;
    case CURLE_OPERATION_TIMEDOUT:
        return HTTP_TIMED_OUT;
    case CURLE_PEER_FAILED_VERIFICATION:
#if LIBCURL_VERSION_NUM < 0x073e00
    case CURLE_SSL_CACERT:
#endif
    case CURLE_SSL_CACERT_BADFILE:
        return HTTP_UNTRUSTED;
    default:
        return HTTP_BROKEN;
    }
}

static bool stays_here(const struct slot *slot)
{
    char *ours = NULL;
    char *theirs = NULL;
    slot->pool->curl->easy_getinfo(slot->handle, CURLINFO_LOCAL_IP, &ours);
    slot->pool->curl->easy_getinfo(slot->handle, CURLINFO_PRIMARY_IP, &theirs);
    return theirs && theirs[0] && (str_equal(ours, theirs) || str_starts(theirs, "127."));
}

/* A server may close a kept connection just as it is used again. libcurl then takes another, but
 * only five times in a handle's life, after which it blames the server. */
static bool repeat_afresh(struct slot *slot, CURLcode code)
{
    const struct curl_library *curl = slot->pool->curl;
    long connections_made = 0;
    curl->easy_getinfo(slot->handle, CURLINFO_NUM_CONNECTS, &connections_made);
    if (code != CURLE_SEND_ERROR || slot->call->status || connections_made || slot->repeated)
        return false;
    curl->multi_remove_handle(slot->pool->multi, slot->handle);
    return launch(slot, true);
}

static struct http_call *end_call(struct slot *slot, CURLcode code)
{
    struct http_pool *pool = slot->pool;
    const struct curl_library *curl = pool->curl;
    struct http_call *call = TAKE(slot->call);
    call->ending = ending_of(code);
    call->same_machine = stays_here(slot);
    /* libcurl's own words for these hold times and counts, so that no two would be alike. */
    if (call->ending != HTTP_UNTRUSTED || !call->detail[0])
        snprintf(call->detail, sizeof call->detail, "%s", curl->easy_strerror(code));
    curl->easy_getinfo(slot->handle, CURLINFO_RESPONSE_CODE, &call->status);
    curl->easy_setopt(slot->handle, CURLOPT_ERRORBUFFER, (char *)NULL);
    curl->multi_remove_handle(pool->multi, slot->handle);
    slot->next_spare = pool->spare;
    pool->spare = slot;
    return call;
}

struct http_call *http_pool_ended(struct http_pool *pool)
{
    int waiting;
    for (const CURLMsg *message; (message = pool->curl->multi_info_read(pool->multi, &waiting));) {
        char *owner = NULL;
        CURLcode code = message->data.result;
        pool->curl->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        if (!repeat_afresh((void *)owner, code))
            return end_call((void *)owner, code);
    }
    return NULL;
}
