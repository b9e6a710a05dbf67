/* What other programs print: benchmarks, Slurm's commands and IPMI clients. */
#include "fuzz.h"

#include "parser/parser.h"
#include "scheduler/slurm_text.h"
#include "site/ipmi_reply.h"

static void fuzz_benchmark(struct input input)
{
    AUTO(drop_lines) struct lines lines = lines_split(input.text, input.length);
    for (size_t i = 0; parsers[i]; i++) {
        struct error err = {0};
        AUTO(drop_parsed) struct parsed parsed = {0};
        /* Every stranger's output takes the same path, and it is a slow one. */
        if ((i > 0 && !parsers[i]->recognise(&lines)) ||
            !works(parser_run(parsers[i], &lines, &parsed, &err), &err))
            continue;
        REQUIRE((parsed.metrics.count == 0) == (parsed.invalid != NULL));
        for (size_t m = 0; m < parsed.metrics.count; m++)
            REQUIRE(isfinite(parsed.metrics.items[m].value) && parsed.metrics.items[m].value >= 0);
    }
}

static void fuzz_slurm(struct input input)
{
    struct error err = {0};
    AUTO(drop_inventory) struct inventory inventory = {0};
    if (works(slurm_read_inventory(input.text, &inventory, &err), &err))
        for (size_t i = 0; i < inventory.node_count; i++)
            REQUIRE(inventory_node(&inventory, inventory.nodes[i].name) == &inventory.nodes[i]);
    AUTO(drop_queue) struct queue queue = {0};
    slurm_read_queue(input.text, &queue);
    queue_sort(&queue);
    for (size_t i = 0; i < queue.count; i++)
        REQUIRE(queue_find(&queue, queue.entries[i].token));
    REQUIRE(slurm_time_limit_ns(input.text) >= 0);
    slurm_submit_failure(input.text);
}

static void fuzz_ipmi(struct input input)
{
    const struct ipmi_client *const clients[] = {&freeipmi_client, &ipmitool_client};
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, "PS1 In,PS2 In", ",");
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        struct error err = {0};
        double power_w;
        AUTO(drop_strlist) struct strlist keys = {0};
        if (works(ipmi_dcmi_power(clients[i], input.text, &power_w, &err), &err))
            REQUIRE(power_w > 0 && power_w < UINT16_MAX);
        if (works(ipmi_sensor_keys(clients[i], input.text, &names, &keys, &err), &err))
            REQUIRE(keys.count == names.count);
        if (works(ipmi_sensor_power(clients[i], input.text, &names, &power_w, &err), &err))
            REQUIRE(isfinite(power_w) && power_w >= 0);
    }
}

const struct target output_targets[] = {
    {"benchmark", fuzz_benchmark}, {"slurm", fuzz_slurm}, {"ipmi", fuzz_ipmi}, {0}};
