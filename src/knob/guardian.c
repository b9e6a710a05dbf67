#include "knob/guardian.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "device/nvml.h"
#include "knob/change.h"
#include "knob/holdings.h"
#include "knob/owner.h"
#include "knob/recovery.h"
#include "knob/wire.h"

/* An owner's end normally shows at once, as the end of our input. This is for when a child that
 * it forked still has that stream. */
#define WATCH_PERIOD_NS (100 * NS_PER_MS)
#define REQUEST_LIMIT_BYTES 256

struct guardian {
    const struct host *host;
    struct caller caller;
    struct holdings held;
    bool begun;
    double restore_mhz;
    struct gpus gpus; /* listed when the first is wanted */
    /* Kept open: else the driver may unload, forget the settings, and take long to come back. */
    struct nvml nvml;
    int64_t lease_ns, heard_mono_ns; /* the lease is 0 if there is none */
    bool lapsed;                     /* and the owner has not been told */
};

struct request {
    char **words;            /* after the verb */
    const struct knob *knob; /* these two are what the first two words name, if the verb has them */
    const struct gpu *gpu;
    json_t *answer;
};

static int find_gpu(struct guardian *self, const char *uuid, const struct gpu **out,
                    struct error *err)
{
    if (!self->gpus.count) {
        struct error also_from_the_list;
        if (!self->nvml.init && nvml_open(&self->nvml, &also_from_the_list) < 0)
            self->nvml = (struct nvml){0};
        drop_gpus(&self->gpus);
        if (gpus_list(self->host, &self->gpus, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < self->gpus.count; i++) {
        *out = &self->gpus.items[i];
        if (str_equal((*out)->uuid, uuid))
            return 0;
    }
    error_set(err, ERR_DENIED, "'%s' is not one of your GPUs", uuid);
    return error_hint(err, "%s",
                      self->gpus.problems.count ? self->gpus.problems.items[0]
                                                : "'rackdyno knob list' shows those that are");
}

static int do_may(struct guardian *self, const struct request *request, struct error *err)
{
    return caller_check(self->host, &self->caller, request->knob, request->gpu,
                        request->gpu ? &self->gpus : NULL, err);
}

/* Gives 1 if `entry` is a setting that we may take over, and 0 if the knob is free. */
static int clear_the_way(const struct guardian *self, const char *key, bool take_over,
                         struct entry *entry, struct error *err)
{
    int found = knob_journal_read(self->host, key, entry, err);
    if (found <= 0)
        return found;
    struct recovery recovery = {.caller = &self->caller, .restore_mhz = NAN};
    int gone = recovery_settle(self->host, &recovery, entry, err);
    if (gone) {
        drop_entry(entry);
        return gone < 0 ? -1 : 0;
    }
    if (entry->holder.token[0])
        return entry_refuse(entry, ENTRY_HELD, err);
    if (!take_over || !caller_may_undo(&self->caller, entry->setter.uid))
        return entry_refuse(entry, ENTRY_LEFT, err);
    return 1;
}

static struct entry *claim(struct guardian *self, const struct request *request, bool take_over,
                           struct error *err)
{
    struct entry *held = holdings_find(&self->held, request->knob, request->gpu);
    if (held || do_may(self, request, err) < 0)
        return held;
    struct entry_key key = knob_journal_key(request->knob, request->gpu);
    AUTO(drop_entry) struct entry entry = {0};
    AUTO(drop_fd) int lock_fd = knob_journal_lock(self->host, key.text, err);
    int left = lock_fd < 0 ? -1 : clear_the_way(self, key.text, take_over, &entry, err);
    if (left < 0 ||
        (!left && entry_begin(self->host, request->knob, request->gpu, &entry, err) < 0))
        return NULL;
    if (request->knob->id == KNOB_GPU_CLOCK && !isnan(self->restore_mhz)) {
        entry.restore_mhz = self->restore_mhz;
        if (entry_check(self->host, &entry, &entry.restore_mhz, err) < 0) {
            error_wrap(err, "--restore-clock");
            return NULL;
        }
    }
    entry.holder = self->held.owner;
    entry.holder.since_utc_ns = clock_utc_ns();
    if (knob_journal_write(self->host, &entry, err) < 0)
        return NULL;
    held = APPEND(self->held.items, self->held.count);
    *held = entry;
    entry = (struct entry){0};
    return held;
}

static int do_claim(struct guardian *self, const struct request *request, struct error *err)
{
    return claim(self, request, false, err) ? 0 : -1;
}

static int do_take_over(struct guardian *self, const struct request *request, struct error *err)
{
    return claim(self, request, true, err) ? 0 : -1;
}

static int do_set(struct guardian *self, const struct request *request, struct error *err)
{
    double value;
    if (knob_parse_value(request->knob, request->words[2], &value, err) < 0)
        return -1;
    struct entry *entry = claim(self, request, false, err);
    return entry ? holdings_change(&self->held, entry, value, err) : -1;
}

static int do_reset(struct guardian *self, const struct request *request, struct error *err)
{
    struct entry *entry = holdings_find(&self->held, request->knob, request->gpu);
    return entry ? holdings_change(&self->held, entry, NAN, err) : 0;
}

static int do_move(struct guardian *self, const struct request *request, struct error *err)
{
    const struct knob *knob;
    double value = NAN;
    if (knob_find(request->words[0], &knob, err) < 0 ||
        (!str_equal(request->words[1], "-") &&
         knob_parse_value(knob, request->words[1], &value, err) < 0))
        return -1;
    return holdings_move(&self->held, knob, value, err) < 0 ? -1 : 0;
}

static int do_lease(struct guardian *self, const struct request *request, struct error *err)
{
    json_put_bool(request->answer, "lapsed", self->lapsed);
    self->lapsed = false;
    return parse_duration_ns(request->words[0], &self->lease_ns, err);
}

/* What cannot be undone now is tried again after each further lease. */
static void enforce_lease(struct guardian *self)
{
    struct error tried_again;
    if (!self->lease_ns || clock_mono_ns() - self->heard_mono_ns < self->lease_ns)
        return;
    self->lapsed |= holdings_move(&self->held, NULL, NAN, &tried_again) != 0;
    self->heard_mono_ns = clock_mono_ns();
}

static int do_release(struct guardian *self, const struct request *request, struct error *err)
{
    (void)request;
    return holdings_release(&self->held, err);
}

static int do_keep(struct guardian *self, const struct request *request, struct error *err)
{
    (void)request;
    struct party setter = self->held.owner;
    setter.token[0] = '\0';
    setter.since_utc_ns = clock_utc_ns();
    memcpy(setter.job, caller_job(self->host, &self->caller).text, sizeof setter.job);
    for (size_t i = 0; i < self->held.count; i++) {
        self->held.items[i].left_value = self->held.items[i].value;
        self->held.items[i].setter = setter;
    }
    return holdings_release(&self->held, err);
}

static int do_restore_clock(struct guardian *self, const struct request *request, struct error *err)
{
    double clock_mhz;
    if (knob_parse_value(&knobs[KNOB_GPU_CLOCK], request->words[0], &clock_mhz, err) < 0 ||
        caller_check_restore_clock(self->host, &self->caller, clock_mhz, err) < 0)
        return -1;
    self->restore_mhz = clock_mhz;
    return 0;
}

static int do_recover(struct guardian *self, const struct request *request, struct error *err)
{
    (void)err;
    struct recovery recovery = {
        .caller = &self->caller,
        .all = str_equal(request->words[0], "all"),
        .uuid = str_equal(request->words[1], "-") ? NULL : request->words[1],
        .restore_mhz = self->restore_mhz,
    };
    recovery_run(self->host, &recovery, json_put_array(request->answer, "reports"));
    return 0;
}

static int begin(struct guardian *self, const char *line, struct error *err)
{
    if (!str_starts(line, "begin") || !owner_holds(self->held.owner_fd, &self->caller.pid))
        return error_set(err, ERR_INPUT, "an owner must first take its lock, and say 'begin'");
    const char *purpose = line + strlen("begin");
    snprintf(self->held.owner.purpose, sizeof self->held.owner.purpose, "%s",
             purpose + (*purpose != '\0'));
    self->held.owner.pid = self->caller.pid;
    self->begun = true;
    return 0;
}

static const struct verb {
    const char *name;
    size_t word_count;
    bool names_knob;
    int (*run)(struct guardian *self, const struct request *request, struct error *err);
} verbs[] = {
    {"may", 2, true, do_may},
    {"claim", 2, true, do_claim},
    {"take-over", 2, true, do_take_over},
    {"set", 3, true, do_set},
    {"reset", 2, true, do_reset},
    {"move", 2, false, do_move},
    {"lease", 1, false, do_lease},
    {"restore-clock", 1, false, do_restore_clock},
    {"recover", 2, false, do_recover},
    {"keep", 0, false, do_keep},
    {"release", 0, false, do_release},
};

static int carry_out(struct guardian *self, const char *line, json_t *answer, struct error *err)
{
    for (const char *at = line; *at; at++)
        if (!isprint((unsigned char)*at))
            return error_set(err, ERR_INPUT, "a request is plain text");
    if (!self->begun)
        return begin(self, line, err);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, line, " ");
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (words.count != verb->word_count + 1 || !str_equal(words.items[0], verb->name))
            continue;
        struct request request = {.words = words.items + 1, .answer = answer};
        if (verb->names_knob &&
            (knob_find(request.words[0], &request.knob, err) < 0 ||
             (request.knob->per_gpu && find_gpu(self, request.words[1], &request.gpu, err) < 0)))
            return -1;
        return verb->run(self, &request, err);
    }
    error_set(err, ERR_INPUT, "rackdyno-knob " RACKDYNO_VERSION " does not know '%.60s'", line);
    return error_hint(err, "install the rackdyno-knob of this release");
}

