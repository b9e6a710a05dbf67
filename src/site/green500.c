#include "site/green500.h"

#include <math.h>

#include "base/file.h"
#include "site/green_review.h"
#include "site/green_sample.h"
#include "site/green_series.h"
#include "site/green_source.h"
#include "store/saved.h"

static void drop_facts(struct green_facts *facts)
{
    free(facts->channels);
    free(facts->parts);
}

static bool covers(const struct green_metering *metering, enum green_phase phase)
{
    for (size_t i = 0; i < metering->channel_count; i++) {
        if (!green_reaches_ends(&metering->channels[i].covers[phase]))
            return false;
    }
    return true;
}

static struct green_facts gather(const struct green_metering *metering)
{
    const struct green_submission *submission = metering->submission;
    struct period core = metering->phases[PHASE_CORE].period;
    struct period rated = metering->phases[metering->rated].period;
    struct green_facts facts = {
        .rules = submission->rules,
        .core_s = green_length_s(core),
        .has_run = submission->run.given,
        .has_run_power = covers(metering, PHASE_RUN),
        .has_idle_power = !isnan(green_power_in(metering, PHASE_IDLE).total_w),
        .has_window = metering->rated == PHASE_WINDOW,
        .window_from_s = green_length_s((struct period){core.from_utc_ns, rated.from_utc_ns}),
        .window_to_s = green_length_s((struct period){core.from_utc_ns, rated.to_utc_ns}),
        .independent_meters = green_independent_meters(metering),
        .step_error_pct = green_step_error_pct(metering),
    };
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        struct green_channel_facts *known = APPEND(facts.channels, facts.channel_count);
        *known = (struct green_channel_facts){
            .name = channel->gauge->channel,
            .spec = channel->meter->spec,
            .counter = channel->spans.counter,
            .counter_unused = channel->counter_unused,
            .refresh_s = green_refresh_s(channel->gauge, rated),
            .scale = channel->scale / green_unit_scale(channel),
            .core = channel->covers[PHASE_CORE],
            .run = channel->covers[PHASE_RUN],
            .window = channel->covers[PHASE_WINDOW],
        };
        if (channel->device)
            known->spec.position = POSITION_DEVICE;
    }
    for (size_t i = 0; i < submission->part_count; i++) {
        struct green_part_facts *known = APPEND(facts.parts, facts.part_count);
        *known = submission->parts[i].facts;
        known->measured_w = green_sample_of(metering, &submission->parts[i]).measured_w;
    }
    return facts;
}

static void put_count(json_t *object, const char *key, int64_t count, bool has_one)
{
    json_object_set_new(object, key, has_one ? json_integer(count) : json_null());
}

static void put_verdict(json_t *answer, const struct green_metering *metering)
{
    AUTO(drop_facts) struct green_facts facts = gather(metering);
    AUTO(drop_green_verdict) struct green_verdict verdict = green_judge(&facts);
    json_put_text(answer, "rules", green_rules_names[facts.rules]);
    json_put_integer(answer, "level", verdict.level);
    json_object_set_new(answer, "level_conditions", json_from_strlist(&verdict.conditions));
    put_count(answer, "level_claimed", metering->submission->level, metering->submission->level);
    put_count(answer, "level_if_confirmed", verdict.level, verdict.conditions.count);
    json_t *aspects = json_put_array(answer, "aspects");
    for (size_t i = 0; i < verdict.aspect_count; i++) {
        json_t *aspect = json_append_object(aspects);
        json_put_text(aspect, "name", verdict.aspects[i].name);
        json_put_integer(aspect, "level", verdict.aspects[i].level);
        json_object_set_new(aspect, "conditions",
                            json_from_strlist(&verdict.aspects[i].conditions));
        json_put_text(aspect, "reason", verdict.aspects[i].reason);
        json_put_text(aspect, "next", verdict.aspects[i].next);
    }
}

static json_t *put_object(json_t *parent, const char *key)
{
    json_t *object = json_object();
    json_object_set_new(parent, key, object);
    return object;
}

static void put_period(json_t *object, struct green_time time)
{
    json_put_time(object, "from", time.given ? time.period.from_utc_ns : 0);
    json_put_time(object, "to", time.given ? time.period.to_utc_ns : 0);
    json_put_number(object, "duration_s", time.given ? green_length_s(time.period) : NAN);
}

