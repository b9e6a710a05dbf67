#include "plan/labels.h"

#include "base/text.h"
#include "plan/selection.h"

static void read_value(struct fields *values, const char *key, const char *value, json_t *by_node)
{
    AUTO(drop_strlist) struct strlist lists = {0};
    AUTO(drop_strlist) struct strlist nodes = {0};
    struct error cause;
    field_texts(values, value, &lists);
    if (!value[0])
        field_fail(values, NULL, "name it, as in \"r1\": \"n[1-4]\"", "has an empty value");
    if (selection_add_hosts(&nodes, &lists, &cause) < 0)
        field_fail_with(values, value, &cause);
    for (size_t i = 0; !values->failed && i < nodes.count; i++) {
        if (!json_object_get(by_node, nodes.items[i]))
            json_object_set_new(by_node, nodes.items[i], json_object());
        json_t *labels = json_object_get(by_node, nodes.items[i]);
        if (json_get_text(labels, key))
            field_fail(values, value, "give a node one value of each label",
                       "%s is already in '%s'", nodes.items[i], json_get_text(labels, key));
        json_put_text(labels, key, value);
    }
}

static void read_label(struct fields *labels, const char *key, json_t *by_node)
{
    if (!key[0])
        field_fail(labels, NULL, "name it, as in \"rack\"", "has a label with no name");
    if (str_equal(key, PARTITION_LABEL))
        field_fail(labels, key, "leave it out", "is set for every node, from the scheduler");
    struct fields values = fields_enter(labels, key);
    const char *value;
    json_t *hosts;
    json_object_foreach (values.object, value, hosts) {
        /* Each on its own: `fields` is made for a few keys, and every node may have a value. */
        AUTO(drop_json) json_t *alone = json_pack("{sO}", value, hosts);
        struct fields one = fields_begin(alone, "%s", values.path);
        if (!labels->failed && !str_equal(value, "comment"))
            read_value(&one, key, value, by_node);
        else
            one.object = NULL;
        fields_leave(labels, &one);
    }
    values.object = NULL;
    fields_leave(labels, &values);
}

json_t *labels_read(struct fields *fields)
{
    json_t *by_node = json_object();
    struct fields labels = fields_enter(fields, "labels");
    const char *key;
    json_t *values;
    json_object_foreach (labels.object, key, values)
        if (!str_equal(key, "comment"))
            read_label(&labels, key, by_node);
    fields_leave(fields, &labels);
    return by_node;
}
