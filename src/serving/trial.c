#include "serving/trial.h"

#include <math.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "serving/trial_governor.h"

/* One clock can fail by chance. */
#define MISSES_TO_END_SEARCH 2

/* An engine's life. */
struct session {
    struct trial *trial;
    size_t round;
    char *stem; /* of its logs */
    struct engine_process *engine;
    struct trial_governor governor;
};

static void drop_session(struct session *session)
{
    struct error err;
    drop_trial_governor(&session->governor);
    if (session->engine && engine_process_stop(session->engine, &err) < 0) {
        AUTO(drop_memory) char *sentence = error_sentence(&err);
        session->trial->tell(sentence);
    }
    drop_engine_process(&session->engine);
    free(session->stem);
}

PRINTF(2, 3) static void tell(const struct session *session, const char *format, ...)
{
    AUTO(drop_text) struct text line = {0};
    if (session->round)
        text_format(&line, "round %zu of %d, ", session->round,
                    (int)session->trial->options->rounds);
    else
        text_add(&line, "search, ");
    va_list args;
    va_start(args, format);
    text_vformat(&line, format, args);
    va_end(args);
    session->trial->tell(text_str(&line));
}

static int save(struct trial *trial, struct error *err)
{
    return trial_record_save(&trial->record, &trial->options->margins, err);
}

/* Every arm's engine starts at default clocks, as it may tune its kernels by timing them. */
static int begin(struct session *session, const char *name, struct error *err)
{
    struct trial *trial = session->trial;
    if (interrupt_signal())
        return error_set(err, ERR_SYSTEM, "interrupted");
    session->stem =
        xformat("%s/%03zu-%s", trial->record.folder, json_array_size(trial->record.runs), name);
    AUTO(drop_memory) char *log_path = xformat("%s-engine.log", session->stem);
    tell(session, "%s: starting the engine", name);
    if (save(trial, err) < 0 || trial_cards_lock(&trial->cards, NAN, err) < 0 ||
        engine_process_start(&trial->options->engine, log_path, &session->engine, err) < 0)
        return -1;
    int64_t deadline_ns = clock_mono_ns() + trial->options->engine.start_timeout_ns;
    while (load_prepare(trial->client, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE || interrupt_signal() || clock_mono_ns() > deadline_ns)
            return -1;
        clock_sleep_ns(200 * NS_PER_MS);
    }
    const char *model = json_get_text(trial->record.document, "model");
    if (model && !str_equal(model, load_model(trial->client))) {
        error_set(err, ERR_INPUT, "the engine now serves '%s', and earlier runs had '%s'",
                  load_model(trial->client), model);
        return error_hint(err, "put that model back, or start a new trial");
    }
    json_put_text(trial->record.document, "model", load_model(trial->client));
    return 0;
}

static int measure(struct session *session, json_t *run, size_t place, struct trial_reading *out,
                   struct error *err)
{
    struct trial *trial = session->trial;
    /* The arms of a round get the same arrivals, and each round gets new ones. */
    struct load_step step = trial->plan.steps[place];
    step.seed += session->round * trial->plan.count;
    AUTO(drop_load_result) struct load_result result = {0};
    if (trial_cards_measure(&trial->cards, trial->client, &step, &result, err) < 0 ||
        trial_governor_check(&session->governor, err) < 0)
        return -1;
    *out = trial_record_add_step(run, &step, &result);
    if (result.failed && !engine_process_answers(session->engine)) {
        AUTO(drop_memory) char *log_path = xformat("%s-engine.log", session->stem);
        error_set(err, ERR_SYSTEM, "the engine stopped answering under load");
        return child_log_blame(log_path, err);
    }
    double clock_mhz = trial->cards.locked_mhz;
    tell(session, "%s, %s %g: %s tokens/s, %s W, %zu of %zu late",
         isnan(clock_mhz) ? json_get_text(run, "arm")
                          : knob_format(&knobs[KNOB_GPU_CLOCK], clock_mhz).text,
         load_pattern_names[step.kind], step.level, format_number(out->tokens_per_s).text,
         format_number(out->power_w).text, result.late, result.requests);
    return save(trial, err);
}

/* Gives the step with the most tokens among those served, else the first. */
static int find_peak(struct session *session, json_t *run, size_t *peak,
                     struct trial_reading *bases, struct error *err)
{
    for (size_t i = 0; i < session->trial->plan.count; i++) {
        if (measure(session, run, i, &bases[i], err) < 0)
            return -1;
        if (trial_served(&bases[i]) &&
            (!trial_served(&bases[*peak]) || bases[i].tokens_per_s > bases[*peak].tokens_per_s))
            *peak = i;
    }
    json_put_text(run, "status", "ok");
    return 0;
}

/* It only picks a contender, on one engine. The rounds then measure it afresh, so a clock that was
 * lucky here carries no luck into the verdict. */
