#include "probe/probe.h"

#include "base/suggest.h"
#include "probe/disk.h"
#include "probe/flops.h"
#include "probe/gpu_gemm.h"
#include "probe/gpu_triad.h"
#include "probe/idle.h"
#include "probe/network.h"
#include "probe/triad.h"

const struct probe_ops *const probes[] = {&flops_probe,     &triad_probe, &gpu_gemm_probe,
                                          &gpu_triad_probe, &disk_probe,  &network_probe,
                                          &idle_probe,      NULL};

const struct probe_ops *probe_find(const char *name, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (const struct probe_ops *const *probe = probes; *probe; probe++) {
        if (str_equal((*probe)->name, name))
            return *probe;
        strlist_add(&known, (*probe)->name);
    }
    error_unknown(err, "probe", name, &known);
    return NULL;
}

int probe_run(const struct probe_ops *probe, const struct probe_request *request,
              struct probe_result *result, struct error *err)
{
    result->details = json_object();
    if (probe->run(request, result, err) < 0)
        return error_wrap(err, "probe %s", probe->name);
    if (result->invalid)
        drop_metrics(&result->metrics);
    return 0;
}

void drop_probe_result(struct probe_result *result)
{
    drop_metrics(&result->metrics);
    free(result->invalid);
    json_decref(result->details);
    drop_strlist(&result->warnings);
    *result = (struct probe_result){0};
}

json_t *probe_result_to_json(const struct probe_ops *probe, const struct probe_result *result)
{
    json_t *answer = json_document();
    json_put_text(answer, "probe", probe->name);
    json_put_bool(answer, "valid", !result->invalid);
    json_put_text(answer, "reason", result->invalid);
    json_object_set_new(answer, "metrics", metrics_to_json(&result->metrics));
    json_object_set(answer, "details", result->details);
    json_object_set_new(answer, "warnings", json_from_strlist(&result->warnings));
    return answer;
}
