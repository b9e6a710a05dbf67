#include "sweep/advice.h"

#include <math.h>

#include "base/text.h"
#include "sweep/advice_fleet.h"
#include "sweep/advice_knobs.h"
#include "sweep/advice_line.h"
#include "sweep/advice_model.h"
#include "sweep/advice_points.h"

/* What is asked of every curve. */
struct question {
    const struct readout *readout;
    const struct advice_request *request;
    struct power_boundary boundaries[3]; /* from the innermost */
    size_t boundary_count;
};

int advice_request_check(const struct advice_request *request, struct error *err)
{
    if (request->overhead_w < 0 || isinf(request->overhead_w)) {
        error_set(err, ERR_INPUT, "the overhead cannot be %g W", request->overhead_w);
        return error_hint(err, "give what the rest of the node draws for each target, 0 or more");
    }
    if (request->pue < 1 || isinf(request->pue)) {
        error_set(err, ERR_INPUT, "the PUE cannot be %g", request->pue);
        return error_hint(err, "give the facility's power over that of its computers, 1 or more");
    }
    if (request->max_slowdown_pct < 0 || request->max_slowdown_pct > 100) {
        error_set(err, ERR_INPUT, "the slowdown cannot be %g %%", request->max_slowdown_pct);
        return error_hint(err, "give the share of performance that may be lost, from 0 to 100");
    }
    if (request->power_budget_w <= 0 || isinf(request->power_budget_w)) {
        error_set(err, ERR_INPUT, "the power budget cannot be %g W", request->power_budget_w);
        return error_hint(err, "give the watts that all targets together may draw");
    }
    return 0;
}

static struct question question_of(const struct readout *readout,
                                   const struct advice_request *request)
{
    struct question question = {.readout = readout, .request = request};
    struct power_boundary boundary = {readout->node_power ? "node" : "device", 0, 1};
    question.boundaries[question.boundary_count++] = boundary;
    if (!readout->node_power && !isnan(request->overhead_w)) {
        boundary = (struct power_boundary){"node", request->overhead_w, 1};
        question.boundaries[question.boundary_count++] = boundary;
    }
    if (!isnan(request->pue))
        question.boundaries[question.boundary_count++] =
            (struct power_boundary){"facility", boundary.overhead_w, request->pue};
    return question;
}

static struct power_boundary outermost(const struct question *question)
{
    return question->boundaries[question->boundary_count - 1];
}

static void put_best(json_t *answer, const char *key, const struct comparison *comparison,
                     enum objective objective, double max_slowdown_pct)
{
    const struct curve_point *best = comparison_best(comparison, objective, max_slowdown_pct);
    json_object_set_new(answer, key, choice_to_json(comparison, best, objective));
}

/* What depends on the boundary. */
static void put_choices(json_t *answer, const struct comparison *comparison,
                        const struct advice_request *request)
{
    json_put_text(answer, "boundary", comparison->boundary.name);
    json_object_set_new(
        answer, "recommendation",
        choice_recommend(comparison, request->objective, request->max_slowdown_pct));
    put_best(answer, "best_efficiency", comparison, OBJECTIVE_EFFICIENCY, NAN);
    put_best(answer, "best_edp", comparison, OBJECTIVE_EDP, NAN);
    put_best(answer, "best_ed2p", comparison, OBJECTIVE_ED2P, NAN);
    if (isnan(request->max_slowdown_pct))
        json_object_set_new(answer, "best_within_slowdown", json_null());
    else
        put_best(answer, "best_within_slowdown", comparison, request->objective,
                 request->max_slowdown_pct);
    advice_put_model(answer, comparison, request->keep_plateau);
}

static void put_baseline(json_t *answer, const struct comparison *comparison)
{
    const struct curve_point *point = comparison->baseline;
    json_t *baseline = point ? json_object() : json_null();
    const char *reason = NULL;
    if (point) {
        json_put_text(baseline, "kind", comparison->baseline_kind);
        json_object_set(baseline, "setting", point->setting);
        json_put_number(baseline, "perf", point->perf);
        json_put_number(baseline, "power_w",
                        boundary_power_w(&comparison->boundary, point->power_w));
    } else if (comparison->curve->count && isnan(comparison->curve->items[0].perf)) {
        reason = "no performance was measured, and power alone cannot show a sweet spot; give the "
                 "speed or the run time of each setting";
    } else {
        reason = "the targets have no sound setting in common; use each one's own, or sweep them "
                 "all over one list";
    }
    json_object_set_new(answer, "baseline", baseline);
    json_put_text(answer, "reason", reason);
}

