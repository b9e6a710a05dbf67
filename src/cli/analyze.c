#include <string.h>

#include "base/hostlist.h"
#include "base/moment.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/findings_view.h"
#include "cli/store_access.h"
#include "cli/study_view.h"
#include "diagnosis/labels.h"

struct analyze_args {
    struct strlist benchmarks, metrics, clusters, partitions, targets;
    const char *from, *to, *campaign, *against, *group_by, *fail_on;
    double least_change_pct;
};

static const struct option_spec analyze_options[] = {
    {.name = "benchmark",
     .value_name = "NAMES",
     .help = "Only these benchmarks",
     OPT_LIST(struct analyze_args, benchmarks)},
    {.name = "metric",
     .value_name = "NAMES",
     .help = "Only these metrics",
     OPT_LIST(struct analyze_args, metrics)},
    {.name = "cluster",
     .value_name = "NAMES",
     .help = "Only these clusters",
     OPT_LIST(struct analyze_args, clusters)},
    {.name = "from",
     .value_name = "TIME",
     .help = "Only runs since then: 2031-04-05, or 30d for 30 days ago",
     OPT_TEXT(struct analyze_args, from)},
    {.name = "to",
     .value_name = "TIME",
     .help = "Only runs up to then",
     OPT_TEXT(struct analyze_args, to)},
    {.name = "campaign",
     .value_name = "CAMPAIGN",
     .help = "Only this campaign: its id or the start of it, first, or last",
     OPT_TEXT(struct analyze_args, campaign)},
    {.name = "partition",
     .value_name = "NAMES",
     .help = "Show only the targets of these partitions",
     OPT_LIST(struct analyze_args, partitions)},
    {.name = "target",
     .value_name = "TARGETS",
     .help = "Show only these: a host list, with the nodes' GPUs and pairs, or one target",
     OPT_LIST(struct analyze_args, targets)},
    {.name = "nodes",
     .value_name = "HOSTLIST",
     .help = "The same",
     OPT_LIST(struct analyze_args, targets)},
    {.name = "group-by",
     .value_name = "LABEL",
     .help = "Split the distributions by rack, cooling, partition, node or any other label",
     OPT_TEXT(struct analyze_args, group_by)},
    {.name = "against",
     .value_name = "CAMPAIGN",
     .help = "Also hold the newest results against this campaign's",
     OPT_TEXT(struct analyze_args, against)},
    {.name = "min-change",
     .value_name = "PCT",
     .fallback = "1",
     .min = "0",
     .max = "100",
     .help = "A smaller shift is no change",
     OPT_NUMBER(struct analyze_args, least_change_pct)},
    FAIL_ON_OPTION(struct analyze_args),
    {0},
};

