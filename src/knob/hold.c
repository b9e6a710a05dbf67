#include "knob/hold.h"

#include <ctype.h>
#include <math.h>

#include "base/clock.h"
#include "device/nvml.h"
#include "knob/helper.h"
#include "knob/owner.h"

struct knob_hold {
    const struct host *host;
    struct helper guardian;
    int owner_fd;
    pid_t owner_pid;
    bool closed;
};

static int ask(struct knob_hold *hold, const char *request, json_t **answer, struct error *err)
{
    if (hold->closed)
        return error_set(err, ERR_SYSTEM, "the knobs have been given up");
    /* A request can take several calls to the driver, each with its own deadline. */
    int64_t timeout_ns = NS_PER_MIN + 4 * nvml_timeout_ns();
    if (helper_ask(&hold->guardian, request, timeout_ns, answer, err) == 0)
        return 0;
    if (hold->guardian.gone)
        error_hint(err, "'rackdyno knob list' shows whether a setting is left");
    return -1;
}

static int ask_about(struct knob_hold *hold, const char *verb, const struct knob *knob,
                     const struct gpu *gpu, const char *more, struct error *err)
{
    AUTO(drop_memory) char *request =
        xformat("%s %s %s %s", verb, knob->name, knob->per_gpu && gpu ? gpu->uuid : "-", more);
    return ask(hold, request, NULL, err);
}

static void hang_up(struct knob_hold *hold)
{
    drop_fd(&hold->owner_fd);
    drop_helper(&hold->guardian);
    hold->closed = true;
}

int knob_hold_start(const struct host *host, const char *purpose, struct knob_hold **out,
                    struct error *err)
{
    AUTO(drop_memory) struct knob_hold *hold = xcalloc(1, sizeof *hold);
    AUTO(drop_json) json_t *greeting = NULL;
    *hold = (struct knob_hold){.host = host, .owner_fd = -1, .owner_pid = getpid()};
    if (helper_start(host, "serve", &hold->guardian, &greeting, err) < 0)
        return -1;
    AUTO(drop_memory) char *request = xformat("begin %.40s", purpose);
    for (char *at = request; *at; at++)
        *at = isprint((unsigned char)*at) ? *at : '?';
    const char *token = json_get_text(greeting, "token");
    if (format_version_check(json_get_integer(greeting, "format_version"), err) < 0 ||
        (hold->owner_fd = owner_become(host, token ? token : "", err)) < 0 ||
        ask(hold, request, NULL, err) < 0) {
        hang_up(hold);
        return error_wrap(err, "starting rackdyno-knob");
    }
    *out = TAKE(hold);
    return 0;
}

int knob_hold_open(const struct host *host, const char *purpose, struct knob_hold **out,
                   struct error *err)
{
    AUTO(drop_knob_hold) struct knob_hold *hold = NULL;
    /* What cannot be restored matters to us only if we claim it, and the claim then fails. */
    AUTO(drop_json) json_t *reports = json_array();
    if (knob_hold_start(host, purpose, &hold, err) < 0 ||
        knob_hold_recover(hold, false, NULL, reports, err) < 0)
        return -1;
    *out = TAKE(hold);
    return 0;
}

int knob_hold_may(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                  struct error *err)
{
    return ask_about(hold, "may", knob, gpu, "", err);
}

int knob_hold_claim(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                    struct error *err)
{
    return ask_about(hold, "claim", knob, gpu, "", err);
}

int knob_hold_take_over(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                        struct error *err)
{
    return ask_about(hold, "take-over", knob, gpu, "", err);
}

int knob_hold_set(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                  double value, struct error *err)
{
    AUTO(drop_memory) char *digits = xformat("%.10g", value);
    return ask_about(hold, "set", knob, gpu, digits, err);
}

int knob_hold_reset(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                    struct error *err)
{
    return ask_about(hold, "reset", knob, gpu, "", err);
}

int knob_hold_move(struct knob_hold *hold, const struct knob *knob, double value, struct error *err)
{
    AUTO(drop_memory) char *request = isnan(value) ? xformat("move %s -", knob->name)
                                                   : xformat("move %s %.10g", knob->name, value);
    return ask(hold, request, NULL, err);
}

int knob_hold_lease(struct knob_hold *hold, int64_t lease_ns, bool *lapsed, struct error *err)
{
    AUTO(drop_memory) char *request = xformat("lease %lldms", (long long)(lease_ns / NS_PER_MS));
    AUTO(drop_json) json_t *answer = NULL;
    if (ask(hold, request, &answer, err) < 0)
        return -1;
    *lapsed = json_is_true(json_object_get(answer, "lapsed"));
    return 0;
}

int knob_hold_restore_clock(struct knob_hold *hold, double clock_mhz, struct error *err)
{
    AUTO(drop_memory) char *request = xformat("restore-clock %.10g", clock_mhz);
    return ask(hold, request, NULL, err);
}

int knob_hold_keep(struct knob_hold *hold, struct error *err)
{
    return ask(hold, "keep", NULL, err);
}

int knob_hold_recover(struct knob_hold *hold, bool all, const struct gpu *gpu, json_t *reports,
                      struct error *err)
{
    AUTO(drop_memory) char *request =
        xformat("recover %s %s", all ? "all" : "dead", gpu ? gpu->uuid : "-");
    AUTO(drop_json) json_t *answer = NULL;
    if (ask(hold, request, &answer, err) < 0)
        return -1;
    json_array_extend(reports, json_object_get(answer, "reports"));
    return 0;
}

int knob_hold_pid(const struct knob_hold *hold)
{
    return hold->guardian.pid;
}

/* We have let go of our lock, so to a new guardian we are a dead owner. */
static int restore_without_guardian(const struct host *host, struct error *err)
{
    AUTO(drop_memory) struct knob_hold *second = NULL;
    AUTO(drop_json) json_t *reports = json_array();
    if (knob_hold_start(host, "restore", &second, err) < 0)
        return -1;
    int result = knob_hold_recover(second, false, NULL, reports, err);
    hang_up(second);
    for (size_t i = 0; result == 0 && i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        if (json_get_text(report, "reason") && json_get_integer(report, "pid") == getpid())
            result = error_set(err, ERR_SYSTEM, "%s", json_get_text(report, "reason"));
    }
    return result;
}

int knob_hold_close(struct knob_hold *hold, struct error *err)
{
    /* A copy that came with fork() is no hold. */
    if (hold->closed || hold->owner_pid != getpid())
        return 0;
    int result = ask(hold, "release", NULL, err);
    bool lost = hold->guardian.gone;
    hang_up(hold);
    if (lost)
        result = restore_without_guardian(hold->host, err);
    if (result < 0 && !err->hint[0])
        error_hint(err, "the setting is still in force; try again with 'rackdyno knob restore'");
    return result;
}

int knob_hold_close_again(struct knob_hold *hold, struct error *err)
{
    return restore_without_guardian(hold->host, err);
}

void drop_knob_hold(struct knob_hold **hold)
{
    AUTO(drop_memory) struct knob_hold *self = TAKE(*hold);
    struct error still_in_the_journal;
    if (!self)
        return;
    int result = knob_hold_close(self, &still_in_the_journal);
    (void)result;
    drop_text(&self->guardian.pending);
}
