#include "site/account.h"

#include <math.h>

#include "base/text.h"
#include "site/account_trace.h"
#include "site/recording.h"
#include "site/tally_answer.h"

void drop_account(struct account *account)
{
    drop_site(&account->site);
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++)
        drop_rate(&account->rates[kind]);
    drop_loads(&account->loads);
    drop_strlist(&account->notes);
    drop_strlist(&account->warnings);
}

int account_take_recorded_site(struct account *account, struct error *err)
{
    AUTO(drop_site) struct site first = {0};
    /* A copy that begins just where the period ends describes none of it. */
    if (recording_site(account->workspace, account->period.to_utc_ns - 1, &account->site, err) <
            0 ||
        recording_site(account->workspace, account->period.from_utc_ns, &first, err) < 0)
        return -1;
    if (!json_equal(first.json, account->site.json))
        strlist_add(&account->warnings,
                    "The site file changed within the window, and the later one "
                    "was used: meters that it no longer has are left out.");
    account->has_site = true;
    return 0;
}

/* NULL if the site has none. The caller frees it. */
static char *site_rate(const struct site *site, enum rate_kind kind)
{
    if (kind != RATE_PUE)
        return xstrdup(kind == RATE_PRICE ? site->price : site->carbon);
    return isnan(site->pue) ? xstrdup(site->pue_file) : xformat("%.15g", site->pue);
}

int account_take_rate(struct account *account, enum rate_kind kind, const char *spec,
                      enum carbon_scope scope, const struct sheet_options *sheet, struct error *err)
{
    static const char *const options[] = {
        [RATE_PUE] = "--pue", [RATE_PRICE] = "--price", [RATE_CARBON] = "--carbon"};
    bool included = kind == RATE_PUE && str_equal(account->boundary, "facility");
    AUTO(drop_memory) char *own =
        account->has_site && !included ? site_rate(&account->site, kind) : NULL;
    AUTO(drop_rate) struct rate rate = {0};
    const char *chosen = spec ? spec : own;
    if (!chosen || str_equal(chosen, "none"))
        return 0;
    if (included)
        return error_set(err, ERR_INPUT, "readings of the facility include what --pue would add");
    if (rate_load(chosen, kind, scope, sheet, &rate, err) < 0)
        return spec ? error_wrap(err, "%s", options[kind])
                    : error_wrap(err, "the site's %s", rate_kind_names[kind]);
    for (size_t i = 0; i < rate.notes.count; i++)
        strlist_adopt(&account->notes, xformat("%s: %s", options[kind], rate.notes.items[i]));
    account->rates[kind] = rate;
    rate = (struct rate){0};
    return 0;
}

static void put_rates(struct account *account, const char *boundary, json_t *answer)
{
    static const char *const keys[][2] = {[RATE_PUE] = {"pue_basis", "facility_coverage"},
                                          [RATE_PRICE] = {"price_basis", "cost_coverage"},
                                          [RATE_CARBON] = {"carbon_basis", "carbon_coverage"}};
    bool any = false, has_pue = account->rates[RATE_PUE].count > 0;
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++) {
        const struct rate *rate = &account->rates[kind];
        json_put_text(answer, keys[kind][0], rate->basis);
        any |= rate->count > 0;
        if (rate->count &&
            !(json_get_number(answer, keys[kind][1]) >= json_get_number(answer, "coverage")))
            strlist_adopt(
                &account->warnings,
                xformat("The %s%s is not known for all of the window; the rest is left out.",
                        rate_kind_names[kind], kind != RATE_PUE && has_pue ? " or the PUE" : ""));
    }
    if (any && str_equal(boundary, "device"))
        strlist_add(&account->warnings, "These readings are of devices only, so facility energy, "
                                        "cost and carbon leave out the rest of the node.");
    else if (any && !has_pue && !str_equal(boundary, "facility"))
        strlist_add(&account->notes,
                    "Cost and carbon leave out cooling and losses; --pue adds them.");
}

static void warn_of_loads(struct account *account)
{
    AUTO(drop_memory) char *loose = strlist_join(&account->loads.loose, ", ");
    strlist_add_all(&account->warnings, &account->loads.warnings);
    if (account->loads.loose.count)
        strlist_adopt(
            &account->warnings,
            xformat("Left out %s: a meter of no rack, node or subsystem may repeat what "
                    "others measure. Give it one in the site file, or see it with --channel.",
                    loose));
}

int account_answer(struct account *account, struct tally_request request, json_t *answer,
                   struct error *err)
{
    AUTO(drop_weighting) struct weighting weighting = weighting_new(account->rates);
    AUTO(drop_tally) struct tally tally = {0};
    request.workspace = account->workspace;
    request.site = account->has_site ? &account->site : NULL;
    request.period = account->period;
    request.weighting = &weighting;
    if (tally_take(&request, &account->loads, &tally, err) < 0)
        return -1;
    const char *boundary = account->boundary   ? account->boundary
                           : tally.device_only ? "device"
                           : account->has_site ? "node"
                                               : NULL;
    json_put_text(answer, "boundary", boundary);
    tally_answer(&tally, &account->loads, &weighting, answer);
    warn_of_loads(account);
    strlist_add_all(&account->warnings, &tally.warnings);
    for (size_t i = 0; i < tally.notes.count; i++)
        strlist_add_new(&account->notes, tally.notes.items[i]);
    put_rates(account, boundary, answer);
    json_object_set_new(answer, "warnings", json_from_strlist(&account->warnings));
    json_object_set_new(answer, "notes", json_from_strlist(&account->notes));
    if (request.trace_steps)
        json_object_set_new(answer, "trace",
                            account_trace(&tally, &account->loads, &account->rates[RATE_CARBON]));
    return 0;
}
