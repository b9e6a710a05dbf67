#include "cli/advice_args.h"

#include <math.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "sweep/answer.h"

/* A number, which may end in its unit; NaN if it was not given. */
static int read_amount(const char *option, const char *text, const char *unit, double *out,
                       struct error *err)
{
    *out = NAN;
    return text && parse_number_in(text, unit, out, err) < 0 ? error_wrap(err, "--%s", option) : 0;
}

int advice_args_read(const struct advice_args *args, struct advice_request *out, struct error *err)
{
    int objective = args->objective
                        ? choice_find("objective", args->objective, objective_names, err)
                        : (int)OBJECTIVE_AS_SWEPT;
    if (objective < 0)
        return error_wrap(err, "--objective");
    *out = (struct advice_request){.objective = (enum objective)objective,
                                   .keep_plateau = args->keep_plateau,
                                   .wall_power = args->wall_power};
    if (read_amount("overhead-w", args->overhead_w, "W", &out->overhead_w, err) < 0 ||
        read_amount("pue", args->pue, "", &out->pue, err) < 0 ||
        read_amount("max-slowdown", args->max_slowdown_pct, "%", &out->max_slowdown_pct, err) < 0 ||
        read_amount("power-budget-w", args->power_budget_w, "W", &out->power_budget_w, err) < 0)
        return -1;
    return advice_request_check(out, err);
}
