#include "cli/record_view.h"

#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "output/table.h"
#include "site/poller.h"

static void put_count(json_t *object, const char *key, int64_t count)
{
    json_object_set_new(object, key, count ? json_integer(count) : json_null());
}

void record_describe_site(const struct site *site, json_t *answer)
{
    json_t *meters = json_put_array(answer, "meters");
    json_t *racks = json_put_array(answer, "racks");
    json_t *nodes = json_put_array(answer, "nodes");
    for (size_t i = 0; i < site->meter_count; i++) {
        const struct site_meter *meter = &site->meters[i];
        json_t *item = json_append_object(meters);
        json_put_text(item, "name", meter->name);
        json_put_text(item, "type", meter->ops->name);
        json_put_text(item, "address", meter->address);
        json_put_number(item, "interval_s", ns_to_s(meter->interval_ns));
        json_put_number(item, "timeout_s", ns_to_s(meter->timeout_ns));
        json_put_text(item, "rack", meter->rack);
        json_put_text(item, "subsystem", meter->subsystem);
        json_object_set_new(item, "parts", json_from_strlist(&meter->parts));
    }
    for (size_t i = 0; i < site->rack_count; i++) {
        const struct site_rack *rack = &site->racks[i];
        json_t *item = json_append_object(racks);
        json_put_text(item, "name", rack->name);
        json_put_text(item, "subsystem", rack->subsystem);
        put_count(item, "servers", rack->servers);
        put_count(item, "cores", rack->cores);
        json_put_integer(item, "unmetered_pdus", rack->unmetered_pdus);
        json_object_set_new(item, "feeds", json_from_strlist(&rack->feeds));
    }
    for (size_t i = 0; i < site->node_count; i++) {
        const struct site_node *node = &site->nodes[i];
        json_t *item = json_append_object(nodes);
        json_put_text(item, "name", node->name);
        json_put_text(item, "rack", node->rack);
        put_count(item, "cores", node->cores);
        json_object_set_new(item, "feeds", json_from_strlist(&node->feeds));
    }
    json_put_number(answer, "pue", site->pue);
    json_put_text(answer, "pue_file", site->pue_file);
}

static void add_cell(struct table *table, const json_t *value)
{
    AUTO(drop_text) struct text text = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        text_format(&text, "%s%s", i ? " " : "", json_string_value(json_array_get(value, i)));
    if (json_is_number(value)) {
        text_format(&text, "%.10g", json_number_value(value));
        table_digits(table, text.data);
    } else {
        table_text(table, json_is_array(value) ? text.data : json_string_value(value));
    }
}

/* `keys` are in the order of `headers`, and like them separated by '|'. */
static void print_items(const json_t *items, const char *headers, const char *keys, FILE *out)
{
    AUTO(drop_table) struct table table = {0};
    AUTO(drop_strlist) struct strlist names = {0};
    if (!json_array_size(items))
        return;
    table_columns(&table, headers);
    strlist_split(&names, keys, "|");
    for (size_t i = 0; i < json_array_size(items); i++)
        for (size_t j = 0; j < names.count; j++)
            add_cell(&table, json_object_get(json_array_get(items, i), names.items[j]));
    table_print_text(&table, "", out);
    fputc('\n', out);
}

void record_print_site(const json_t *answer, FILE *out)
{
    const json_t *meters = json_object_get(answer, "meters");
    const json_t *racks = json_object_get(answer, "racks");
    const json_t *nodes = json_object_get(answer, "nodes");
    print_items(meters, "meter|type|address|every (s)|parts", "name|type|address|interval_s|parts",
                out);
    print_items(racks, "rack|subsystem|servers|cores|unmetered PDUs|feeds",
                "name|subsystem|servers|cores|unmetered_pdus|feeds", out);
    print_items(nodes, "node|rack|cores|feeds", "name|rack|cores|feeds", out);
    fprintf(out, "%zu meter%s, %zu rack%s and %zu node%s. Nothing was polled or stored.\n",
            json_array_size(meters), plural(json_array_size(meters)), json_array_size(racks),
            plural(json_array_size(racks)), json_array_size(nodes), plural(json_array_size(nodes)));
}

size_t record_count_meters(const json_t *answer, const char *status)
{
    const json_t *meters = json_object_get(answer, "meters");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(meters); i++)
        count += str_equal(json_get_text(json_array_get(meters, i), "status"), status);
    return count;
}

static void print_tally(const json_t *answer, FILE *out)
{
    size_t count = json_array_size(json_object_get(answer, "meters"));
    size_t partial = record_count_meters(answer, "partial");
    fprintf(out, "%zu of %zu meter%s answered", record_count_meters(answer, "ok") + partial, count,
            plural(count));
    if (partial)
        fprintf(out, ", %zu of them in part", partial);
}

void record_print_once(const json_t *answer, FILE *out)
{
    AUTO(drop_table) struct table table = {0};
    const json_t *meters = json_object_get(answer, "meters");
    table_columns(&table, "channel|power (W)|counter (kWh)|status|device");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        const json_t *channels = json_object_get(meter, "channels");
        const char *device = json_get_text(meter, "device");
        for (size_t j = 0; j == 0 || j < json_array_size(channels); j++) {
            const json_t *channel = json_array_get(channels, j);
            table_text(&table,
                       json_get_text(channel ? channel : meter, channel ? "channel" : "name"));
            add_cell(&table, json_object_get(channel, "power_w"));
            add_cell(&table, json_object_get(channel, "counter_kwh"));
            table_text(&table, j ? "" : json_get_text(meter, "status"));
            table_text(&table, j ? "" : device ? device : json_get_text(meter, "type"));
        }
    }
    table_print_text(&table, "", out);
    fputc('\n', out);
    print_tally(answer, out);
    fputs(". Nothing was stored.\n", out);
}

void record_print_summary(const json_t *answer, FILE *out)
{
    AUTO(drop_json) json_t *troubled = json_array();
    json_t *meters = json_object_get(answer, "meters");
    size_t readings = (size_t)json_get_integer(answer, "readings");
    int64_t lost = json_get_integer(answer, "lost_readings");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        json_t *meter = json_array_get(meters, i);
        if (json_get_text(meter, "reason") || json_get_integer(meter, "failed_polls") ||
            json_get_integer(meter, "resets"))
            json_array_append(troubled, meter);
    }
    print_items(troubled, "meter|status|polls|failed|resets|reason",
                "name|status|polls|failed_polls|resets|reason", out);
    cli_print(out, "Stored %zu new reading%s from %s to %s in %s.\n", readings, plural(readings),
              json_get_text(answer, "from"), json_get_text(answer, "to"),
              json_get_text(answer, "workspace"));
    if (lost)
        fprintf(out, "%lld more were lost, because the disk did not take them.\n", (long long)lost);
    print_tally(answer, out);
    fputs(" at the end.\n", out);
}
