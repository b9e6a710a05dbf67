#include "sweep/advice_choice.h"

#include <math.h>

#include "analysis/stats.h"
#include "base/text.h"
#include "sweep/advice.h"

double boundary_power_w(const struct power_boundary *boundary, double measured_w)
{
    return (measured_w + boundary->overhead_w) * boundary->factor;
}

static double exponent_of(enum objective objective)
{
    return objective == OBJECTIVE_ED2P ? 3 : objective == OBJECTIVE_EDP ? 2 : 1;
}

double comparison_score(const struct comparison *comparison, const struct curve_point *point,
                        enum objective objective)
{
    return exponent_of(objective) * log(point->perf) -
           log(boundary_power_w(&comparison->boundary, point->power_w));
}

double comparison_variance(const struct comparison *comparison, const struct curve_point *point,
                           enum objective objective)
{
    double by_perf = exponent_of(objective) / point->perf;
    double by_power = 1 / (point->power_w + comparison->boundary.overhead_w);
    double variance = by_perf * by_perf * point->perf_variance +
                      by_power * by_power * point->power_variance -
                      2 * by_perf * by_power * point->covariance;
    return variance < 0 ? 0 : variance;
}

static bool is_at_top(const struct curve_point *point, const double *tops)
{
    for (size_t i = 0; i < KNOB_COUNT; i++)
        if (setting_knob_value(point->setting, &knobs[i]) < tops[i])
            return false;
    return true;
}

/* Of the points that come nearest to an untouched machine, the fastest. */
static void find_baseline(struct comparison *comparison)
{
    enum { ANY, TOP, KNOBLESS, EMPTY };
    const struct curve *curve = comparison->curve;
    double tops[KNOB_COUNT] = {0};
    bool any_knob = false;
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        any_knob |= setting_has_knobs(point->setting);
        for (size_t k = 0; k < KNOB_COUNT && point_is_sound(point); k++)
            tops[k] = fmax(tops[k], setting_knob_value(point->setting, &knobs[k]));
    }
    int best_rank = ANY;
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        int rank = json_object_size(point->setting) == 0 ? EMPTY
                   : !any_knob                           ? ANY
                   : !setting_has_knobs(point->setting)  ? KNOBLESS
                   : is_at_top(point, tops)              ? TOP
                                                         : ANY;
        if (!point_is_sound(point) || rank < best_rank)
            continue;
        if (!comparison->baseline || rank > best_rank || point->perf > comparison->baseline->perf)
            comparison->baseline = point;
        best_rank = rank;
    }
    comparison->baseline_kind = best_rank == ANY ? "fastest" : best_rank == TOP ? "top" : "default";
}

struct comparison comparison_of(const struct curve *curve, struct power_boundary boundary)
{
    struct comparison comparison = {.curve = curve, .boundary = boundary};
    find_baseline(&comparison);
    size_t freedom = 0;
    size_t sound = 0;
    for (size_t i = 0; i < curve->count; i++) {
        const struct curve_point *point = &curve->items[i];
        sound += point_is_sound(point);
        if (!point_is_sound(point) || point->freedom == 0)
            continue;
        freedom += point->freedom;
        for (enum objective aim = OBJECTIVE_EFFICIENCY; aim <= OBJECTIVE_ED2P; aim++)
            comparison.run_variance[aim] += comparison_variance(&comparison, point, aim) *
                                            (double)point->repeats * (double)point->freedom;
    }
    for (enum objective aim = OBJECTIVE_EFFICIENCY; aim <= OBJECTIVE_ED2P; aim++)
        comparison.run_variance[aim] /= freedom ? (double)freedom : NAN;
    comparison.selection_t =
        sound > 1 ? stats_t_quantile(0.025 / (double)(sound - 1), freedom) : NAN;
    return comparison;
}

double comparison_gain_pct(const struct comparison *comparison, const struct curve_point *point,
                           enum objective objective)
{
    if (!comparison->baseline)
        return NAN;
    return 100 * expm1(comparison_score(comparison, point, objective) -
                       comparison_score(comparison, comparison->baseline, objective));
}

