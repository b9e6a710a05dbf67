#include "site/site_meters.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/suggest.h"
#include "site/poller.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define USUAL_TIMEOUT_NS (5 * NS_PER_S)

static const struct poller_ops *const pollers[] = {&snmp_poller, &redfish_poller, &ipmi_poller,
                                                   &prometheus_poller};

static const struct poller_ops *find_poller(const char *type, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; i < COUNT_OF(pollers); i++) {
        if (str_equal(pollers[i]->name, type))
            return pollers[i];
        strlist_add(&known, pollers[i]->name);
    }
    error_unknown(err, "type", type, &known);
    return NULL;
}

void site_check_defaults(struct fields *file)
{
    struct fields defaults = fields_enter(file, "defaults");
    for (size_t i = 0; i < COUNT_OF(pollers); i++) {
        json_t *shared = field_any(&defaults, pollers[i]->name);
        if (shared && !json_is_object(shared))
            field_fail(&defaults, pollers[i]->name, NULL, "must be an object");
        if (json_object_get(shared, "name") || json_object_get(shared, "type"))
            field_fail(&defaults, pollers[i]->name, "give them with each meter",
                       "cannot hold a \"name\" or a \"type\"");
    }
    fields_leave(file, &defaults);
}

/* Frees `text`. A NULL `value` leaves it as it is. */
static char *replace(char *text, const char *placeholder, const char *value)
{
    if (!value || !strstr(text, placeholder))
        return text;
    struct text out = {0};
    const char *rest = text;
    for (const char *at; (at = strstr(rest, placeholder)); rest = at + strlen(placeholder))
        text_format(&out, "%.*s%s", (int)(at - rest), rest, value);
    text_add(&out, rest);
    free(text);
    return text_take(&out);
}

char *site_fill(const char *text, struct meter_place place)
{
    return replace(replace(xformat("%s", text), "{rack}", place.rack), "{node}", place.node);
}

const char *site_keep_text(struct site *site, const char *text)
{
    json_t *kept = json_text(text);
    json_array_append_new(site->expanded, kept);
    return json_string_value(kept);
}

void site_read_names(struct fields *fields, const char *key, struct meter_place place,
                     struct strlist *names)
{
    AUTO(drop_strlist) struct strlist lists = {0};
    struct error cause;
    field_texts(fields, key, &lists);
    for (size_t i = 0; i < lists.count; i++) {
        AUTO(drop_memory) char *list = site_fill(lists.items[i], place);
        if (hostlist_expand(list, names, &cause) < 0)
            field_fail_with(fields, key, &cause);
    }
    if (!names->count)
        field_fail(fields, key, "give a name, or a host list such as \"a[01-24]\"", "is missing");
}