/* The times are those of `phase`, and the figures those of `source`. */
static json_t *put_phase(json_t *answer, const char *key, const struct green_metering *metering,
                         enum green_phase phase, enum green_phase source)
{
    json_t *object = put_object(answer, key);
    struct green_time time = metering->phases[phase];
    struct green_power power = green_power_in(metering, source);
    const struct green_channel *least = &metering->channels[0];
    for (size_t i = 1; i < metering->channel_count; i++)
        if (metering->channels[i].covers[source].coverage < least->covers[source].coverage)
            least = &metering->channels[i];
    double covered_s =
        least->covers[source].coverage * green_length_s(metering->phases[source].period);
    AUTO(drop_memory) char *reason =
        !time.given ? xformat("give \"%s\", with \"from\" and \"to\"", key)
        : isnan(power.total_w)
            ? xformat("%s has no whole reading in that time: check the times, or measure again",
                      least->gauge->channel)
            : NULL;
    put_period(object, time);
    json_put_number(object, "mean_power_w", power.total_w);
    json_put_number(object, "measured_w", power.measured_w);
    json_put_number(object, "loss_w", power.loss_w);
    json_put_number(object, "extrapolated_w", power.extrapolated_w);
    json_put_number(object, "estimated_w", reason ? NAN : power.estimated_w);
    json_put_number(object, "covered_s", time.given ? covered_s : NAN);
    json_put_number(object, "coverage", time.given ? covered_s / green_length_s(time.period) : NAN);
    json_put_integer(object, "readings", (int64_t)least->covers[source].readings);
    json_put_text(object, "reason", reason);
    return object;
}

/* Gives half the width of the total's confidence interval. */
static double put_parts(json_t *answer, const struct green_metering *metering)
{
    json_t *sets = json_put_array(answer, "node_sets");
    json_t *subsystems = json_put_array(answer, "subsystems");
    double squares = 0;
    for (size_t i = 0; i < metering->submission->part_count; i++) {
        const struct green_part *part = &metering->submission->parts[i];
        struct green_sample sample = green_sample_of(metering, part);
        json_t *object = json_append_object(part->facts.compute ? sets : subsystems);
        json_put_text(object, "name", part->facts.name);
        if (!part->facts.compute) {
            json_put_text(object, "method", green_method_names[part->facts.method]);
            json_put_text(object, "basis", part->basis);
        }
        bool measured = part->facts.method == METHOD_MEASURED;
        put_count(object, "total", part->facts.total, measured);
        put_count(object, "measured", part->facts.measured, measured);
        json_put_number(object, "power_w",
                        isnan(sample.power_w) ? part->power_w
                                              : sample.power_w + fmax(part->power_w, 0));
        json_put_number(object, "cv_pct", sample.cv_pct);
        json_put_number(object, "ci95_w", measured ? sample.ci95_w : NAN);
        json_put_text(object, "reason",
                      measured && isnan(sample.ci95_w)
                          ? "the spread between its nodes is unknown: give a column for each node, "
                            "or declare \"nodes_per_column\" or \"cv_pct\""
                          : NULL);
        squares += measured ? sample.ci95_w * sample.ci95_w : 0;
    }
    return json_array_size(sets) ? sqrt(squares) : NAN;
}

static void put_meters(json_t *answer, const struct green_metering *metering)
{
    json_t *meters = json_put_array(answer, "meters"), *channels = NULL;
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        if (!i || channel->meter != channel[-1].meter) {
            json_t *meter = json_append_object(meters);
            json_object_set(meter, "declared", channel->meter->json);
            channels = json_put_array(meter, "channels");
        }
        const struct green_cover *cover = &channel->covers[metering->rated];
        json_t *object = json_append_object(channels);
        json_put_text(object, "name", channel->gauge->channel);
        json_put_text(object, "kind", channel->spans.counter ? "energy" : "power");
        json_put_number(object, "scale", channel->scale);
        json_put_number(object, "mean_power_w", channel->scale * cover->mean_w);
        json_put_number(object, "interval_s", cover->interval_s);
        json_put_integer(object, "readings", (int64_t)cover->readings);
    }
}

static void put_windows(json_t *answer, const struct green_metering *metering,
                        const struct green_spans *series, double rmax_gflops)
{
    struct green_windows found = green_windows_find(series, metering->phases[PHASE_CORE].period);
    bool known = covers(metering, PHASE_CORE) && found.lowest_w > 0;
    double lowest_w = known ? found.lowest_w : NAN;
    json_t *object = put_object(answer, "best_2014_window");
    put_period(object, (struct green_time){.given = known, .period = found.lowest});
    json_put_number(object, "mean_power_w", lowest_w);
    json_put_number(object, "gflops_per_w", rmax_gflops / lowest_w);
    json_put_number(object, "gain_pct",
                    100 * (green_power_in(metering, PHASE_CORE).total_w / lowest_w - 1));
    json_put_number(object, "highest_power_w", known ? found.highest_w : NAN);
    json_put_text(object, "reason", known ? NULL : "it takes readings over the whole core phase");
}

