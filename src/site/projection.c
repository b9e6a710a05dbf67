#include "site/projection.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

void drop_projection_request(struct projection_request *request)
{
    for (size_t i = 0; i < COUNT_OF(request->rates); i++)
        drop_rate(&request->rates[i]);
}

static struct period period_of(const struct projection_request *request)
{
    return request->from_utc_ns
               ? (struct period){request->from_utc_ns, request->from_utc_ns + request->duration_ns}
               : ALL_TIME;
}

/* NaN if the rate was not given, or does not cover the period. */
static double mean_of(const struct projection_request *request, enum rate_kind kind,
                      struct strlist *notes)
{
    const struct rate *rate = &request->rates[kind];
    double coverage;
    double mean = rate_mean(rate, period_of(request), &coverage);
    strlist_add_all(notes, &rate->notes);
    if (!rate->count || coverage == 1)
        return mean;
    if (!request->from_utc_ns) {
        strlist_adopt(notes,
                      xformat("The %s is the mean from %s to %s; --from picks a period.",
                              rate_kind_names[kind], time_format(rate->steps[0].from_utc_ns).text,
                              time_format(rate->steps[rate->count - 1].to_utc_ns).text));
        return mean;
    }
    strlist_adopt(notes, xformat("The %s covers only %g %% of the period, so nothing is made of "
                                 "it; leave --from out to take its mean.",
                                 rate_kind_names[kind], floor(1000 * coverage) / 10));
    return NAN;
}

/* The mean of the rate times the PUE. Both cover the period. */
static double mean_with_pue(const struct projection_request *request, enum rate_kind kind)
{
    const struct rate *pue = &request->rates[RATE_PUE];
    struct period whole = period_of(request);
    double sum = 0, coverage;
    for (size_t i = rate_first_after(pue, whole.from_utc_ns);
         i < pue->count && pue->steps[i].from_utc_ns < whole.to_utc_ns; i++) {
        const struct rate_step *step = &pue->steps[i];
        struct period part = {
            step->from_utc_ns > whole.from_utc_ns ? step->from_utc_ns : whole.from_utc_ns,
            step->to_utc_ns < whole.to_utc_ns ? step->to_utc_ns : whole.to_utc_ns};
        sum += step->value * rate_mean(&request->rates[kind], part, &coverage) *
               (double)(part.to_utc_ns - part.from_utc_ns);
    }
    return sum / (double)request->duration_ns;
}

/* `factors` has what each kWh of the servers comes to at the facility, in money and in grams. */
static void put_figures(json_t *object, double servers, double power_w, int64_t duration_ns,
                        const double *factors)
{
    double energy_kwh = power_w * ns_to_s(duration_ns) / J_PER_KWH;
    json_put_integer(object, "servers", (int64_t)servers);
    json_put_number(object, "mean_power_w", power_w);
    json_put_number(object, "energy_kwh", energy_kwh);
    json_put_number(object, "facility_energy_kwh", energy_kwh * factors[RATE_PUE]);
    json_put_number(object, "cost", energy_kwh * factors[RATE_PRICE]);
    json_put_number(object, "carbon_kg", energy_kwh * factors[RATE_CARBON] / 1e3);
}

static void put_fleet(json_t *answer, const struct fleet *fleet, int64_t duration_ns,
                      const double *factors)
{
    AUTO(drop_json) json_t *by_name = json_object();
    AUTO(drop_json) json_t *racks = json_array();
    double servers = 0, power_w = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        const struct fleet_group *group = &fleet->groups[i];
        double group_w = group->servers * group->server_power_w;
        json_t *rack = json_object_get(by_name, group->rack ? group->rack : "");
        if (!rack) {
            rack = json_append_object(racks);
            json_put_text(rack, "rack", group->rack);
            json_object_set(by_name, group->rack ? group->rack : "", rack);
        }
        put_figures(rack, (double)json_get_integer(rack, "servers") + group->servers,
                    fmax(json_get_number(rack, "mean_power_w"), 0) + group_w, duration_ns, factors);
        servers += group->servers;
        power_w += group_w;
    }
    put_figures(answer, servers, power_w, duration_ns, factors);
    json_object_set(answer, "racks", racks);
}

json_t *projection_make(const struct fleet *fleet, const struct projection_request *request)
{
    static const char *const keys[][2] = {{"pue", "pue_basis"},
                                          {"price_per_kwh", "price_basis"},
                                          {"carbon_g_per_kwh", "carbon_basis"}};
    AUTO(drop_strlist) struct strlist notes = {0};
    json_t *answer = json_document();
    bool has_pue = request->rates[RATE_PUE].count > 0;
    double factors[COUNT_OF(keys)];
    json_put_bool(answer, "estimated", true);
    json_put_text(answer, "boundary", has_pue ? "facility" : "node");
    json_put_time(answer, "from", request->from_utc_ns);
    json_put_number(answer, "duration_s", ns_to_s(request->duration_ns));
    strlist_add_all(&notes, &fleet->notes);
    for (enum rate_kind kind = RATE_PUE; kind <= RATE_CARBON; kind++) {
        factors[kind] = mean_of(request, kind, &notes);
        json_put_number(answer, keys[kind][0], factors[kind]);
        json_put_text(answer, keys[kind][1], request->rates[kind].basis);
        if (kind == RATE_PUE || !has_pue)
            continue;
        factors[kind] *= factors[RATE_PUE];
        if (request->from_utc_ns && !isnan(factors[kind]))
            factors[kind] = mean_with_pue(request, kind);
    }
    if (!has_pue)
        strlist_add(&notes, "Cooling and the rest of the facility are left out; --pue adds them.");
    put_fleet(answer, fleet, request->duration_ns, factors);
    json_object_set_new(answer, "notes", json_from_strlist(&notes));
    return answer;
}