/* Fills the placeholders in every text of `value`, and notes one that has no meaning here. */
static void fill_all(json_t *value, const char *name, struct meter_place place, const char **left)
{
    if (json_is_string(value)) {
        AUTO(drop_memory) char *text =
            replace(site_fill(json_string_value(value), place), "{name}", name);
        *left = strstr(text, "{rack}") ? "rack" : strstr(text, "{node}") ? "node" : *left;
        json_string_set(value, text);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        fill_all(json_array_get(value, i), name, place, left);
    const char *key;
    json_t *item;
    json_object_foreach (value, key, item)
        fill_all(item, name, place, left);
}

static void read_credentials(struct fields *fields, const char *folder,
                             struct credentials_source *out)
{
    struct fields source = fields_enter(fields, "credentials");
    const char *file = NULL;
    field_text(&source, "file", &file);
    field_text(&source, "env", &out->env_prefix);
    const char *prefix = out->env_prefix;
    if (source.object && !file == !prefix) {
        source.failed = false;
        field_fail(&source, NULL, "write {\"file\": \"PATH\"} or {\"env\": \"PREFIX\"}",
                   "must say where the credentials are");
    }
    if (prefix && prefix[strspn(prefix, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
        field_fail(&source, "env", "\"BMC\" means the variables BMC_USER, BMC_PASSWORD and so on",
                   "must be a prefix of capitals, digits and '_'");
    out->file = file ? path_join(folder, file) : NULL;
    fields_leave(fields, &source);
}

static void read_meter(struct site *site, struct fields *fields, struct site_meter *meter)
{
    const struct poller_ops *ops = meter->ops;
    meter->interval_ns = ops->interval_ns;
    meter->timeout_ns = ops->timeout_ns ? ops->timeout_ns : USUAL_TIMEOUT_NS;
    field_any(fields, "name");
    field_any(fields, "type");
    field_text(fields, "subsystem", &meter->subsystem);
    field_duration_ns(fields, "interval", &meter->interval_ns);
    field_duration_ns(fields, "timeout", &meter->timeout_ns);
    if (meter->interval_ns < SHORTEST_INTERVAL_NS)
        field_fail(fields, "interval", NULL, "must be at least 10ms");
    read_credentials(fields, site->folder, &meter->credentials);
    meter->config = ops->read_config(fields, site->folder);
    const char *host = json_get_text(fields->object, "host");
    meter->address = host ? host : json_get_text(fields->object, "url");
}

static void add_meter(struct site *site, struct fields *parent, json_t *own, const char *path,
                      const struct poller_ops *ops, const char *name, struct meter_place place)
{
    json_t *shared = json_object_get(json_object_get(site->json, "defaults"), ops->name);
    AUTO(drop_json) json_t *merged = json_is_object(shared) ? json_copy(shared) : json_object();
    json_object_update(merged, own);
    json_object_del(merged, "name");
    json_t *object = json_deep_copy(merged);
    json_array_append_new(site->expanded, object);
    const char *left = NULL;
    fill_all(object, name, place, &left);

    struct site_meter *meter = APPEND(site->meters, site->meter_count);
    meter->name = site_keep_text(site, name);
    meter->ops = ops;
    meter->rack = place.node ? NULL : place.rack;
    meter->is_bmc = place.node;
    meter->subsystem = place.subsystem;
    struct fields fields = fields_begin(object, "%s", path);
    if (left)
        field_fail(&fields, NULL, "{name} stands for the meter's own name",
                   "'%s' belongs to no %s, so {%s} has no meaning", name, left, left);
    read_meter(site, &fields, meter);
    fields_leave(parent, &fields);

    /* The mistake is where the key was written. */
    const char *key;
    json_t *value;
    json_object_foreach (shared, key, value) {
        AUTO(drop_memory) char *start = xformat("%s.%s", path, key);
        if (!parent->failed || json_object_get(own, key) ||
            !str_starts(parent->error.message, start))
            continue;
        struct error cause = parent->error;
        error_set(&parent->error, ERR_INPUT, "defaults.%s%s", ops->name,
                  cause.message + strlen(path));
        error_hint(&parent->error, "%s", cause.hint);
    }
}

void site_add_meters(struct site *site, struct fields *parent, json_t *entry, const char *path,
                     struct meter_place place)
{
    AUTO(drop_json) json_t *own =
        json_is_string(entry) ? json_pack("{sO}", "name", entry) : json_copy(entry);
    if (place.node && !json_object_get(own, "name"))
        json_put_text(own, "name", "{node}-bmc");
    AUTO(drop_strlist) struct strlist names = {0};
    struct fields head = fields_begin(own, "%s", path);
    const char *type = place.type;
    struct error cause;
    site_read_names(&head, "name", place, &names);
    field_text(&head, "type", &type);
    const struct poller_ops *ops = find_poller(type, &cause);
    if (!ops)
        field_fail_with(&head, "type", &cause);
    if (place.node && names.count > 1)
        field_fail(&head, "name", "write it with {node}", "must be one name");
    if (site->meter_count + names.count > HOSTLIST_LIMIT)
        field_fail(&head, "name", "look for a range with a digit too many",
                   "brings the site to more than %d meters", HOSTLIST_LIMIT);
    /* The other keys are judged with each meter. */
    head.object = NULL;
    fields_leave(parent, &head);
    for (size_t i = 0; ops && i < names.count && !parent->failed; i++)
        add_meter(site, parent, own, path, ops, names.items[i], place);
}