static void warn_of_boundary(const struct question *question, const json_t *recommendation,
                             struct strlist *warnings)
{
    const double largest_server_w = 20e3;
    bool overhead = !isnan(question->request->overhead_w);
    if (question->readout->node_power && overhead)
        strlist_add(warnings, "the power measured is already that of the whole node, so the "
                              "overhead was not added");
    if (question->readout->node_power || overhead || !json_is_object(recommendation))
        return;
    struct text sentence = {0};
    text_add(&sentence, "only the devices' power is counted; counting the whole server "
                        "(--overhead-w) moves the optimum towards faster settings");
    double break_even_w = json_get_number(recommendation, "break_even_overhead_w");
    if (break_even_w < largest_server_w)
        text_format(&sentence, ", and this one stops paying if the rest draws %.0f W per target",
                    break_even_w);
    strlist_adopt(warnings, text_take(&sentence));
}

static void put_curve(json_t *answer, const struct question *question, const struct curve *curve,
                      struct strlist *warnings)
{
    struct comparison comparison = comparison_of(curve, outermost(question));
    json_put_text(answer, "target", curve->target);
    json_put_text(answer, "uuid", curve->uuid);
    json_put_text(answer, "perf_unit", question->readout->perf_unit);
    put_choices(answer, &comparison, question->request);
    put_baseline(answer, &comparison);
    advice_put_knobs(answer, &comparison, question->readout->node_power);
    json_t *boundaries = json_put_array(answer, "boundaries");
    for (size_t i = 0; i < question->boundary_count; i++) {
        struct comparison inner = comparison_of(curve, question->boundaries[i]);
        put_choices(json_append_object(boundaries), &inner, question->request);
    }
    advice_put_points(answer, &comparison);

    const json_t *recommendation = json_object_get(answer, "recommendation");
    advice_warn_of_points(curve, warnings);
    if (str_equal(json_get_text(recommendation, "verdict"), "change"))
        advice_warn_of_edge(curve, json_object_get(recommendation, "setting"), warnings);
}

static void put_targets(json_t *answer, const struct question *question,
                        const struct curves *targets)
{
    json_t *entries = json_put_array(answer, "targets");
    if (targets->count == 1 && !targets->items[0].target)
        return;
    for (size_t i = 0; i < targets->count; i++) {
        json_t *entry = json_append_object(entries);
        AUTO(drop_strlist) struct strlist warnings = {0};
        put_curve(entry, question, &targets->items[i], &warnings);
        json_object_set_new(entry, "warnings", json_from_strlist(&warnings));
    }
}

static void put_fleet(json_t *answer, const struct question *question, const struct curves *targets,
                      struct strlist *warnings)
{
    AUTO(drop_curve) struct curve fleet = fleet_curve(targets);
    curve_mark_plateaus(&fleet);
    put_curve(answer, question, &fleet, warnings);
    json_put_integer(answer, "targets_in_mean", (int64_t)fleet.mean_of);
    json_t *recommendation = json_object_get(answer, "recommendation");
    fleet_put_effects(recommendation, targets, outermost(question));
    double worst_pct = json_get_number(recommendation, "worst_perf_loss_pct");
    const char *worst = json_get_text(recommendation, "worst_target");
    if (worst && worst_pct > question->request->max_slowdown_pct)
        strlist_adopt(warnings, xformat("the common setting keeps to the slowdown on average, but "
                                        "%s loses %.1f %%; each target's own setting keeps to it",
                                        worst, worst_pct));
}

int advice_make(const struct readout *readout, const struct advice_request *request, json_t **out,
                struct error *err)
{
    AUTO(drop_setting_axes) struct setting_axes axes = setting_axes_of(readout);
    AUTO(drop_curves) struct curves targets = {0};
    AUTO(drop_strlist) struct strlist notes = {0};
    strlist_add_all(&notes, &readout->notes);
    if (advice_request_check(request, err) < 0 ||
        curves_pool(readout, &axes, &targets, &notes, err) < 0)
        return -1;
    for (size_t i = 0; i < targets.count; i++) {
        curve_mark_glitches(&targets.items[i]);
        curve_mark_plateaus(&targets.items[i]);
    }

    struct question question = question_of(readout, request);
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_t *answer = json_object();
    json_put_bool(answer, "estimated", readout->estimated);
    json_put_number(answer, "overhead_w", readout->node_power ? NAN : request->overhead_w);
    json_put_number(answer, "pue", request->pue);
    json_put_number(answer, "max_slowdown_pct", request->max_slowdown_pct);
    if (readout->estimated)
        strlist_add(&warnings, "the power is an estimate, not a measurement, and so is every gain");
    if (targets.count == 1)
        put_curve(answer, &question, &targets.items[0], &warnings);
    else
        put_fleet(answer, &question, &targets, &warnings);
    warn_of_boundary(&question, json_object_get(answer, "recommendation"), &warnings);
    put_targets(answer, &question, &targets);
    json_object_set_new(
        answer, "budget",
        isnan(request->power_budget_w)
            ? json_null()
            : fleet_budget(&targets, outermost(&question), request->power_budget_w));
    json_object_set_new(answer, "warnings", json_from_strlist(&warnings));
    json_object_set_new(answer, "notes", json_from_strlist(&notes));
    *out = answer;
    return 0;
}