static int search_fixed_clock(struct trial *trial, struct error *err)
{
    AUTO(drop_session) struct session session = {.trial = trial};
    AUTO(drop_memory) struct trial_reading *bases = xcalloc(trial->plan.count, sizeof *bases);
    size_t peak = 0;
    json_t *run = trial_record_add_run(&trial->record, 0, ARM_DEFAULT, NAN);
    if (begin(&session, "default", err) < 0 || find_peak(&session, run, &peak, bases, err) < 0)
        return -1;
    double best_mhz = trial->candidates.items[trial->candidates.count - 1];
    double most_per_j = 0;
    for (size_t i = trial->candidates.count, misses = 0;
         i-- > 0 && misses < MISSES_TO_END_SEARCH;) {
        double clock_mhz = trial->candidates.items[i];
        struct trial_reading reading;
        run = trial_record_add_run(&trial->record, 0, ARM_FIXED, clock_mhz);
        if (trial_cards_lock(&trial->cards, clock_mhz, err) < 0 ||
            measure(&session, run, peak, &reading, err) < 0)
            return -1;
        bool keeps = trial_keeps_service(&reading, &bases[peak], &trial->options->margins);
        if (keeps && peak + 1 < trial->plan.count) { /* the verdict looks there too */
            struct trial_reading above;
            if (measure(&session, run, peak + 1, &above, err) < 0)
                return -1;
            keeps = trial_keeps_service(&above, &bases[peak + 1], &trial->options->margins);
        }
        json_put_text(run, "status", "ok");
        misses = keeps ? 0 : misses + 1;
        if (keeps && reading.tokens_per_s / reading.power_w > most_per_j) {
            most_per_j = reading.tokens_per_s / reading.power_w;
            best_mhz = clock_mhz;
        }
    }
    json_put_number(trial->record.document, "fixed_clock_mhz", best_mhz);
    if (most_per_j == 0)
        json_put_text(trial->record.document, "fixed_clock_note",
                      "No fixed clock kept the service in the search, so the highest was taken.");
    return engine_process_stop(session.engine, err);
}

static int start_governor(struct session *session, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    strlist_add_all(&argv, &session->trial->governor_argv);
    strlist_add(&argv, "--format=json");
    if (trial_cards_release(&session->trial->cards, err) < 0)
        return -1;
    return trial_governor_start(&argv, session->stem, &session->governor, err);
}

static int run_arm(struct trial *trial, size_t round, enum trial_arm arm, struct error *err)
{
    AUTO(drop_session) struct session session = {.trial = trial, .round = round};
    double clock_mhz =
        arm == ARM_FIXED ? json_get_number(trial->record.document, "fixed_clock_mhz") : NAN;
    json_t *run = trial_record_add_run(&trial->record, round, arm, clock_mhz);
    if (begin(&session, trial_arm_names[arm], err) < 0 ||
        (arm == ARM_GOVERNOR ? start_governor(&session, err)
                             : trial_cards_lock(&trial->cards, clock_mhz, err)) < 0)
        return -1;
    for (size_t i = 0; i < trial->plan.count; i++) {
        struct trial_reading reading;
        if (measure(&session, run, i, &reading, err) < 0)
            return -1;
    }
    if (arm == ARM_GOVERNOR) {
        json_t *summary = NULL;
        if (trial_governor_stop(&session.governor, &summary, err) < 0)
            return -1;
        json_object_set_new(run, "governor", summary);
    }
    json_put_text(run, "status", "ok");
    return save(trial, err) < 0 ? -1 : engine_process_stop(session.engine, err);
}

static int run_all(struct trial *trial, struct error *err)
{
    if (isnan(json_get_number(trial->record.document, "fixed_clock_mhz")) &&
        search_fixed_clock(trial, err) < 0)
        return error_wrap(err, "the search for the fixed clock");
    for (size_t round = 1; round <= (size_t)trial->options->rounds; round++) {
        for (size_t place = 0; place < ARM_COUNT; place++) {
            enum trial_arm arm = trial_order(round - 1, place);
            if (!trial_record_find_run(&trial->record, round, arm) &&
                run_arm(trial, round, arm, err) < 0)
                return error_wrap(err, "round %zu, %s", round, trial_arm_names[arm]);
        }
    }
    return trial_cards_release(&trial->cards, err);
}

int trial_run(struct trial *trial, struct error *err)
{
    json_t *document = trial->record.document;
    json_put_text(document, "status", "running");
    json_put_text(document, "problem", NULL);
    json_put_integer(document, "rounds_planned", trial->options->rounds);
    if (run_all(trial, err) == 0) {
        json_put_text(document, "status", "finished");
        return save(trial, err);
    }
    const char *status = interrupt_signal() ? "interrupted" : "failed";
    json_t *last = json_array_get(trial->record.runs, json_array_size(trial->record.runs) - 1);
    if (str_equal(json_get_text(last, "status"), "running"))
        json_put_text(last, "status", status);
    AUTO(drop_text) struct text problem = {0};
    struct error also;
    text_add(&problem, err->message);
    if (trial_cards_release(&trial->cards, &also) < 0) {
        text_format(&problem, "; and %s", also.message);
        trial->tell(also.message);
    }
    json_put_text(document, "status", status);
    json_put_text(document, "problem", text_str(&problem));
    if (save(trial, &also) < 0)
        trial->tell(also.message);
    return -1;
}
