#include "sweep/packing.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "base/quantity.h"
#include "sweep/packing_report.h"
#include "sweep/packing_setting.h"

/* As a share of a run's power, how far a baseline that it implies may lie from the measured one. */
#define BASELINE_SLACK 0.05
/* Repeats that differ by a greater factor are hardly of one thing. */
#define WIDEST_REPEATS 1.2

/* One target's part of the answer, while it is being made. */
struct study {
    const struct packing_data *data;
    const struct advice_request *request;
    struct packing_row *rows; /* copies that own nothing */
    size_t count;
    struct strlist *notes, *warnings;
};

struct boundary {
    const char *name;
    double add_w, scale;
};

PRINTF(3, 4) static void say(struct strlist *list, const char *target, const char *format, ...)
{
    AUTO(drop_text) struct text sentence = {0};
    va_list args;
    if (target)
        text_format(&sentence, "%s: ", target);
    va_start(args, format);
    text_vformat(&sentence, format, args);
    va_end(args);
    strlist_add_new(list, text_str(&sentence));
}

static int compare_rows(const void *left, const void *right)
{
    const struct packing_row *a = left;
    const struct packing_row *b = right;
    int order = str_compare_natural(a->target, b->target);
    static const char *const first_keys[] = {"jobs", "cores"};
    for (size_t i = 0; !order && i < COUNT_OF(first_keys); i++)
        order = packing_value_compare(json_object_get(a->setting, first_keys[i]),
                                      json_object_get(b->setting, first_keys[i]));
    if (!order)
        order = (int)json_object_size(a->setting) - (int)json_object_size(b->setting);
    if (order || json_equal(a->setting, b->setting))
        return order;
    AUTO(drop_memory) char *text_a = json_canonical(a->setting);
    AUTO(drop_memory) char *text_b = json_canonical(b->setting);
    return str_compare_natural(text_a, text_b);
}

static void find_idle(const struct study *study, struct packing_basis *basis)
{
    const struct packing_data *data = study->data;
    AUTO(drop_memory) double *power_w = xcalloc(data->idle_count + 1, sizeof *power_w);
    const char *owners[] = {study->rows->target, NULL};
    size_t count = 0;
    for (size_t owner = 0; !count && owner < COUNT_OF(owners); owner++)
        for (size_t i = 0; i < data->idle_count; i++)
            if (str_equal(data->idles[i].target, owners[owner]))
                power_w[count++] = data->idles[i].power_w;
    basis->idle_w = stats_mean(power_w, count);
    basis->idle_ci95_w = stats_ci95(power_w, count);
}

/* A benchmark that runs for a fixed time does more work where it is faster. Counting its jobs would
 * favour whatever draws least. It shows as a metric that varies far more than the time does. */
static bool runs_for_fixed_time(const struct study *study)
{
    double shortest_s = INFINITY, longest_s = 0, lowest = INFINITY, highest = 0;
    for (size_t i = 0; i < study->count; i++) {
        const struct packing_row *row = &study->rows[i];
        if (!(row->rate > 0))
            return false;
        shortest_s = fmin(shortest_s, row->job_time_s);
        longest_s = fmax(longest_s, row->job_time_s);
        lowest = fmin(lowest, row->rate);
        highest = fmax(highest, row->rate);
    }
    double time_spread = longest_s / shortest_s - 1;
    return time_spread < 0.2 && highest / lowest - 1 > fmax(0.05, 3 * time_spread);
}

/* Drops the energy of rows whose meters differ from those of the first that has any, and returns
 * that one, or NULL. */
static const struct packing_row *unify_meters(const struct study *study)
{
    const struct packing_row *first = NULL;
    size_t lacking = 0;
    for (size_t i = 0; i < study->count; i++) {
        struct packing_row *row = &study->rows[i];
        if (!first && !isnan(row->energy_j))
            first = row;
        if (first && (row->boundary != first->boundary || !str_equal(row->scopes, first->scopes)))
            row->energy_j = NAN;
        lacking += isnan(row->energy_j) != 0;
    }
    if (first && lacking)
        say(study->warnings, first->target,
            "%zu of %zu runs have no energy, or have it from other meters; only their times count",
            lacking, study->count);
    return first;
}

/* From the narrowest to the widest that the request leads to. Returns how many there are. */
static size_t list_boundaries(const struct study *study, enum packing_boundary measured,
                              struct boundary out[3])
{
    double overhead_w = study->request->overhead_w;
    size_t count = 0;
    if (measured == PACKING_UNSTATED) {
        measured = isnan(overhead_w) ? PACKING_NODE : PACKING_DEVICE;
        if (measured == PACKING_NODE)
            say(study->notes, NULL,
                "the power is taken to be the whole node's; if it is only the chips', give the "
                "rest with --overhead-w");
    }
    if (measured == PACKING_NODE && !isnan(overhead_w))
        say(study->warnings, NULL, "--overhead-w is not added: the meter covers the whole node");
    if (measured == PACKING_NODE)
        overhead_w = 0;
    else
        out[count++] = (struct boundary){"device", 0, 1};
    if (isnan(overhead_w)) {
        say(study->notes, NULL,
            "only the chips were metered; the rest of the node favours fuller and faster "
            "packings, so give its power with --overhead-w");
        if (!isnan(study->request->pue))
            say(study->warnings, NULL, "--pue is not applied: it needs the whole node's power");
        return count;
    }
    out[count++] = (struct boundary){"node", overhead_w, 1};
    if (!isnan(study->request->pue))
        out[count++] = (struct boundary){"facility", overhead_w, study->request->pue};
    return count;
}

