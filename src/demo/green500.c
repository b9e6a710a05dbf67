#include "site/green500.h"

#include "base/file.h"
#include "demo/machine.h"
#include "demo/parts.h"

#define SUBMISSION_FILE "green500.json"
#define HPL_MHZ 1110
/* Of a GPU's speed in the gemm benchmark, at full load. */
#define HPL_EFFICIENCY 0.93
enum { SLICES = 30 };

/* The matrix that is left shrinks, and towards the end no longer keeps the GPUs busy. */
static double load_at(double progress)
{
    double squared = progress * progress;
    return 1 - 0.45 * squared * squared * squared;
}

double demo_hpl(struct demo *demo)
{
    int64_t start_utc_ns = demo->day_utc_ns + DAY_HPL_NS;
    int64_t core_utc_ns = start_utc_ns + HPL_MARGIN_NS;
    int64_t slice_ns = HPL_CORE_NS / SLICES;
    double rmax_gflops = 0;
    for (size_t i = demo->cpu_node_count; i < demo->node_count; i++) {
        const struct demo_node *node = &demo->nodes[i];
        double speed = 0;
        double extra_w = 0;
        for (unsigned gpu = 0; gpu < node->gpu_count; gpu++) {
            struct operating_point point = machine_gpu(demo, node, gpu, HPL_MHZ, demo->weeks - 1);
            speed += point.speed * HPL_EFFICIENCY;
            extra_w += point.power_w - point.idle_power_w;
        }
        *APPEND(demo->spells, demo->spell_count) = (struct demo_spell){
            node, start_utc_ns, core_utc_ns + HPL_CORE_NS + HPL_MARGIN_NS, 2 * DEMO_CPU_IDLE_W};
        for (int slice = 0; slice < SLICES; slice++) {
            double load = load_at((slice + 0.5) / SLICES);
            int64_t from_utc_ns = core_utc_ns + slice * slice_ns;
            *APPEND(demo->spells, demo->spell_count) =
                (struct demo_spell){node, from_utc_ns, from_utc_ns + slice_ns, extra_w * load};
            rmax_gflops += speed * load / SLICES;
        }
    }
    return rmax_gflops;
}

static json_t *period(int64_t from_utc_ns, int64_t duration_ns)
{
    json_t *json = json_object();
    json_put_time(json, "from", from_utc_ns);
    json_put_time(json, "to", from_utc_ns + duration_ns);
    return json;
}

int demo_green500(const struct demo *demo, double rmax_gflops, struct error *err)
{
    AUTO(drop_strlist) struct strlist pdus = {0};
    for (size_t i = demo->cpu_node_count; i < demo->node_count; i += DEMO_RACK_NODES)
        strlist_adopt(&pdus, demo_pdu_name(&demo->nodes[i]));
    int nodes = (int)(demo->node_count - demo->cpu_node_count);
    int64_t start_utc_ns = demo->day_utc_ns + DAY_HPL_NS;
    AUTO(drop_json) json_t *submission =
        json_pack("{ss sf so so so s[{ss si si}] s[{ss ss si ss}] s[{so ss si si ss ss}]}",
                  "comment", "Simulated by rackdyno demo", "rmax_gflops", rmax_gflops, "core",
                  period(start_utc_ns + HPL_MARGIN_NS, HPL_CORE_NS), "run",
                  period(start_utc_ns, HPL_CORE_NS + 2 * HPL_MARGIN_NS), "idle",
                  period(demo->day_utc_ns + DAY_REST_NS, NS_PER_H / 2), "node_sets", "name", "gpu",
                  "total", nodes, "measured", nodes, "subsystems", "name", "interconnect", "method",
                  "estimated", "power_w", 40 * nodes, "basis", "rated power", "meters", "recorded",
                  json_from_strlist(&pdus), "position", "upstream", "accuracy_pct", 1,
                  "sample_rate_hz", 5000, "supply", "ac", "model", "simulated PDU");
    AUTO(drop_memory) char *folder = path_join(demo->workspace->root, INPUTS_FOLDER);
    AUTO(drop_memory) char *path = path_join(folder, SUBMISSION_FILE);
    AUTO(drop_json) json_t *answer = NULL;
    if (demo_write_json(folder, SUBMISSION_FILE, submission, err) < 0)
        return -1;
    return green500_judge(path, demo->workspace->root, NULL, "gpu-partition", &answer, err);
}