double comparison_loss_pct(const struct comparison *comparison, const struct curve_point *point)
{
    return comparison->baseline ? 100 * (1 - point->perf / comparison->baseline->perf) : NAN;
}

const struct curve_point *comparison_best(const struct comparison *comparison,
                                          enum objective objective, double max_slowdown_pct)
{
    const double rounding_pct = 1e-9;
    const struct curve_point *best = comparison->baseline;
    for (size_t i = 0; best && i < comparison->curve->count; i++) {
        const struct curve_point *point = &comparison->curve->items[i];
        if (!point_is_sound(point) ||
            comparison_loss_pct(comparison, point) > max_slowdown_pct + rounding_pct)
            continue;
        if (comparison_score(comparison, point, objective) >
            comparison_score(comparison, best, objective))
            best = point;
    }
    return best;
}

/* Welch's interval for the difference of two scores; NaN unless both were repeated. */
static double welch_margin(const struct comparison *comparison, const struct curve_point *point,
                           enum objective objective)
{
    const struct curve_point *baseline = comparison->baseline;
    double ours = comparison_variance(comparison, point, objective);
    double theirs = comparison_variance(comparison, baseline, objective);
    double both = ours + theirs;
    if (!(both > 0))
        return both;
    double freedom = 1 / (pow(ours / both, 2) / (double)point->freedom +
                          pow(theirs / both, 2) / (double)baseline->freedom);
    return stats_t_quantile(0.025, (size_t)fmax(1, round(freedom))) * sqrt(both);
}

/* Half the width of a gain's 95 % interval. The best of many equal settings always seems to gain,
 * so the interval is at least what that luck could give. */
static double gain_ci95_pct(const struct comparison *comparison, const struct curve_point *point,
                            enum objective objective)
{
    if (point == comparison->baseline)
        return NAN;
    double shares = 1 / (double)point->repeats + 1 / (double)comparison->baseline->repeats;
    double by_luck = comparison->selection_t * sqrt(comparison->run_variance[objective] * shares);
    double margin = fmax(by_luck, welch_margin(comparison, point, objective));
    return (100 + comparison_gain_pct(comparison, point, objective)) * -expm1(-margin);
}

/* The power beside that measured at which a slower choice only equals the baseline. */
static double break_even_w(const struct comparison *comparison, const struct curve_point *point,
                           enum objective objective)
{
    const struct curve_point *baseline = comparison->baseline;
    double ratio = pow(point->perf / baseline->perf, exponent_of(objective));
    double overhead_w = (ratio * baseline->power_w - point->power_w) / (1 - ratio);
    return ratio < 1 && overhead_w > 0 ? overhead_w : NAN;
}

void choice_put_command(json_t *object, const struct curve *curve, const json_t *setting)
{
    AUTO(drop_memory) char *command = setting_command(curve->axes, setting, curve->gpu);
    json_put_text(object, "node", curve->nodes);
    json_put_text(object, "command", command);
}

json_t *choice_to_json(const struct comparison *comparison, const struct curve_point *point,
                       enum objective objective)
{
    if (!point)
        return json_null();
    double power_w = boundary_power_w(&comparison->boundary, point->power_w);
    double objective_pct = comparison_gain_pct(comparison, point, objective);
    double ci95_pct = gain_ci95_pct(comparison, point, objective);
    json_t *choice = json_object();
    json_object_set(choice, "setting", point->setting);
    json_put_number(choice, "gain_pct",
                    comparison_gain_pct(comparison, point, OBJECTIVE_EFFICIENCY));
    json_put_number(choice, "gain_ci95_pct",
                    gain_ci95_pct(comparison, point, OBJECTIVE_EFFICIENCY));
    json_put_number(choice, "perf_loss_pct", comparison_loss_pct(comparison, point));
    json_put_number(choice, "perf", point->perf);
    json_put_number(choice, "power_w", power_w);
    json_put_number(choice, "efficiency", point->perf / power_w);
    json_put_number(choice, "achieved_mhz", point->achieved_mhz);
    json_put_text(choice, "objective", objective_names[objective]);
    json_put_number(choice, "objective_gain_pct", objective_pct);
    json_object_set_new(choice, "significant",
                        isnan(ci95_pct) ? json_null() : json_boolean(objective_pct > ci95_pct));
    json_put_number(choice, "break_even_overhead_w", break_even_w(comparison, point, objective));
    choice_put_command(choice, comparison->curve, point->setting);
    return choice;
}

