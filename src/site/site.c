#include "site/site.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "site/poller.h"
#include "site/rate.h"
#include "site/site_feeds.h"
#include "site/site_meters.h"
#include "site/site_secrets.h"

enum { MOST_CORES = 100000, MOST_SERVERS = 100000, MOST_RACK_FEEDS = 2000000, HIGHEST_PUE = 5 };

static void add_meter_list(struct site *site, struct fields *fields, const char *key,
                           struct meter_place place)
{
    json_t *value = field_any(fields, key);
    bool many = json_is_array(value);
    for (size_t i = 0; value && i < (many ? json_array_size(value) : 1) && !fields->failed; i++) {
        AUTO(drop_text) struct text path = {0};
        text_format(&path, "%s%s%s", fields->path, fields->path[0] ? "." : "", key);
        if (many)
            text_format(&path, "[%zu]", i);
        site_add_meters(site, fields, many ? json_array_get(value, i) : value, path.data, place);
    }
}

static void read_nodes(struct site *site, struct fields *fields, struct meter_place place,
                       int64_t cores)
{
    AUTO(drop_strlist) struct strlist names = {0};
    AUTO(drop_strlist) struct strlist feeds = {0};
    site_read_names(fields, "name", place, &names);
    field_integer(fields, "cores", 1, MOST_CORES, &cores);
    field_texts(fields, "feeds", &feeds);
    json_t *bmc = field_any(fields, "bmc");
    AUTO(drop_memory) char *bmc_path = xformat("%s.bmc", fields->path);
    if (bmc && !json_is_object(bmc))
        field_fail(fields, "bmc", "write {\"type\": \"ipmi\", \"host\": \"{node}-bmc\"}",
                   "must be an object");
    size_t first = site->node_count;
    if (first + names.count > HOSTLIST_LIMIT)
        field_fail(fields, "name", "look for a range with a digit too many",
                   "brings the site to more than %d nodes", HOSTLIST_LIMIT);
    for (size_t i = 0; i < names.count && !fields->failed; i++) {
        struct site_node *node = APPEND(site->nodes, site->node_count);
        *node = (struct site_node){xstrdup(names.items[i]), place.rack, cores, {0}};
        place.node = node->name;
        place.type = "redfish";
        if (bmc)
            site_add_meters(site, fields, bmc, bmc_path, place);
        if (bmc && !feeds.count && !fields->failed)
            strlist_add(&node->feeds, site->meters[site->meter_count - 1].name);
    }
    struct error cause;
    for (size_t i = 0; i < feeds.count && !fields->failed; i++)
        if (feeds_deal(feeds.items[i], site->nodes + first, names.count, &cause) < 0)
            field_fail_with(fields, "feeds", &cause);
}

static void add_node_list(struct site *site, struct fields *parent, struct meter_place place,
                          int64_t cores)
{
    json_t *value = field_any(parent, "nodes");
    bool many = json_is_array(value);
    for (size_t i = 0; value && i < (many ? json_array_size(value) : 1) && !parent->failed; i++) {
        struct fields fields =
            many ? fields_enter_item(parent, "nodes", i) : fields_enter(parent, "nodes");
        AUTO(drop_json) json_t *spelt_out = NULL;
        if (json_is_string(fields.object)) {
            fields.object = spelt_out = json_pack("{sO}", "name", fields.object);
            fields.failed = false;
        }
        read_nodes(site, &fields, place, cores);
        fields_leave(parent, &fields);
    }
}

static void count_servers(struct fields *fields, struct site_rack *rack,
                          const struct site_node *nodes, size_t count, int64_t cores_per_server)
{
    if (rack->servers && rack->servers < (int64_t)count)
        field_fail(fields, "servers", "leave it out to count the nodes",
                   "is fewer than the rack's %zu nodes", count);
    rack->servers = rack->servers ? rack->servers : (int64_t)count;
    int64_t unlisted = rack->servers - (int64_t)count;
    int64_t cores = unlisted * cores_per_server;
    bool known = !unlisted || cores_per_server;
    for (size_t i = 0; i < count; i++) {
        cores += nodes[i].cores;
        known = known && nodes[i].cores;
    }
    if (rack->cores && known && cores && rack->cores != cores)
        field_fail(fields, "cores", "it is the whole rack's total, and can be left out",
                   "is not the %lld that its servers have", (long long)cores);
    if (!rack->cores && known)
        rack->cores = cores;
}

