#include "demo/demo.h"

#include "base/file.h"
#include "demo/faults.h"
#include "demo/parts.h"
#include "report/report_file.h"
#include "site/wall_db.h"
#include "store/scheduler_db.h"

static int simulate(struct demo *demo, struct error *err)
{
    AUTO(drop_memory) char *inputs = path_join(demo->workspace->root, INPUTS_FOLDER);
    if (folder_make(inputs, err) < 0 || demo_checks(demo, err) < 0 || demo_sweeps(demo, err) < 0 ||
        demo_packing(demo, err) < 0)
        return -1;
    double rmax_gflops = demo_hpl(demo);
    if (demo_recording(demo, err) < 0 || demo_green500(demo, rmax_gflops, err) < 0)
        return -1;
    return demo_trial(demo, err);
}

int demo_fill(const struct workspace *workspace, const struct demo_request *request, json_t **out,
              struct error *err)
{
    AUTO(drop_demo) struct demo demo =
        demo_new(workspace, request->seed, (size_t)request->nodes, (int)request->weeks);
    AUTO(drop_results_update) struct results_update update = {0};
    AUTO(drop_memory) char *report = path_join(workspace->root, REPORT_FILE);
    if (simulate(&demo, err) < 0 || wall_db_update(workspace, true, &update, err) < 0 ||
        scheduler_db_rebuild(workspace, err) < 0 || report_file_write(workspace, err) < 0)
        return -1;
    json_t *made = *out = json_document();
    json_put_bool(made, "simulated", true);
    json_put_text(made, "workspace", workspace->root);
    json_put_text(made, "report", report);
    json_put_integer(made, "seed", demo.seed);
    json_put_integer(made, "nodes", (int64_t)demo.node_count);
    json_put_integer(made, "gpus", (int64_t)(demo.node_count - demo.cpu_node_count) * DEMO_GPUS);
    json_put_integer(made, "weeks", demo.weeks);
    json_put_integer(made, "runs", (int64_t)demo.run_count);
    json_object_set_new(made, "planted", faults_describe(&demo));
    return 0;
}
