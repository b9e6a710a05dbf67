#include "site/green_machine.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"

static struct green_set *find_set(struct green_machine *machine, const char *name)
{
    for (size_t i = 0; i < machine->set_count; i++)
        if (str_equal(machine->sets[i].name, name))
            return &machine->sets[i];
    return NULL;
}

static struct green_set *add_set(struct green_machine *machine, const char *name)
{
    struct green_set *set = APPEND(machine->sets, machine->set_count);
    *set = (struct green_set){.name = xstrdup(name), .unit_word = "node", .node_power_w = NAN};
    return set;
}

static void add_node(struct green_set *set, struct green_unit *unit, const char *name)
{
    strlist_add(&unit->nodes, name);
    unit->node_count++;
    set->total++;
}

static int add_in_a_row(struct green_set *set, const struct strlist *names, int64_t chassis,
                        struct error *err)
{
    if ((int64_t)names->count % chassis) {
        error_set(err, ERR_INPUT, "the %zu nodes of '%s' do not fill chassis of %" PRId64,
                  names->count, set->name, chassis);
        return error_hint(err, "check --chassis");
    }
    set->unit_word = chassis > 1 ? "chassis" : "node";
    set->per_chassis = chassis > 1 ? chassis : 0;
    for (size_t i = 0; i < names->count; i++) {
        if ((int64_t)i % chassis == 0)
            APPEND(set->units, set->unit_count);
        add_node(set, &set->units[set->unit_count - 1], names->items[i]);
    }
    return 0;
}

static int check_unclaimed(const struct green_machine *machine, const struct strlist *names,
                           struct error *err)
{
    for (const struct green_set *set = machine->sets; set < machine->sets + machine->set_count;
         set++)
        for (size_t i = 0; i < set->unit_count && !set->numbered; i++)
            for (size_t k = 0; k < set->units[i].nodes.count; k++)
                if (strlist_sorted_has(names, set->units[i].nodes.items[k]))
                    return error_set(err, ERR_INPUT, "%s is in '%s' already",
                                     set->units[i].nodes.items[k], set->name);
    return 0;
}

int green_machine_add(struct green_machine *machine, const char *spec, int64_t chassis,
                      struct error *err)
{
    const char *equals = strchr(spec, '='), *nodes = equals ? equals + 1 : spec;
    AUTO(drop_memory) char *name =
        equals ? xstrndup(spec, (size_t)(equals - spec)) : xstrdup("compute");
    AUTO(drop_strlist) struct strlist names = {0};
    bool numbered = !nodes[strspn(nodes, "-+0123456789.,")];
    int64_t count = 0;
    if (host_name_check(name, err) < 0 || find_set(machine, name) ||
        strcasestr(name, "interconnect")) {
        error_set(err, ERR_INPUT, "'%s' is taken, or is no name for a set", name);
        return error_hint(err, "name each set, as in --nodes cpu=600 --nodes gpu=g[01-40]");
    }
    if (numbered && (parse_integer(nodes, &count, err) < 0 || count < 1 || count > HOSTLIST_LIMIT))
        return error_set(err, ERR_INPUT, "'%s' is no number of nodes from 1 to %d", nodes,
                         HOSTLIST_LIMIT);
    for (int64_t i = 1; i <= count; i++)
        strlist_adopt(&names, xformat("%" PRId64, i));
    if (!numbered && hostlist_expand(nodes, &names, err) < 0)
        return -1;
    strlist_sort_unique(&names);
    if (!numbered && machine->set_count && check_unclaimed(machine, &names, err) < 0)
        return -1;
    struct green_set *set = add_set(machine, name);
    set->numbered = numbered;
    return add_in_a_row(set, &names, chassis, err);
}

static const struct site_rack *rack_named(const struct site *site, const char *name)
{
    for (size_t i = 0; i < site->rack_count; i++)
        if (str_equal(site->racks[i].name, name))
            return &site->racks[i];
    return NULL;
}

static bool computes(const struct site_rack *rack)
{
    return !rack || str_equal(rack->subsystem, "compute");
}

static bool wholly_metered(const struct site_rack *rack)
{
    return rack && rack->feeds.count && !rack->unmetered_pdus;
}

static bool in_set(const struct site *site, const struct site_node *node, int64_t cores)
{
    return node->cores == cores && computes(rack_named(site, node->rack));
}

/* Whether the node's rack has meters that see nodes of its kind and no others. */
static bool rack_is_unit(const struct site *site, const struct site_node *node)
{
    const struct site_rack *rack = rack_named(site, node->rack);
    int64_t alike = 0;
    for (size_t i = 0; i < site->node_count; i++)
        alike += str_equal(site->nodes[i].rack, node->rack) && site->nodes[i].cores == node->cores;
    return wholly_metered(rack) && alike == rack->servers;
}

/* A node with its own feeds is a unit, and the nodes of a `rack` are one. */
static void add_metered(struct green_set *set, const char *node, const struct strlist *channels,
                        const char *rack)
{
    struct green_unit *unit = NULL;
    for (size_t i = 0; rack && i < set->unit_count; i++)
        unit = str_equal(set->units[i].rack, rack) ? &set->units[i] : unit;
    if (!unit) {
        unit = APPEND(set->units, set->unit_count);
        unit->rack = rack;
        strlist_add_all(&unit->channels, channels);
    }
    set->unit_word = rack ? "rack" : "node";
    add_node(set, unit, node);
}