static void read_rack(struct site *site, struct fields *fields, const char *name)
{
    struct site_rack *rack = APPEND(site->racks, site->rack_count);
    struct meter_place place = {.rack = site_keep_text(site, name), .type = "snmp"};
    AUTO(drop_strlist) struct strlist feeds = {0};
    int64_t cores_per_server = 0;
    field_text(fields, "subsystem", &place.subsystem);
    rack->name = place.rack;
    rack->subsystem = place.subsystem ? place.subsystem : "compute";
    field_integer(fields, "unmetered_pdus", 0, MOST_SERVERS, &rack->unmetered_pdus);
    field_integer(fields, "servers", 1, MOST_SERVERS, &rack->servers);
    field_integer(fields, "cores", 1, (int64_t)MOST_SERVERS * MOST_CORES, &rack->cores);
    field_integer(fields, "cores_per_server", 1, MOST_CORES, &cores_per_server);

    if (site->rack_count > HOSTLIST_LIMIT)
        field_fail(fields, "name", "look for a range with a digit too many",
                   "brings the site to more than %d racks", HOSTLIST_LIMIT);

    size_t first_meter = site->meter_count;
    add_meter_list(site, fields, "pdus", place);
    for (size_t i = first_meter; i < site->meter_count; i++)
        strlist_add(&rack->feeds, site->meters[i].name);
    field_texts(fields, "feeds", &feeds);
    for (size_t i = 0; i < feeds.count; i++) {
        struct error cause;
        AUTO(drop_memory) char *pattern = site_fill(feeds.items[i], place);
        if (feeds_expand(pattern, &rack->feeds, &cause) < 0)
            field_fail_with(fields, "feeds", &cause);
    }
    if (site->rack_count * rack->feeds.count > MOST_RACK_FEEDS)
        field_fail(fields, "feeds", "look for a range with a digit too many",
                   "there are too many, for %zu racks", site->rack_count);
    size_t first_node = site->node_count;
    add_node_list(site, fields, place, cores_per_server);
    count_servers(fields, rack, site->nodes ? site->nodes + first_node : NULL,
                  site->node_count - first_node, cores_per_server);
}

static void add_racks(struct site *site, struct fields *file)
{
    for (size_t i = 0, count = field_array(file, "racks"); i < count && !file->failed; i++) {
        AUTO(drop_strlist) struct strlist names = {0};
        struct fields fields = fields_enter_item(file, "racks", i);
        site_read_names(&fields, "name", (struct meter_place){0}, &names);
        /* Once even without a name, so that the other keys count as known. */
        for (size_t j = 0; j == 0 || (j < names.count && !fields.failed); j++)
            read_rack(site, &fields, names.count ? names.items[j] : "");
        fields_leave(file, &fields);
    }
}

static void read_pue(struct site *site, struct fields *file)
{
    const char *path = NULL;
    if (json_is_string(field_any(file, "pue")))
        field_text(file, "pue", &path);
    else
        field_number(file, "pue", &site->pue);
    if (path && !path[strspn(path, "0123456789., ")])
        field_fail(file, "pue", "write a number without quotes, as 1.25, or a table's path",
                   "'%s' is a number in quotes", path);
    if (site->pue < 1 || site->pue > HIGHEST_PUE)
        field_fail(file, "pue", "it is the facility's energy over the IT equipment's, as 1.25",
                   "must be from 1 to %d", HIGHEST_PUE);
    site->pue_file = path ? path_join(site->folder, path) : NULL;
}

