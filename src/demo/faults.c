#include "demo/faults.h"

#define BIOS_NODE "c003"
#define DECAY_NODE "c005"
#define CRASH_NODE "c006"
#define DRAINED_NODE "c008"
#define HOT_NODE "g002"
enum { HOT_GPU = 2, HOT_WEEKS = 3 };

bool fault_has_new_bios(const struct demo *demo, const struct demo_node *node, int week)
{
    return str_equal(node->name, BIOS_NODE) && week >= demo->weeks * 3 / 5;
}

double fault_memory_decay(const struct demo *demo, const struct demo_node *node, int week)
{
    int start = demo->weeks / 4;
    if (!str_equal(node->name, DECAY_NODE) || week < start)
        return 0;
    return (double)(week - start) / (demo->weeks - 1 - start);
}

bool fault_has_hot_gpu(const struct demo *demo, const struct demo_node *node, unsigned gpu,
                       int week)
{
    return str_equal(node->name, HOT_NODE) && gpu == HOT_GPU && week >= demo->weeks - HOT_WEEKS;
}

bool fault_crashes(const struct demo *demo, const struct demo_node *node, int week)
{
    return str_equal(node->name, CRASH_NODE) && week == demo->weeks - 1;
}

bool fault_is_drained(const struct demo *demo, const struct demo_node *node, int week)
{
    return str_equal(node->name, DRAINED_NODE) && week == demo->weeks - 1;
}

json_t *faults_describe(const struct demo *demo)
{
    AUTO(drop_memory) char *hot = xformat(HOT_NODE "/gpu%d", HOT_GPU);
    const char *const faults[][2] = {
        {hot, "runs hot and throttles"},
        {BIOS_NODE, "lost its boost clock in a BIOS update"},
        {DECAY_NODE, "corrects more memory errors every week, and slows down"},
        {demo->bad_link, "is a link with a bad cable"},
        {CRASH_NODE, "crashes in the memory benchmark"},
        {DRAINED_NODE, "is drained, so it cannot be tested"},
    };
    json_t *all = json_array();
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (!faults[i][0])
            continue;
        json_t *item = json_append_object(all);
        json_put_text(item, "target", faults[i][0]);
        json_put_text(item, "fault", faults[i][1]);
    }
    return all;
}