/* A baseline above the power of a run is wrong, and so would be all that is taken from it. */
static void check_idle(const struct study *study, struct packing_basis *basis)
{
    struct packing_basis measured = *basis;
    measured.scale = 1;
    AUTO(drop_packing_points) struct packing_points points =
        packing_points_make(study->rows, study->count, &measured);
    if (isnan(basis->idle_w))
        say(study->notes, study->rows->target,
            "there is no idle power to take away or to fill the window with; in a table, give it "
            "in a row with 0 jobs");
    for (size_t i = 0; i < points.count; i++) {
        double power_w = points.items[i].mean[PACKING_POWER_W];
        if (!(power_w < basis->idle_w * (1 - 1e-9)))
            continue;
        AUTO(drop_memory) char *name = packing_setting_name(points.items[i].row->setting);
        say(study->warnings, study->rows->target,
            "the idle power of %s W is not used, since %s drew only %s W; measure it again on a "
            "quiet node",
            format_number(basis->idle_w).text, name, format_number(power_w).text);
        basis->idle_w = basis->idle_ci95_w = NAN;
    }
}

static void check_rows(const struct study *study, double idle_w)
{
    const struct packing_row *first = study->rows;
    for (const struct packing_row *row = first; row < study->rows + study->count; row++) {
        first = json_equal(row->setting, first->setting) ? first : row;
        double implied_w = (row->energy_j - row->active_energy_j) / row->elapsed_s;
        bool other_baseline =
            fabs(implied_w - idle_w) > BASELINE_SLACK * row->energy_j / row->elapsed_s;
        bool apart = fmax(fabs(log(row->energy_j / first->energy_j)),
                          fabs(log(row->elapsed_s / first->elapsed_s))) > log(WIDEST_REPEATS);
        if (!other_baseline && !apart)
            continue;
        AUTO(drop_memory) char *name = packing_setting_name(row->setting);
        if (other_baseline)
            say(study->warnings, row->target,
                "%s: its energy without the baseline, which is used, implies an idle power of "
                "%s W, not %s W",
                name, format_number(implied_w).text, format_number(idle_w).text);
        if (apart)
            say(study->warnings, row->target,
                "%s: its repeats, which are averaged, differ by over %.0f %% in time or energy",
                name, 100 * (WIDEST_REPEATS - 1));
    }
}

static struct packing_basis choose_basis(const struct study *study, bool has_energy)
{
    double asked_s =
        study->request->window_s > 0 ? study->request->window_s : study->data->window_s;
    struct packing_basis basis = {.window_s = asked_s};
    for (size_t i = 0; !(asked_s > 0) && i < study->count; i++)
        basis.window_s = fmax(basis.window_s, study->rows[i].elapsed_s);
    size_t longer = 0;
    for (size_t i = 0; i < study->count; i++)
        longer += study->rows[i].elapsed_s > basis.window_s;
    if (longer == study->count)
        say(study->warnings, study->rows->target,
            "no run fits the window of %s s; give a longer --window",
            format_number(basis.window_s).text);
    find_idle(study, &basis);
    check_rows(study, basis.idle_w);
    if (has_energy)
        check_idle(study, &basis);
    basis.fixed_time = runs_for_fixed_time(study);
    if (basis.fixed_time)
        say(study->notes, NULL,
            "the jobs ran for much the same time while their metric varied, so packings are "
            "ranked by that metric, summed over the jobs, and not by jobs per hour");
    return basis;
}

static void report_target(const struct study *study, json_t *out)
{
    const struct packing_row *metered = unify_meters(study);
    struct packing_basis basis = choose_basis(study, metered != NULL);
    struct boundary boundaries[3] = {{NULL, 0, 1}};
    size_t count = metered ? list_boundaries(study, metered->boundary, boundaries) : 1;
    const struct boundary *widest = &boundaries[count - 1];
    double idle_w = (basis.idle_w + widest->add_w) * widest->scale;
    const char *no_energy = study->data->no_energy;

    json_put_text(out, "target", study->rows->target);
    json_put_text(out, "boundary", widest->name);
    json_put_text(out, "reason", metered ? NULL : no_energy ? no_energy : "no power was given");
    json_put_text(out, "perf_unit", basis.fixed_time ? study->data->rate_unit : "jobs/h");
    json_put_number(out, "overhead_w", widest->add_w > 0 ? widest->add_w : NAN);
    json_put_number(out, "idle_power_w", idle_w);
    json_put_number(out, "idle_ci95_w", basis.idle_ci95_w * widest->scale);
    json_put_number(out, "window_s", basis.window_s);
    json_object_set_new(out, "model", json_null());
    json_t *list = json_put_array(out, "boundaries");
    for (size_t i = 0; i < count; i++) {
        basis.add_w = boundaries[i].add_w;
        basis.scale = boundaries[i].scale;
        AUTO(drop_packing_points) struct packing_points points =
            packing_points_make(study->rows, study->count, &basis);
        AUTO(drop_json) json_t *best = json_object();
        json_put_text(best, "boundary", boundaries[i].name);
        packing_report_best(&points, study->request, best);
        /* Jobs that did unlike work cannot be ranked by their number. */
        if (basis.fixed_time)
            json_object_set_new(best, "best_window", json_null());
        if (metered)
            json_array_append(list, best);
        if (&boundaries[i] == widest) {
            json_object_update(out, best);
            packing_report_points(&points, idle_w, out);
            if (points.count == 1)
                say(study->notes, study->rows->target,
                    "only one packing was measured, so there is nothing to compare");
        }
    }
}