static int add_site_set(const struct site *site, int64_t cores, int64_t chassis,
                        struct green_set *set, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    bool by_node = true, by_rack = true;
    for (size_t i = 0; i < site->node_count; i++) {
        const struct site_node *node = &site->nodes[i];
        if (!in_set(site, node, cores))
            continue;
        strlist_add(&names, node->name);
        by_node = by_node && node->feeds.count;
        bool same_rack = i && str_equal(node->rack, node[-1].rack) && node[-1].cores == cores;
        by_rack = by_rack && (same_rack || rack_is_unit(site, node));
    }
    strlist_sort_unique(&names);
    if (!by_node && !by_rack)
        return add_in_a_row(set, &names, chassis, err);
    for (size_t i = 0; i < site->node_count; i++) {
        const struct site_node *node = &site->nodes[i];
        const struct site_rack *rack = by_node ? NULL : rack_named(site, node->rack);
        if (in_set(site, node, cores))
            add_metered(set, node->name, rack ? &rack->feeds : &node->feeds,
                        rack ? rack->name : NULL);
    }
    return 0;
}

/* Racks for which the site file gives only a number of servers. */
static void add_bare_racks(const struct site *site, struct green_machine *machine)
{
    for (size_t i = 0; i < site->rack_count; i++) {
        const struct site_rack *rack = &site->racks[i];
        int64_t named = 0;
        for (size_t k = 0; k < site->node_count; k++)
            named += str_equal(site->nodes[k].rack, rack->name);
        if (computes(rack) && named < rack->servers && named)
            strlist_adopt(&machine->notes,
                          xformat("rack %s has servers that the site file does not name, which are "
                                  "not in the plan",
                                  rack->name));
        if (computes(rack) && !named && !rack->servers)
            strlist_adopt(&machine->notes,
                          xformat("rack %s has no servers in the site file, and is not in the plan",
                                  rack->name));
        if (!computes(rack) || named || !rack->servers)
            continue;
        AUTO(drop_memory) char *name =
            rack->cores ? xformat("racks-%" PRId64 "-core", rack->cores / rack->servers)
                        : xstrdup("racks");
        struct green_set *set = find_set(machine, name);
        set = set ? set : add_set(machine, name);
        struct green_unit *unit = APPEND(set->units, set->unit_count);
        *unit = (struct green_unit){.node_count = rack->servers, .rack = rack->name};
        if (wholly_metered(rack))
            strlist_add_all(&unit->channels, &rack->feeds);
        set->unit_word = "rack";
        set->total += rack->servers;
    }
}

int green_machine_from_site(const struct site *site, int64_t chassis, struct green_machine *out,
                            struct error *err)
{
    for (size_t i = 0; i < site->node_count; i++) {
        int64_t cores = site->nodes[i].cores;
        AUTO(drop_memory) char *name =
            cores ? xformat("%" PRId64 "-core", cores) : xstrdup("compute");
        if (!find_set(out, name) && in_set(site, &site->nodes[i], cores) &&
            add_site_set(site, cores, chassis, add_set(out, name), err) < 0)
            return -1;
    }
    add_bare_racks(site, out);
    if (!out->set_count) {
        error_set(err, ERR_INPUT, "the site has no compute nodes");
        return error_hint(err, "list them in the site file, or give them with --nodes");
    }
    strlist_add(&out->notes, "nodes with the same number of cores were taken to be identical: if "
                             "they are not, give the sets with --nodes");
    return 0;
}

int green_machine_set_power(struct green_machine *machine, const char *spec, struct error *err)
{
    const char *equals = strchr(spec, '='), *amount = equals ? equals + 1 : spec;
    AUTO(drop_memory) char *name = equals ? xstrndup(spec, (size_t)(equals - spec)) : NULL;
    AUTO(drop_strlist) struct strlist known = {0};
    size_t unit_length = str_ends(amount, "kW") ? 2 : str_ends(amount, "W");
    AUTO(drop_memory) char *number = xstrndup(amount, strlen(amount) - unit_length);
    double power_w;
    if (parse_number(number, &power_w, err) < 0)
        return -1;
    if (power_w <= 0)
        return error_set(err, ERR_INPUT, "must be above 0 W");
    for (size_t i = 0; i < machine->set_count; i++) {
        strlist_add(&known, machine->sets[i].name);
        if (!name || str_equal(name, machine->sets[i].name))
            machine->sets[i].node_power_w = power_w * (unit_length == 2 ? 1000 : 1);
    }
    return name && !strlist_has(&known, name) ? error_unknown(err, "node set", name, &known) : 0;
}

void drop_green_machine(struct green_machine *machine)
{
    for (size_t i = 0; i < machine->set_count; i++) {
        struct green_set *set = &machine->sets[i];
        for (size_t k = 0; k < set->unit_count; k++) {
            drop_strlist(&set->units[k].nodes);
            drop_strlist(&set->units[k].channels);
        }
        free(set->units);
        free(set->name);
    }
    free(machine->sets);
    drop_strlist(&machine->notes);
    *machine = (struct green_machine){0};
}
