#include "governor/daemon.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "governor/status.h"

#define INSPECTION_PERIOD_NS (500 * NS_PER_MS)

static json_t *describe(const struct govern_daemon *self)
{
    json_t *answer = json_document();
    json_put_text(answer, "mode", governor_mode_names[self->settings.policy.mode]);
    json_put_bool(answer, "observe", self->settings.observe);
    json_t *engines = json_put_array(answer, "engines");
    for (size_t i = 0; i < self->engines.count; i++)
        json_array_append_new(engines, status_describe(self->loops[i]));
    return answer;
}

static int write_metrics(const char *path, const json_t *answer, struct error *err)
{
    AUTO(drop_text) struct text page = {0};
    status_add_metrics(answer, &page);
    if (file_commit(path, text_str(&page), page.length, err) == 0)
        return 0;
    error_wrap(err, "--metrics-file");
    return error_hint(err, "name a file in a folder that can be written");
}

/* A full disk is no reason to stop governing. */
static void export_metrics(struct govern_daemon *self)
{
    if (!self->metrics_path)
        return;
    AUTO(drop_json) json_t *answer = describe(self);
    struct error failure;
    bool failed = write_metrics(self->metrics_path, answer, &failure) < 0;
    if (failed && !self->metrics_failed)
        self->settings.tell(NULL, "warning", &failure);
    self->metrics_failed = failed;
}

static int start(struct govern_daemon *self, struct error *err)
{
    if (self->metrics_path && write_metrics(self->metrics_path, NULL, err) < 0) {
        err->kind = ERR_INPUT;
        return -1;
    }
    self->loops = xcalloc(self->engines.count, sizeof(struct loop *));
    for (size_t i = 0; i < self->engines.count; i++)
        if (loop_open(self->host, &self->engines.items[i], &self->settings, &self->loops[i], err) <
            0)
            return -1;
    for (size_t i = 0; i < self->engines.count; i++) {
        struct error text;
        error_set(&text, ERR_SYSTEM, "%s in %s mode, %s GPM counters",
                  self->settings.observe ? "observing" : "governing",
                  governor_mode_names[self->settings.policy.mode],
                  loop_has_gpm(self->loops[i]) ? "with" : "without");
        self->settings.tell(&self->engines.items[i], "note", &text);
        if (loop_start(self->loops[i], err) < 0)
            return -1;
    }
    return 0;
}

static void supervise(struct govern_daemon *self)
{
    int64_t end_ns = self->duration_ns ? clock_mono_ns() + self->duration_ns : INT64_MAX;
    for (unsigned round = 0;; round++) {
        bool some_run = false;
        for (size_t i = 0; i < self->engines.count; i++)
            some_run |= !loop_inspect(self->loops[i]).ended;
        if (round % 2)
            export_metrics(self);
        int64_t left_ns = end_ns - clock_mono_ns();
        if (!some_run || left_ns <= 0 || interrupt_signal())
            return;
        clock_sleep_ns(left_ns < INSPECTION_PERIOD_NS ? left_ns : INSPECTION_PERIOD_NS);
    }
}

/* False if a loop is stuck. */
static bool stop(struct govern_daemon *self)
{
    bool all_ended = true;
    for (size_t i = 0; self->loops && i < self->engines.count; i++)
        if (self->loops[i])
            loop_stop(self->loops[i]);
    for (size_t i = 0; self->loops && i < self->engines.count; i++)
        all_ended &= !self->loops[i] || loop_finish(self->loops[i]);
    return all_ended;
}

int govern_daemon_run(struct govern_daemon *daemon, json_t **summary, struct error *err)
{
    if (start(daemon, err) < 0)
        return -1;
    supervise(daemon);
    stop(daemon);
    export_metrics(daemon);
    *summary = describe(daemon);
    return 0;
}

void drop_govern_daemon(struct govern_daemon **daemon)
{
    struct govern_daemon *self = TAKE(*daemon);
    if (!self || !stop(self))
        return;
    for (size_t i = 0; self->loops && i < self->engines.count; i++)
        drop_loop(&self->loops[i]);
    free(self->loops);
    drop_engines(&self->engines);
    drop_host(&self->host);
    free(self->traits);
    free(self->api_key);
    free(self);
}
