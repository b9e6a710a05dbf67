/* Runs both workloads with every usable kernel set, and says what their checks found.
 * test_probe.py builds it for other architectures, for which we have no Jansson or cmocka. */
#include "probe/flops_work.h"
#include "probe/triad_work.h"

static void check(const char *isa, const char *name, struct workload workload)
{
    struct error err;
    void *state;
    if (workload.begin(workload.shared, &state, &err) < 0) {
        printf("%s %s: %s\n", isa, name, err.message);
        return;
    }
    for (int step = 0; step < 3; step++)
        workload.step(state);
    AUTO(drop_memory) char *wrong = workload.end(state);
    printf("%s %s: %s\n", isa, name, wrong ? wrong : "right");
}

int main(void)
{
    struct error err;
    printf("auto is %s\n", kernels_choose("auto", &err)->isa);
    for (const struct kernels *const *set = kernel_sets; *set; set++) {
        if (!(*set)->supported())
            continue;
        struct triad_work arrays = {*set, 3000 * TRIAD_BLOCK};
        struct flops_work values;
        check((*set)->isa, "triad", triad_workload(&arrays));
        check((*set)->isa, "flops", flops_workload(*set, &values));
    }
    return 0;
}
