#include "report/fleet_spread.h"

#include "diagnosis/study_json.h"

enum { FEWEST_BINS = 8, MOST_BINS = 60 };

/* One wild run would squeeze all others into a single bar, so those that lie further out than this
 * many times the span from P5 to P95 are only counted. */
#define REACH 3.0

static json_t *histogram_json(const struct distribution *spread, const struct part *parts,
                              size_t count)
{
    double reach = spread->p95 > spread->p5 ? REACH * (spread->p95 - spread->p5) : INFINITY;
    double from = spread->p5;
    double to = spread->p95;
    double least = INFINITY;
    double most = -INFINITY;
    for (const struct part *part = parts; part < parts + count; part++) {
        for (size_t i = 0; i < part->series->count; i++) {
            double value = part->series->values[i];
            least = fmin(least, value);
            most = fmax(most, value);
            from = value >= spread->p5 - reach ? fmin(from, value) : from;
            to = value <= spread->p95 + reach ? fmax(to, value) : to;
        }
    }
    size_t bins = (size_t)fmin(MOST_BINS, fmax(FEWEST_BINS, 2 * sqrt((double)spread->runs)));
    double width = (to - from) / (double)bins;
    if (!(width > 0) || !isfinite(width)) {
        bins = 1;
        width = 0;
    }
    int64_t counts[MOST_BINS] = {0};
    int64_t below = 0;
    int64_t above = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        for (size_t i = 0; i < part->series->count; i++) {
            double value = part->series->values[i];
            if (value < from)
                below++;
            else if (value > to)
                above++;
            else
                counts[width > 0 ? (size_t)fmin((value - from) / width, (double)bins - 1) : 0]++;
        }
    }
    json_t *json = json_object();
    json_put_number(json, "from", from);
    json_put_number(json, "width", width);
    json_put_number(json, "least", least);
    json_put_number(json, "most", most);
    json_put_integer(json, "below", below);
    json_put_integer(json, "above", above);
    json_t *bars = json_put_array(json, "counts");
    for (size_t i = 0; i < bins; i++)
        json_array_append_new(bars, json_integer(counts[i]));
    return json;
}

json_t *fleet_spread_json(const struct study_group *group, const struct part *parts, size_t count)
{
    json_t *json = study_group_to_json(group);
    bool estimated = false;
    for (size_t i = 0; i < count; i++)
        estimated = estimated || parts[i].series->estimated;
    json_put_bool(json, "estimated", estimated);
    json_put_bool(json, "judged", history_is_judged(parts, count));
    json_object_set_new(json, "histogram", histogram_json(&group->distribution, parts, count));
    return json;
}