static char *baseline_words(const struct comparison *comparison)
{
    const json_t *setting = comparison->baseline->setting;
    AUTO(drop_memory) char *words = setting_words(setting);
    if (json_object_size(setting) == 0)
        return xformat("the default setting");
    return xformat("the %s setting (%s)", comparison->baseline_kind, words);
}

static void add_trade(struct text *sentence, const struct comparison *comparison,
                      const struct curve_point *point, enum objective objective)
{
    double gain_pct = comparison_gain_pct(comparison, point, OBJECTIVE_EFFICIENCY);
    double ci95_pct = gain_ci95_pct(comparison, point, OBJECTIVE_EFFICIENCY);
    double loss_pct = comparison_loss_pct(comparison, point);
    if (objective != OBJECTIVE_EFFICIENCY)
        text_format(sentence, "%.1f %% less %s, with ",
                    100 - 1e4 / (100 + comparison_gain_pct(comparison, point, objective)),
                    objective == OBJECTIVE_EDP ? "EDP" : "ED2P");
    text_format(sentence, "%.1f %%", fabs(gain_pct));
    if (!isnan(ci95_pct))
        text_format(sentence, " (+/- %.1f)", ci95_pct);
    text_format(sentence, " %s work per joule %s %.1f %% %s performance",
                gain_pct < 0 ? "less" : "more", loss_pct < 0 ? "and" : "for", fabs(loss_pct),
                loss_pct < 0 ? "more" : "less");
}

static size_t count_sound(const struct curve *curve)
{
    size_t sound = 0;
    for (size_t i = 0; i < curve->count; i++)
        sound += point_is_sound(&curve->items[i]);
    return sound;
}

json_t *choice_recommend(const struct comparison *comparison, enum objective objective,
                         double max_slowdown_pct)
{
    static const char *const aims[] = {"energy", "EDP", "ED2P"};
    const struct curve_point *best = comparison_best(comparison, objective, max_slowdown_pct);
    if (!best)
        return json_null();
    AUTO(drop_memory) char *baseline = baseline_words(comparison);
    AUTO(drop_memory) char *words = setting_words(best->setting);
    AUTO(drop_text) struct text limit = {0};
    if (!isnan(max_slowdown_pct))
        text_format(&limit, " within a slowdown of %g %%", max_slowdown_pct);
    double gain_pct = comparison_gain_pct(comparison, best, objective);
    double ci95_pct = gain_ci95_pct(comparison, best, objective);

    AUTO(drop_text) struct text summary = {0};
    const struct curve_point *chosen = comparison->baseline;
    const char *verdict;
    if (count_sound(comparison->curve) < 2) {
        verdict = "nothing_to_compare";
        text_format(&summary, "There is nothing to compare with %s: measure more settings.",
                    baseline);
    } else if (best == comparison->baseline) {
        verdict = "baseline_is_best";
        text_format(&summary, "Keep %s: no other needs less %s%s.", baseline, aims[objective],
                    text_str(&limit));
    } else if (gain_pct <= ci95_pct || (isnan(ci95_pct) && gain_pct < LEAST_UNREPEATED_GAIN_PCT)) {
        verdict = "within_noise";
        text_format(&summary, "Keep %s: the best other%s, %s, gains %.1f %%, which is ", baseline,
                    text_str(&limit), words, gain_pct);
        if (isnan(ci95_pct))
            text_add(&summary, "too little to trust without repeats.");
        else
            text_format(&summary, "within the confidence interval (+/- %.1f).", ci95_pct);
    } else {
        verdict = "change";
        chosen = best;
        text_format(&summary, "Use %s%s%s: ", words, limit.length ? ", the best" : "",
                    text_str(&limit));
        add_trade(&summary, comparison, best, objective);
        text_format(&summary, " than %s.", baseline);
    }
    json_t *choice = choice_to_json(comparison, chosen, objective);
    json_put_text(choice, "verdict", verdict);
    json_put_text(choice, "summary", text_str(&summary));
    return choice;
}
