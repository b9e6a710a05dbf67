#include "diagnosis/node_series.h"

#include <string.h>

bool node_series_applies(const struct part *parts)
{
    const char *joint = strchr(parts->series->target, '+');
    return !str_equal(parts->series->origin, "imported") && joint && !strchr(joint + 1, '+');
}

struct node_series node_series_of(const struct part *parts, size_t count, bool current_only,
                                  json_t *names)
{
    AUTO(drop_json) json_t *pairs_of = json_object();
    for (size_t i = 0; i < count; i++) {
        AUTO(drop_strlist) struct strlist ends = {0};
        strlist_split(&ends, parts[i].series->target, "+");
        for (size_t j = 0; (parts[i].current || !current_only) && j < ends.count; j++) {
            json_t *places = json_object_get(pairs_of, ends.items[j]);
            json_array_append_new(places ? places : json_put_array(pairs_of, ends.items[j]),
                                  json_integer((json_int_t)i));
        }
    }
    struct node_series nodes = {0};
    const char *node;
    json_t *places;
    json_object_foreach (pairs_of, node, places) {
        AUTO(drop_memory) const struct result_series **own =
            xcalloc(json_array_size(places), sizeof(void *));
        for (size_t i = 0; i < json_array_size(places); i++)
            own[i] = parts[json_integer_value(json_array_get(places, i))].series;
        if (!json_object_get(names, node))
            json_put_text(names, node, node);
        *APPEND(nodes.items, nodes.count) =
            series_merge(own, json_array_size(places), json_get_text(names, node));
    }
    return nodes;
}

void drop_node_series(struct node_series *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        drop_result_series(&nodes->items[i]);
    free(nodes->items);
}
