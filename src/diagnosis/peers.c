#include "diagnosis/peers.h"

#include "base/quantity.h"
#include "diagnosis/evidence.h"

const char *peers_doubt_metric(enum better better, bool is_run_time, double typical)
{
    if (better == BETTER_NEITHER)
        return "neither direction of its metric is better";
    return is_run_time && typical < SHORTEST_JUDGED_S
               ? "it has no metric, and is too short for its time to be compared"
               : NULL;
}

bool peers_metered_alike(const char **common, const char *scopes)
{
    *common = *common ? *common : scopes;
    return !scopes || str_equal(*common, scopes);
}

bool peers_names_next(size_t place, size_t count, size_t named)
{
    return named < EVIDENCE_PEERS && place >= named * (count / EVIDENCE_PEERS);
}

void peers_describe_outlier(struct finding *finding, size_t runs, size_t peer_count)
{
    AUTO(drop_memory) char *over = runs ? xformat(" over %zu run%s", runs, plural(runs)) : NULL;
    finding->summary =
        xformat("%s is %.1f %% worse than its peers'", finding->metric, -finding->deviation_pct);
    strlist_adopt(&finding->evidence,
                  xformat("%s %s%s, against a median of %s among %zu like targets", finding->metric,
                          format_amount(finding->value, finding->unit).text, over ? over : "",
                          format_amount(finding->reference, finding->unit).text, peer_count));
}