/* The caller frees it. A table is read only when it is needed, since it is often replaced. */
static char *read_rate(const struct site *site, struct fields *file, const char *key,
                       enum rate_kind kind)
{
    const char *path = NULL;
    double value = NAN;
    if (json_is_string(field_any(file, key)))
        field_text(file, key, &path);
    else
        field_number(file, key, &value);
    if (path && !path[strspn(path, "0123456789., ")])
        field_fail(file, key, "write a number without quotes, or a table's path",
                   "'%s' is a number in quotes", path);
    if (isnan(value)) {
        AUTO(drop_memory) char *table = path ? path_join(site->folder, path) : NULL;
        return table && !file_exists(table) && rate_is_number(path, kind) ? xstrdup(path)
                                                                          : TAKE(table);
    }
    char *spec = xformat("%.15g", value);
    AUTO(drop_rate) struct rate rate = {0};
    struct error implausible;
    if (rate_load(spec, kind, CARBON_LIFE_CYCLE, NULL, &rate, &implausible) < 0)
        field_fail(file, key, implausible.hint, "%s", implausible.message);
    return spec;
}

static int compare_nodes(const void *a, const void *b)
{
    return str_compare_natural(((const struct site_node *)a)->name,
                               ((const struct site_node *)b)->name);
}

static int read_site(struct site *site, struct error *err)
{
    if (site_refuse_secrets(site->json, err) < 0)
        return -1;
    struct fields file = fields_begin(site->json, "");
    field_any(&file, "format_version");
    field_text(&file, "name", &site->name);
    field_text(&file, "cluster", &site->cluster);
    read_pue(site, &file);
    site->price = read_rate(site, &file, "price", RATE_PRICE);
    site->carbon = read_rate(site, &file, "carbon", RATE_CARBON);
    site_check_defaults(&file);
    add_racks(site, &file);
    add_node_list(site, &file, (struct meter_place){0}, 0);
    add_meter_list(site, &file, "meters", (struct meter_place){.type = "snmp"});
    if (fields_end(&file, err) < 0 || feeds_link(site, err) < 0)
        return -1;
    array_sort(site->nodes, site->node_count, sizeof *site->nodes, compare_nodes);
    return 0;
}

int site_from_json(json_t *json, const char *folder, struct site *out, struct error *err)
{
    *out = (struct site){.json = json_incref(json),
                         .expanded = json_array(),
                         .folder = path_absolute(folder),
                         .name = "site",
                         .pue = NAN};
    if (read_site(out, err) == 0)
        return 0;
    drop_site(out);
    return -1;
}

int site_load(const char *path, struct site *out, struct error *err)
{
    AUTO(drop_json) json_t *json = NULL;
    AUTO(drop_memory) char *folder = path_parent(path);
    if (json_load_document(path, 64 * MIB, &json, err) == 0)
        return site_from_json(json, folder, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
    /* The text that the parser stumbled on may be a password. */
    char *quotation = strstr(err->message, " near '");
    if (quotation)
        *quotation = '\0';
    err->kind = err->kind == ERR_NEWER ? ERR_NEWER : ERR_INPUT;
    return -1;
}

void drop_site(struct site *site)
{
    for (size_t i = 0; i < site->meter_count; i++) {
        struct site_meter *meter = &site->meters[i];
        if (meter->config)
            meter->ops->drop_config(meter->config);
        drop_strlist(&meter->parts);
        free(meter->credentials.file);
    }
    for (size_t i = 0; i < site->rack_count; i++)
        drop_strlist(&site->racks[i].feeds);
    for (size_t i = 0; i < site->node_count; i++) {
        free(site->nodes[i].name);
        drop_strlist(&site->nodes[i].feeds);
    }
    free(site->meters);
    free(site->racks);
    free(site->nodes);
    free(site->pue_file);
    free(site->price);
    free(site->carbon);
    free(site->folder);
    json_decref(site->json);
    json_decref(site->expanded);
    *site = (struct site){0};
}

const struct site_node *site_find_node(const struct site *site, const char *name)
{
    struct site_node wanted = {.name = (char *)name};
    return site->node_count
               ? bsearch(&wanted, site->nodes, site->node_count, sizeof wanted, compare_nodes)
               : NULL;
}
