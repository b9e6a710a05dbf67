#include "site/wall_share.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"

/* Runs that overlap by less only touch: their times are rounded. */
#define TOUCHING_SHARE 0.005
/* A neighbour's mean power stands for the time of a run if they overlap by this much of each. */
#define TOGETHER_SHARE 0.95
/* The rule of `measure` for a meter of the whole node, since the parts' meters err too. */
#define LEAST_SHARE_OF_PARTS 0.9
#define LEAST_COVERAGE 0.99

/* A run, and the others that were on its nodes meanwhile. */
struct company {
    size_t runs;
    bool together;
    double totals_w; /* of their device meters */
    double gpu_w;
    size_t gpus_read;
};

/* A run on one of its nodes. */
struct stay {
    char *node;
    size_t run;
    struct period period;
};

static int by_node_and_start(const void *a, const void *b)
{
    const struct stay *left = a, *right = b;
    int order = strcmp(left->node, right->node);
    return order ? order
                 : (left->period.from_utc_ns > right->period.from_utc_ns) -
                       (left->period.from_utc_ns < right->period.from_utc_ns);
}

static double measured_total_w(const struct run *run)
{
    return !run->estimated && run->telemetry.coverage >= LEAST_COVERAGE ? run->telemetry.power_w
                                                                        : NAN;
}

static void add_run(struct company *company, const struct run *run)
{
    company->runs++;
    company->totals_w += str_equal(run->boundary, "device") ? measured_total_w(run) : NAN;
    company->gpu_w += run->draw.gpu_w;
    company->gpus_read += run->draw.gpus_read;
}

static void meet(struct company *company, const struct run *own, const struct run *other,
                 double overlap_s)
{
    if (overlap_s < TOUCHING_SHARE * own->elapsed_s)
        return;
    add_run(company, other);
    company->together &= overlap_s >= TOGETHER_SHARE * fmax(own->elapsed_s, other->elapsed_s) &&
                         str_equal(own->per, per_names[PER_GPU]) &&
                         str_equal(other->per, own->per) && !str_equal(own->target, other->target);
}

/* One for each run. The caller frees them. */
static struct company *find_companies(const struct runs *runs)
{
    struct company *companies = xcalloc(runs->count, sizeof *companies);
    AUTO(drop_memory) struct stay *stays = NULL;
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        AUTO(drop_strlist) struct strlist nodes = {0};
        struct period period;
        companies[i].together = true;
        add_run(&companies[i], &runs->items[i]);
        if (!wall_period_of(&runs->items[i], &period))
            continue;
        strlist_split(&nodes, runs->items[i].nodes, ",");
        for (size_t j = 0; j < nodes.count; j++)
            *APPEND(stays, count) = (struct stay){xstrdup(nodes.items[j]), i, period};
    }
    array_sort(stays, count, sizeof *stays, by_node_and_start);
    for (size_t i = 0; i < count; i++) {
        const struct stay *early = &stays[i];
        for (const struct stay *late = early + 1;
             late < stays + count && str_equal(late->node, early->node) &&
             late->period.from_utc_ns < early->period.to_utc_ns;
             late++) {
            const struct run *a = &runs->items[early->run], *b = &runs->items[late->run];
            double overlap_s =
                fmin(b->elapsed_s, ns_to_s(early->period.to_utc_ns - late->period.from_utc_ns));
            meet(&companies[early->run], a, b, overlap_s);
            meet(&companies[late->run], b, a, overlap_s);
        }
        free(early->node);
    }
    return companies;
}

/* A GPU's run knows only its own GPU, but its job knew how many the node has. Maps each node to
 * that number; the caller releases it. */
static json_t *count_gpus(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_memory) char *folder = xformat("%s/%s/jobs", workspace->campaigns_folder, campaign);
    AUTO(drop_strlist) struct strlist jobs = {0};
    json_t *counts = json_object();
    struct error ignored;
    if (folder_list(folder, &jobs, &ignored) < 0)
        return counts;
    for (size_t i = 0; i < jobs.count; i++) {
        AUTO(drop_memory) char *path = xformat("%s/%s/job.json", folder, jobs.items[i]);
        AUTO(drop_json) json_t *job = NULL;
        if (json_load_document(path, 64 * MIB, &job, &ignored) < 0)
            continue;
        const json_t *nodes = json_object_get(job, "nodes");
        const char *node = json_string_value(json_array_get(nodes, 0));
        if (node && json_array_size(nodes) == 1 &&
            json_get_integer(job, "gpu_count") > json_get_integer(counts, node))
            json_put_integer(counts, node, json_get_integer(job, "gpu_count"));
    }
    return counts;
}

/* `gpus` is how many the run's nodes have, or SIZE_MAX if that is unknown. */
static void find_rest(const struct run *run, const struct company *company, size_t gpus,
                      struct wall_power *wall)
{
    double rest_w = wall->node_power_w - run->draw.cpu_w - company->gpu_w;
    const char *reason = NULL;
    if (!(run->draw.cpu_w > 0))
        reason = "the CPUs' power was not measured; 'rackdyno doctor' says what is missing";
    else if (!company->together)
        reason = "the runs on the node did not start and end together; use a benchmark per node";
    else if (company->gpus_read < gpus || (gpus && company->gpus_read > gpus) || isnan(rest_w))
        reason = "not every GPU of the node was measured meanwhile; use a benchmark per node";
    else if (rest_w < 0)
        reason = "the CPUs and GPUs show more than the feeds; check the site file and the meters";
    wall->rest_reason = xstrdup(reason);
    wall->rest_power_w = reason ? NAN : rest_w;
}

/* The most that the node's own meters prove it to have drawn. */
static double parts_w(const struct run *run, const struct company *company)
{
    double gpu_w = company->together ? company->gpu_w : run->draw.gpu_w;
    return fmax(measured_total_w(run), fmax(run->draw.cpu_w, 0) + fmax(gpu_w, 0));
}

static void share_out(const struct run *run, const struct company *company, size_t gpus,
                      struct wall_power *wall)
{
    if (wall->node_power_w < LEAST_SHARE_OF_PARTS * parts_w(run, company)) {
        wall->reason = xstrdup("the feeds show less than the node's own meters, so one is missing "
                               "or wrong; check the site file, and that the clocks agree");
        wall->node_power_w = wall->coverage = NAN;
        return;
    }
    wall->side_by_side = company->runs;
    if (company->runs == 1) {
        wall->mean_power_w = wall->node_power_w;
        wall->energy_j = wall->node_power_w * run->elapsed_s;
    } else {
        wall->reason = xstrdup("it ran side by side with others on the node, so only the whole "
                               "node's power is known");
    }
    find_rest(run, company, gpus, wall);
    if (company->together && wall->node_power_w >= company->totals_w)
        wall->overhead_w = (wall->node_power_w - company->totals_w) / (double)company->runs;
}

void wall_share_out(const struct workspace *workspace, const struct runs *runs,
                    struct wall_powers *walls)
{
    AUTO(drop_memory) struct company *companies = find_companies(runs);
    AUTO(drop_json) json_t *gpu_counts = NULL;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        size_t gpus = run->draw.gpus_seen;
        if (walls->items[i].reason)
            continue;
        if (str_equal(run->per, per_names[PER_GPU])) {
            gpu_counts = gpu_counts ? gpu_counts : count_gpus(workspace, run->campaign);
            gpus = (size_t)json_get_integer(gpu_counts, run->nodes);
            gpus = gpus ? gpus : SIZE_MAX;
        }
        share_out(run, &companies[i], gpus, &walls->items[i]);
    }
}
