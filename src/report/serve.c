#include "report/serve.h"

#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "report/metrics.h"
#include "report/report.h"
#include "report/serve_view.h"

/* For what the stamp misses: acknowledgements that expire, followers that die, new readings. */
#define LONGEST_KEPT_NS (5 * NS_PER_MIN)
#define RETRY_NS (10 * NS_PER_S)
/* A busy campaign changes the workspace all the time. Resting this many times the CPU time of a
 * reading leaves the login node to its users. */
enum { REST_FACTOR = 3 };

/* Old figures must not pass for new ones, so a failure takes them away. */
static int withdraw(struct server *server, enum route first, struct error *err)
{
    AUTO(drop_memory) char *reason = error_sentence(err);
    for (enum route route = first; route < ROUTES; route++)
        server_withdraw(server, route, reason);
    return -1;
}

static int publish(const struct live_site *site, struct error *err)
{
    AUTO(drop_live_view) struct live_view view = {0};
    AUTO(drop_text) struct text metrics = {0};
    AUTO(drop_text) struct text page = {0};
    AUTO(drop_text) struct text version = {0};
    if (live_view_open(site->workspace, &view, err) < 0 ||
        metrics_make(site->workspace, &view.duck, &metrics, err) < 0)
        return withdraw(site->server, ROUTE_METRICS, err);
    server_publish(site->server, ROUTE_METRICS, &metrics);
    if (interrupt_signal())
        return 0;
    text_add(&version, hash_hex(random_fresh(), 16).text);
    if (report_make_live(site->workspace, &view.duck, version.data, &page, err) < 0)
        return withdraw(site->server, ROUTE_PAGE, err);
    server_publish(site->server, ROUTE_PAGE, &page);
    server_publish(site->server, ROUTE_VERSION, &version);
    return 0;
}

int live_site_tend(struct live_site *site, struct error *err)
{
    int64_t begun_ns = clock_mono_ns();
    if (begun_ns < site->earliest_mono_ns)
        return 0;
    /* Taken first, so that a change during the reading leads to another. */
    uint64_t stamp = live_view_stamp(site->workspace);
    if (stamp == site->stamp && begun_ns < site->latest_mono_ns)
        return 0;
    site->stamp = stamp;
    clock_t ticks = clock();
    int status = publish(site, err);
    int64_t cpu_ns = (clock() - ticks) * (NS_PER_S / CLOCKS_PER_SEC);
    int64_t now_ns = clock_mono_ns();
    site->earliest_mono_ns = now_ns + REST_FACTOR * cpu_ns;
    site->latest_mono_ns = now_ns + (status < 0 ? RETRY_NS : LONGEST_KEPT_NS);
    return status < 0 ? -1 : 1;
}