/* The value of `key` if every target has the same, else null. */
static json_t *common_value(const json_t *targets, const char *key)
{
    json_t *first = json_object_get(json_array_get(targets, 0), key);
    for (size_t i = 1; i < json_array_size(targets); i++)
        if (!json_equal(first, json_object_get(json_array_get(targets, i), key)))
            return json_null();
    return first ? first : json_null();
}

/* The choice that every target makes, with their median gain and loss, else null. */
static json_t *common_best(const json_t *targets, const char *key)
{
    static const char *const figures[] = {"gain_pct", "perf_loss_pct", "job_slowdown_pct"};
    size_t count = json_array_size(targets);
    AUTO(drop_json) json_t *choices = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(choices, json_object_get(json_array_get(targets, i), key));
    if (json_is_null(common_value(choices, "setting")))
        return json_null();
    json_t *best = json_object();
    json_object_set(best, "setting", common_value(choices, "setting"));
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    for (size_t f = 0; f < COUNT_OF(figures); f++) {
        bool known = true;
        for (size_t i = 0; i < count; i++) {
            values[i] = json_get_number(json_array_get(choices, i), figures[f]);
            known = known && !isnan(values[i]);
        }
        json_put_number(best, figures[f], known ? stats_median(values, count) : NAN);
    }
    json_object_set(best, "command", common_value(choices, "command"));
    return best;
}

static void summarise_fleet(const json_t *targets, json_t *answer)
{
    const char *key;
    json_t *value;
    json_object_foreach (json_array_get(targets, 0), key, value) {
        if (str_starts(key, "best_") || str_equal(key, "recommendation"))
            json_object_set_new(answer, key, common_best(targets, key));
        else if (json_is_array(value))
            json_put_array(answer, key);
        else
            json_object_set(answer, key, common_value(targets, key));
    }
}

static int fail_without_rows(const struct packing_data *data, struct error *err)
{
    const struct strlist *why = data->warnings.count ? &data->warnings : &data->notes;
    error_set(err, ERR_INPUT, "no packing has a measurement%s%s", why->count ? ": " : "",
              why->count ? why->items[0] : "");
    return error_hint(err, "it takes at least one run of one job or more, with its time");
}

int packing_make(const struct packing_data *data, const struct advice_request *request,
                 json_t **out, struct error *err)
{
    if (advice_request_check(request, err) < 0)
        return -1;
    if (!data->row_count)
        return fail_without_rows(data, err);
    AUTO(drop_strlist) struct strlist notes = {0};
    AUTO(drop_strlist) struct strlist warnings = {0};
    strlist_add_all(&notes, &data->notes);
    strlist_add_all(&warnings, &data->warnings);
    if (!isnan(request->power_budget_w))
        say(&warnings, NULL, "the power budget is not applied: it shares out clocks and caps");

    AUTO(drop_memory) struct packing_row *rows = xcalloc(data->row_count, sizeof *rows);
    memcpy(rows, data->rows, data->row_count * sizeof *rows);
    array_sort(rows, data->row_count, sizeof *rows, compare_rows);
    json_t *targets = json_array();
    for (size_t first = 0, end = 0; first < data->row_count; first = end) {
        while (end < data->row_count && str_equal(rows[end].target, rows[first].target))
            end++;
        struct study study = {data, request, &rows[first], end - first, &notes, &warnings};
        report_target(&study, json_append_object(targets));
    }

    json_t *answer = json_object();
    json_put_text(answer, "kind", "packing");
    json_put_bool(answer, "estimated", data->estimated);
    json_put_number(answer, "pue", request->pue);
    json_put_number(answer, "max_slowdown_pct", request->max_slowdown_pct);
    if (json_array_size(targets) == 1)
        json_object_update(answer, json_array_get(targets, 0));
    else
        summarise_fleet(targets, answer);
    json_object_set_new(answer, "targets", targets);
    json_object_set_new(answer, "notes", json_from_strlist(&notes));
    json_object_set_new(answer, "warnings", json_from_strlist(&warnings));
    *out = answer;
    return 0;
}