static void serve_requests(struct guardian *self)
{
    AUTO(drop_text) struct text pending = {0};
    for (;;) {
        AUTO(drop_memory) char *line = NULL;
        int status = wire_read(STDIN_FILENO, &pending, REQUEST_LIMIT_BYTES,
                               clock_mono_ns() + WATCH_PERIOD_NS, &line);
        pid_t pid;
        if (status < 0 || (self->begun && !owner_holds(self->held.owner_fd, &pid)))
            return;
        if (status == 0) {
            enforce_lease(self);
            continue;
        }
        AUTO(drop_json) json_t *answer = json_object();
        struct error err;
        if (!wire_answer(answer, carry_out(self, line, answer, &err) < 0 ? &err : NULL))
            return;
        self->heard_mono_ns = clock_mono_ns();
    }
}

int guardian_serve(const struct host *host, struct caller caller, struct error *err)
{
    struct guardian self = {.host = host,
                            .caller = caller,
                            .held = {.host = host, .owner.uid = caller.uid},
                            .restore_mhz = NAN};
    AUTO(drop_json) json_t *greeting = json_document();
    struct hex_text token;
    if (knob_journal_prepare(host, err) < 0 ||
        (self.held.owner_fd = owner_create(host, caller.uid, &token, err)) < 0) {
        if (!err->hint[0])
            error_hint(err, "the journal needs root; with RACKDYNO_NVML, set RACKDYNO_SYSROOT too");
        wire_answer(greeting, err);
        return -1;
    }
    memcpy(self.held.owner.token, token.text, sizeof self.held.owner.token);
    json_put_text(greeting, "token", token.text);
    if (wire_answer(greeting, NULL))
        serve_requests(&self);
    int result = holdings_release(&self.held, err);
    owner_remove(host, token.text);
    close(self.held.owner_fd);
    drop_gpus(&self.gpus);
    if (self.nvml.init)
        nvml_close(&self.nvml);
    return result;
}
