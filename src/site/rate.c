#include "site/rate.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "site/rate_draft.h"

const char *const carbon_scope_names[] = {"life-cycle", "direct", NULL};

void drop_rate(struct rate *rate)
{
    free(rate->steps);
    free(rate->basis);
    drop_strlist(&rate->notes);
    *rate = (struct rate){0};
}

/* Returns 1, or 0 if `spec` is no number, with or without a unit. */
static int read_constant(const char *spec, enum rate_kind kind, struct rate *out, struct error *err)
{
    char *unit;
    double value = strtod(spec, &unit);
    if (unit == spec || !isfinite(value) || strpbrk(spec, "xX"))
        return 0;
    if (unit[0] == ',' && isdigit((unsigned char)unit[1]) && !strchr(unit, '.')) {
        error_set(err, ERR_INPUT, "the %s '%.60s' has a comma", rate_kind_names[kind], spec);
        return error_hint(err, "write it with a decimal point, and with no mark for thousands");
    }
    double factor = *unit && !strchr(unit, '.') ? rate_unit_factor(unit, kind) : 0;
    if (*unit && !(factor > 0))
        return 0;
    if (kind == RATE_CARBON && !*unit && rate_looks_like_kg(value)) {
        error_set(err, ERR_INPUT, "%g g/kWh is so little that it may be meant as kg/kWh", value);
        return error_hint(err, "write %gkg/kWh or %gg/kWh", value, value);
    }
    value *= *unit ? factor : 1;
    if (rate_check_value(value, kind, err) < 0)
        return -1;
    static const char *const units[] = {"", " per kWh", " g/kWh"};
    *APPEND(out->steps, out->count) = (struct rate_step){INT64_MIN, INT64_MAX, value};
    out->basis = xformat("constant %s of %g%s", rate_kind_names[kind], value, units[kind]);
    return 1;
}

bool rate_is_number(const char *spec, enum rate_kind kind)
{
    AUTO(drop_rate) struct rate rate = {0};
    struct error implausible;
    return read_constant(spec, kind, &rate, &implausible) != 0;
}

int rate_load(const char *spec, enum rate_kind kind, enum carbon_scope scope,
              const struct sheet_options *sheet, struct rate *out, struct error *err)
{
    static const struct sheet_options unsaid = {0};
    int found = read_constant(spec, kind, out, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    const char *mark = file_exists(spec) ? NULL : strrchr(spec, '#');
    AUTO(drop_memory) char *path = xstrndup(spec, mark ? (size_t)(mark - spec) : strlen(spec));
    if (!file_exists(path)) {
        static const char *const examples[] = {"1.3", "0.25 or 250/MWh", "380 or 0.38kg/kWh"};
        error_set(err, ERR_INPUT, "the %s '%s' is neither a number nor a file",
                  rate_kind_names[kind], spec);
        return error_hint(err, "give a number such as %s, or a table with a time and a value",
                          examples[kind]);
    }
    struct rate_request request = {path, mark ? mark + 1 : NULL, kind, scope,
                                   sheet ? sheet : &unsaid};
    found = rate_read_grid(&request, out, err);
    if (found < 0 || (found == 0 && rate_read_table(&request, out, err) < 0))
        return -1;
    return rate_settle(kind, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

size_t rate_first_after(const struct rate *rate, int64_t utc_ns)
{
    size_t low = 0, high = rate->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (rate->steps[middle].to_utc_ns <= utc_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The difference of two times can be too large for their type. */
static uint64_t span_ns(int64_t from_utc_ns, int64_t to_utc_ns)
{
    return (uint64_t)to_utc_ns - (uint64_t)from_utc_ns;
}

double rate_mean(const struct rate *rate, struct period period, double *coverage)
{
    int64_t from = period.from_utc_ns, to = period.to_utc_ns;
    if (to == from && to < INT64_MAX)
        to++;
    uint64_t covered_ns = 0;
    double mean = 0;
    for (size_t i = rate_first_after(rate, from);
         from < to && i < rate->count && rate->steps[i].from_utc_ns < to; i++) {
        const struct rate_step *step = &rate->steps[i];
        uint64_t shared_ns = span_ns(step->from_utc_ns > from ? step->from_utc_ns : from,
                                     step->to_utc_ns < to ? step->to_utc_ns : to);
        covered_ns += shared_ns;
        /* A running mean gives a constant back exactly. */
        mean += (step->value - mean) * ((double)shared_ns / (double)covered_ns);
    }
    *coverage = covered_ns ? (double)covered_ns / (double)span_ns(from, to) : 0;
    return covered_ns ? mean : NAN;
}