static int list_values(const struct duck *duck, const char *sql, struct strlist *out,
                       struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    if (duck_query(duck, sql, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++)
        strlist_adopt(out, duck_text(&rows, 0, row));
    return 0;
}

/* Adds the names in `lists`, each of which `sql` must give. A known name is not split at commas. */
static int add_names(const struct duck *duck, const char *what, const char *sql,
                     const struct strlist *lists, struct strlist *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    if (lists->count && list_values(duck, sql, &known, err) < 0)
        return -1;
    for (size_t i = 0; i < lists->count; i++)
        strlist_split(out, lists->items[i], strlist_has(&known, lists->items[i]) ? "" : ",");
    for (size_t i = 0; i < out->count; i++)
        if (!strlist_has(&known, out->items[i]))
            return error_unknown(err, what, out->items[i], &known);
    return 0;
}

static int find_campaign(const struct duck *duck, const char *word, char **out, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    if (!word)
        return 0;
    if (list_values(duck, CAMPAIGNS_BY_AGE, &known, err) < 0)
        return -1;
    size_t matches = 0;
    for (size_t i = 0; i < known.count; i++) {
        if (str_starts(known.items[i], word) || (i == 0 && str_equal(word, "first")) ||
            (i + 1 == known.count && str_equal(word, "last"))) {
            free(*out);
            *out = xstrdup(known.items[i]);
            matches++;
        }
    }
    if (matches == 1)
        return 0;
    error_set(err, ERR_INPUT,
              matches ? "several campaigns start with '%s'" : "there is no campaign '%s'", word);
    return error_hint(err, "list them with: rackdyno query 'FROM campaigns'");
}

static int read_request(const struct duck *duck, const struct analyze_args *args,
                        struct study_request *out, struct error *err)
{
    struct series_filter *filter = &out->filter;
    if (args->from &&
        moment_parse(args->from, MOMENT_FROM, clock_utc_ns(), &filter->from_utc_ns, err) < 0)
        return error_wrap(err, "--from");
    if (args->to && moment_parse(args->to, MOMENT_TO, clock_utc_ns(), &filter->to_utc_ns, err) < 0)
        return error_wrap(err, "--to");
    if (add_names(duck, "benchmark",
                  "SELECT benchmark FROM internal.result UNION SELECT benchmark FROM "
                  "internal.attempt ORDER BY 1",
                  &args->benchmarks, &filter->benchmarks, err) < 0 ||
        add_names(duck, "metric", "SELECT DISTINCT metric FROM internal.result ORDER BY 1",
                  &args->metrics, &filter->metrics, err) < 0 ||
        add_names(duck, "cluster",
                  "SELECT DISTINCT cluster FROM campaigns WHERE cluster NOTNULL ORDER BY 1",
                  &args->clusters, &filter->clusters, err) < 0 ||
        add_names(duck, "partition",
                  "SELECT DISTINCT value FROM labels WHERE key = 'partition' AND value NOTNULL "
                  "ORDER BY 1",
                  &args->partitions, &out->partitions, err) < 0)
        return -1;
    /* An imported target can be called anything, so what is no host list is taken as it stands. */
    for (size_t i = 0; i < args->targets.count; i++) {
        AUTO(drop_strlist) struct strlist names = {0};
        struct error no_list;
        strlist_add(&out->targets, args->targets.items[i]);
        if (hostlist_expand(args->targets.items[i], &names, &no_list) == 0)
            strlist_add_all(&out->targets, &names);
        else
            strlist_split(&out->targets, args->targets.items[i], ",");
    }
    strlist_sort_unique(&out->targets);
    out->group_by = args->group_by;
    out->least_change_pct = args->least_change_pct;
    return 0;
}

static void warn_of_unknown_targets(const struct study *study, const struct study_request *request,
                                    const struct analyze_args *args)
{
    AUTO(drop_strlist) struct strlist known = {0};
    AUTO(drop_strlist) struct strlist unknown = {0};
    for (size_t i = 0; request->targets.count && i < study->set.count; i++) {
        strlist_add(&known, study->set.items[i].target);
        target_nodes(study->set.items[i].target, &known);
    }
    strlist_sort_unique(&known);
    for (size_t i = 0; i < request->targets.count; i++) {
        const char *name = request->targets.items[i];
        bool is_list = strlist_has(&args->targets, name) && strpbrk(name, ",[ ");
        if (!is_list && !strlist_sorted_has(&known, name))
            strlist_add(&unknown, name);
    }
    AUTO(drop_memory) char *names = name_targets(&unknown);
    if (unknown.count)
        cli_print(stderr, "warning: there are no results of %s\n", names);
}

static int analyze_main(const struct invocation *call, struct error *err)
{
    const struct analyze_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_study_request) struct study_request request = {0};
    AUTO(drop_memory) char *campaign = NULL;
    AUTO(drop_memory) char *against = NULL;
    AUTO(drop_study) struct study study = {0};
    struct fail_on fail_on;
    if (fail_on_read(args->fail_on, &fail_on, err) < 0 ||
        store_open(call, &workspace, &duck, err) < 0 ||
        read_request(&duck, args, &request, err) < 0 ||
        find_campaign(&duck, args->campaign, &campaign, err) < 0 ||
        find_campaign(&duck, args->against, &against, err) < 0)
        return -1;
    request.filter.campaign = campaign;
    request.against = against;
    if (study_make(&workspace, &duck, &request, &study, err) < 0)
        return -1;
    /* "No findings" about nothing at all would pass for good news. */
    if (study.group_count + study.findings.count + study.acknowledged.findings.count == 0) {
        error_set(err, ERR_INPUT, "no result matches");
        return error_hint(
            err, "widen the selection, or add results with 'rackdyno check' or 'rackdyno import'");
    }
    warn_of_unknown_targets(&study, &request, args);
    size_t compared = 0;
    for (size_t i = 0; i < study.group_count; i++)
        compared += study.groups[i].against.targets;
    if (against && compared == 0)
        cli_print(stderr,
                  "warning: no target has results both in %s and later, with the same benchmark "
                  "and hardware\n",
                  against);
    study_print(&workspace, &study, &request, call->format);
    return fail_on_applies(&fail_on, &study.findings) ? EXIT_FINDING : EXIT_FINE;
}

const struct command analyze_command = {
    .name = "analyze",
    .summary = "Say which parts are sick, since when and why, from all stored results",
    .details =
        "It gives distributions, correlations and the findings that hold now. What --target and\n"
        "--partition show is still judged against all its peers. NAMES are separated by commas.\n",
    .example = "analyze --benchmark memory --from 90d --group-by rack",
    .options = analyze_options,
    .args_size = sizeof(struct analyze_args),
    .csv = true,
    .workspace = true,
    .run = analyze_main,
};