static void put_figures(json_t *answer, const struct green_metering *metering,
                        const struct green_core *core)
{
    double power_w = green_power_in(metering, metering->rated).total_w;
    bool device = false;
    for (size_t i = 0; i < metering->channel_count; i++)
        device = device || metering->channels[i].device;
    json_put_number(answer, "rmax_gflops", core->rmax_gflops);
    json_put_number(answer, "gflops_per_w", core->rmax_gflops / power_w);
    json_put_text(answer, "boundary", device ? "device" : "node");
    json_t *phase = put_phase(answer, "core", metering, PHASE_CORE, metering->rated);
    json_put_number(phase, "hpl_time_s", core->hpl_time_s);
    put_count(phase, "hpl_result", (int64_t)core->hpl_result, core->hpl_result);
    json_object_set_new(phase, "window", json_null());
    if (metering->rated == PHASE_WINDOW)
        put_period(put_object(phase, "window"), metering->phases[PHASE_WINDOW]);
    put_phase(answer, "run", metering, PHASE_RUN, PHASE_RUN);
    put_phase(answer, "idle", metering, PHASE_IDLE, PHASE_IDLE);
    double ci95_w = put_parts(answer, metering);
    json_put_number(phase, "ci95_w", ci95_w);
    json_put_number(answer, "gflops_per_w_low", core->rmax_gflops / (power_w + ci95_w));
    json_put_number(answer, "gflops_per_w_high",
                    ci95_w < power_w ? core->rmax_gflops / (power_w - ci95_w) : NAN);
}

static int save_text(const char *folder, const char *name, const struct text *text,
                     struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, name);
    return file_commit(path, text_str(text), text->length, err);
}

static int check_inputs_stay(const char *path, const struct green_submission *submission,
                             const char *folder, struct error *err)
{
    static const char *const names[] = {"figures.json", "series.csv", "readings.csv"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(drop_memory) char *target = path_join(folder, names[i]);
        bool input = green_same_file(path, target);
        for (size_t k = 0; k < submission->meter_count; k++)
            input = input || green_same_file(submission->meters[k].file, target) ||
                    green_same_file(submission->meters[k].idle_file, target);
        if (input) {
            error_set(err, ERR_INPUT, "'%s' is an input, and would be replaced", target);
            return error_hint(err, "give --output another folder");
        }
    }
    return 0;
}

static int save(const char *folder, const struct green_metering *metering,
                const struct green_spans *series, const json_t *answer, struct error *err)
{
    AUTO(drop_text) struct text powers = {0};
    AUTO(drop_text) struct text readings = {0};
    AUTO(drop_memory) char *figures = path_join(folder, "figures.json");
    green_series_csv(metering, series, &powers);
    green_readings_csv(metering, &readings);
    if (folder_make(folder, err) < 0 || save_text(folder, "series.csv", &powers, err) < 0 ||
        save_text(folder, "readings.csv", &readings, err) < 0)
        return -1;
    return json_save(figures, answer, err);
}

static int save_for_report(const char *workspace, const char *name, const char *path,
                           const struct green_spans *series, json_t *answer, struct error *err)
{
    AUTO(drop_json) json_t *copy = json_copy(answer);
    json_object_set_new(copy, "trace", green_series_json(series));
    return saved_put(workspace, SAVED_GREEN500, name, path, copy, err);
}

int green500_judge(const char *path, const char *workspace, const char *output_folder,
                   const char *name, json_t **answer, struct error *err)
{
    AUTO(drop_green_submission) struct green_submission submission = {0};
    AUTO(drop_green_metering) struct green_metering metering = {0};
    AUTO(drop_strlist) struct strlist warnings = {0};
    AUTO(drop_strlist) struct strlist distinct = {0};
    struct green_core core;
    if (saved_check_name(name, err) < 0 || green_submission_load(path, &submission, err) < 0 ||
        (output_folder && check_inputs_stay(path, &submission, output_folder, err) < 0) ||
        green_core_find(&submission, &core, &warnings, err) < 0 ||
        green_metering_load(&submission, &core, workspace, &metering, &warnings, err) < 0)
        return -1;
    AUTO(drop_green_spans) struct green_spans series = green_series(&metering);
    AUTO(drop_json) json_t *made = json_document();
    AUTO(drop_memory) char *partial = green_partial_warning(&metering);
    green_review(&metering, &warnings);
    if (partial)
        strlist_add(&distinct, partial);
    for (size_t i = 0; i < warnings.count; i++)
        strlist_add_new(&distinct, warnings.items[i]);
    put_verdict(made, &metering);
    json_put_bool(made, "partial", partial);
    put_figures(made, &metering, &core);
    put_windows(made, &metering, &series, core.rmax_gflops);
    put_meters(made, &metering);
    json_object_set_new(made, "warnings", json_from_strlist(&distinct));
    if (output_folder && save(output_folder, &metering, &series, made, err) < 0)
        return -1;
    if (name && save_for_report(workspace, name, path, &series, made, err) < 0)
        return -1;
    *answer = TAKE(made);
    return 0;
}
