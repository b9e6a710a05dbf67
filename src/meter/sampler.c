#include "meter/sampler.h"

#include "base/suggest.h"
#include "meter/summary.h"

/* A first reading may have to wake its device. */
#define TRIAL_LIMIT_NS (3 * NS_PER_S)

struct source {
    const struct meter_ops *ops;
    struct worker *worker;
};

struct sampler {
    struct source *sources;
    size_t count;
    struct trace *trace;
    bool gpus_only;
    struct strlist absences, warnings;
    char *shortfall;
    int64_t start_mono_ns, start_utc_ns;
};

void drop_sampler(struct sampler **sampler)
{
    struct sampler *self = TAKE(*sampler);
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        drop_worker(&self->sources[i].worker);
    struct error ignored;
    int result = trace_close(self->trace, &ignored);
    (void)result;
    free(self->sources);
    free(self->shortfall);
    drop_strlist(&self->absences);
    drop_strlist(&self->warnings);
    free(self);
}

/* Has every meter read at once. Returns how long that took. */
static int64_t read_all(struct sampler *sampler, int64_t limit_ns)
{
    int64_t asked_ns = clock_mono_ns();
    for (size_t i = 0; i < sampler->count; i++)
        worker_ask(sampler->sources[i].worker);
    for (size_t i = 0; i < sampler->count; i++)
        worker_await(sampler->sources[i].worker, asked_ns + limit_ns);
    return clock_mono_ns() - asked_ns;
}

static int check_names(const struct strlist *names, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++)
        strlist_add(&known, (*ops)->name);
    for (size_t i = 0; i < names->count; i++)
        if (!strlist_has(&known, names->items[i]))
            return error_unknown(err, "meter", names->items[i], &known);
    return 0;
}

/* A meter that is simply not on this node matters only if that leaves us with no energy. */
static void note_absence(struct sampler *sampler, const struct meter_ops *ops,
                         const struct error *why)
{
    AUTO(drop_memory) char *sentence = error_sentence(why);
    if (sampler->gpus_only && !ops->reads_gpus)
        return;
    if (ops->metered)
        strlist_adopt(&sampler->absences, xformat("%s: %s", ops->name, sentence));
    if (why->kind != ERR_UNAVAILABLE)
        strlist_adopt(&sampler->warnings, xformat("%s is left out: %s", ops->name, sentence));
}

static int open_backend(struct sampler *sampler, const struct host *host,
                        const struct sampler_config *config, const struct meter_ops *ops,
                        bool named, struct error *err)
{
    AUTO(drop_meters) struct meters meters = {0};
    bool opened = ops->open(host, config->gpus, &meters, err) == 0;
    strlist_add_all(&sampler->warnings, &meters.warnings);
    if (meters.incomplete && !sampler->shortfall)
        sampler->shortfall = xstrdup(meters.warnings.items[meters.warnings.count - 1]);
    if (!opened && named && meters.incomplete)
        return error_set(err, ERR_SYSTEM, "meter %s: %s", ops->name, sampler->shortfall);
    if (!opened && named)
        return error_wrap(err, "meter %s", ops->name);
    if (!opened)
        note_absence(sampler, ops, err);
    for (size_t i = 0; opened && i < meters.count; i++) {
        struct worker *worker;
        if (worker_start(&meters.items[i], config->interval_ns, sampler->trace, &worker, err) < 0)
            return -1;
        *APPEND(sampler->sources, sampler->count) = (struct source){ops, worker};
    }
    return 0;
}

/* Fails unless one of the back end's meters has given a value. */
static int check_backend(const struct sampler *sampler, const char *name, struct error *err)
{
    for (size_t i = 0; i < sampler->count; i++)
        if (str_equal(sampler->sources[i].ops->name, name) &&
            worker_check(sampler->sources[i].worker, err) == 0)
            return 0;
    return error_wrap(err, "meter %s", name);
}

int sampler_open(const struct host *host, const struct sampler_config *config, struct sampler **out,
                 struct error *err)
{
    const struct strlist *names = config->meters ? config->meters : &(struct strlist){0};
    if (config->interval_ns <= 0)
        return error_set(err, ERR_INPUT, "the time between readings must be more than zero");
    if (check_names(names, err) < 0)
        return -1;
    AUTO(drop_sampler) struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sampler->gpus_only = config->gpus_only;
    if (config->trace_path && trace_open(config->trace_path, &sampler->trace, err) < 0)
        return -1;
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        bool named = strlist_has(names, (*ops)->name);
        if ((named || !names->count) && open_backend(sampler, host, config, *ops, named, err) < 0)
            return -1;
    }
    read_all(sampler, TRIAL_LIMIT_NS);
    for (size_t i = 0; i < names->count; i++)
        if (check_backend(sampler, names->items[i], err) < 0)
            return -1;
    *out = TAKE(sampler);
    return 0;
}

void sampler_start(struct sampler *sampler)
{
    /* While we waited for a slow meter, the others' readings went stale. */
    if (read_all(sampler, READ_LIMIT_NS) > EDGE_SLACK_NS / 2)
        read_all(sampler, EDGE_SLACK_NS / 2);
    sampler->start_utc_ns = clock_utc_ns();
    sampler->start_mono_ns = clock_mono_ns();
    if (sampler->trace)
        trace_anchor(sampler->trace, sampler->start_utc_ns);
    for (size_t i = 0; i < sampler->count; i++)
        worker_open_window(sampler->sources[i].worker, sampler->start_mono_ns);
}

json_t *sampler_stop(struct sampler *sampler)
{
    int64_t stop_mono_ns = clock_mono_ns();
    for (size_t i = 0; i < sampler->count; i++)
        worker_close_window(sampler->sources[i].worker, stop_mono_ns);
    read_all(sampler, READ_LIMIT_NS);
    struct outcomes outcomes = {0};
    for (size_t i = 0; i < sampler->count; i++)
        worker_finish(sampler->sources[i].worker, &outcomes);
    struct error err;
    if (trace_close(TAKE(sampler->trace), &err) < 0)
        strlist_adopt(&sampler->warnings, error_sentence(&err));

    json_t *summary = summary_make(&(struct summary_input){
        .outcomes = &outcomes,
        .elapsed_ns = stop_mono_ns - sampler->start_mono_ns,
        .start_utc_ns = sampler->start_utc_ns,
        .gpus_only = sampler->gpus_only,
        .absences = &sampler->absences,
        .warnings = &sampler->warnings,
        .shortfall = sampler->shortfall,
    });
    free(outcomes.items);
    return summary;
}
