#include "site/green_plan.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "site/green_sample.h"
#include "site/loads.h"

/* How many of each set's units are taken, and the facts that they make. */
struct draw {
    size_t *taken;
    struct green_facts facts;
};

static void drop_draw(struct draw *draw)
{
    free(draw->taken);
    free(draw->facts.parts);
}

static void shuffle(struct green_set *set, int64_t seed)
{
    uint64_t state = hash_string((uint64_t)seed, set->name);
    for (size_t left = set->unit_count; left > 1; left--) {
        size_t pick = random_next(&state) % left;
        struct green_unit unit = set->units[pick];
        set->units[pick] = set->units[left - 1];
        set->units[left - 1] = unit;
    }
}

static void take_one(struct draw *draw, const struct green_machine *machine, size_t index)
{
    const struct green_set *set = &machine->sets[index];
    struct green_part_facts *part = &draw->facts.parts[index];
    part->measured += set->units[draw->taken[index]++].node_count;
    part->measured_w = (double)part->measured * set->node_power_w;
}

static bool power_is_known(const struct green_machine *machine)
{
    for (size_t i = 0; i < machine->set_count; i++)
        if (isnan(machine->sets[i].node_power_w))
            return false;
    return true;
}

static double margin_pct(const struct draw *draw, const struct green_machine *machine, size_t index,
                         const struct green_wish *wish)
{
    /* Nodes of one rack may well be alike, so a unit counts as one draw. */
    return green_margin(wish->cv_pct, (double)draw->taken[index],
                        (double)machine->sets[index].unit_count);
}

static bool is_enough(struct draw *draw, const struct green_machine *machine,
                      const struct green_wish *wish)
{
    /* Without the nodes' power, its floor is left to the user, and its shortcut is not taken. */
    for (size_t i = 0; i < machine->set_count && !power_is_known(machine); i++)
        draw->facts.parts[i].measured_w = i ? 0 : green_limits(wish->rules, wish->level)->power_w;
    return green_fraction_level(&draw->facts) >= wish->level;
}

static struct draw draw_units(struct green_machine *machine, const struct green_wish *wish)
{
    const struct green_limits *limits = green_limits(wish->rules, wish->level);
    struct draw draw = {.taken = xcalloc(machine->set_count, sizeof *draw.taken),
                        .facts = {.rules = wish->rules, .part_count = machine->set_count}};
    struct green_part_facts *parts = draw.facts.parts = xcalloc(machine->set_count, sizeof *parts);
    for (size_t i = 0; i < machine->set_count; i++) {
        struct green_set *set = &machine->sets[i];
        parts[i] = (struct green_part_facts){
            .name = set->name, .compute = true, .total = set->total, .random = ANSWER_YES};
        shuffle(set, wish->seed);
        while (!draw.taken[i] || margin_pct(&draw, machine, i, wish) > wish->margin_pct ||
               (parts[i].measured * limits->one_in < set->total &&
                !(machine->set_count == 1 && parts[i].measured_w >= limits->shortcut_w)))
            take_one(&draw, machine, i);
    }
    /* The whole machine is always enough, so this ends. */
    while (!is_enough(&draw, machine, wish)) {
        size_t least = 0;
        for (size_t i = 1; i < machine->set_count; i++)
            if (parts[i].measured * parts[least].total < parts[least].measured * parts[i].total)
                least = i;
        take_one(&draw, machine, least);
    }
    return draw;
}

static json_t *add_meter(json_t *template, const char *covers, const struct strlist *channels,
                         const struct green_wish *wish)
{
    json_t *meter = json_append_object(json_object_get(template, "meters"));
    json_put_text(meter, "covers", covers);
    if (channels->count) {
        json_object_set_new(meter, "recorded", json_from_strlist(channels));
    } else {
        AUTO(drop_memory) char *file = xformat("%s.csv", covers);
        json_put_text(meter, "file", file);
        json_put_text(meter, "unit", NULL);
    }
    static const char *const blanks[] = {"model", "position", "accuracy_pct", "sample_rate_hz",
                                         "supply"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        json_put_text(meter, blanks[i], NULL);
    if (wish->level < GREEN_TOP_LEVEL)
        json_put_text(meter, "averaged", NULL);
    return meter;
}

static void put_set(json_t *answer, json_t *template, const struct green_machine *machine,
                    const struct draw *draw, size_t index, const struct green_wish *wish)
{
    const struct green_set *set = &machine->sets[index];
    const struct green_part_facts *part = &draw->facts.parts[index];
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_strlist) struct strlist racks = {0};
    AUTO(drop_strlist) struct strlist channels = {0};
    bool metered = true, equal = true;
    for (size_t i = 0; i < draw->taken[index]; i++) {
        const struct green_unit *unit = &set->units[i];
        strlist_add_all(&nodes, &unit->nodes);
        strlist_add_all(&channels, &unit->channels);
        if (unit->rack)
            strlist_add(&racks, unit->rack);
        metered = metered && unit->channels.count;
        equal = equal && unit->node_count == set->units[0].node_count;
    }
    strlist_sort_unique(&nodes);
    strlist_sort_unique(&racks);
    strlist_sort_unique(&channels);
    AUTO(drop_memory) char *drawn = nodes.count ? hostlist_compress(&nodes) : NULL;

    json_t *shown = json_append_object(json_object_get(answer, "node_sets"));
    json_t *entry = json_append_object(json_object_get(template, "node_sets"));
    json_put_text(entry, "name", set->name);
    json_put_integer(entry, "total", set->total);
    json_put_integer(entry, "measured", part->measured);
    json_object_update(shown, entry);
    json_put_text(shown, "unit", set->unit_word);
    json_put_text(shown, "drawn", drawn);
    json_put_bool(shown, "numbered", set->numbered);
    json_object_set_new(shown, "racks", json_from_strlist(&racks));
    json_put_number(shown, "measured_w", (double)part->measured * set->node_power_w);
    json_put_number(shown, "margin_pct", margin_pct(draw, machine, index, wish));
    if (part->measured < set->total) {
        json_put_bool(entry, "random", true);
        json_put_integer(entry, "seed", wish->seed);
        if (drawn)
            json_put_text(entry, "drawn", drawn);
        if (set->per_chassis)
            json_put_integer(entry, "nodes_per_chassis", set->per_chassis);
        if (!metered && equal && set->units[0].node_count > 1)
            json_put_integer(entry, "nodes_per_column", set->units[0].node_count);
    }
    if (!metered)
        drop_strlist(&channels);
    json_t *meter = add_meter(template, set->name, &channels, wish);
    if (metered && !racks.count) {
        json_put_bool(meter, "recorded", true);
        json_put_text(meter, "nodes", drawn);
    }
}

static void put_subsystems(json_t *template, const struct site *site, const struct green_wish *wish)
{
    AUTO(drop_strlist) struct strlist names = {0};
    if (wish->rules == RULES_2_0 || wish->level > 1)
        strlist_add(&names, "interconnect");
    if (wish->level > 1)
        strlist_split(&names, "storage,head nodes,internal cooling", ",");
    AUTO(drop_loads) struct loads loads = site ? loads_of_site(site) : (struct loads){0};
    for (size_t i = 0; i < loads.count; i++)
        if (loads.items[i].kind == LOAD_SUBSYSTEM && !str_equal(loads.items[i].name, "compute"))
            strlist_add_new(&names, loads.items[i].name);
    for (size_t i = 0; i < names.count; i++) {
        const struct load *load = loads_find(&loads, LOAD_SUBSYSTEM, names.items[i]);
        bool metered = load && load->feeds.count && !load->unmetered.count;
        json_t *entry = json_append_object(json_object_get(template, "subsystems"));
        json_put_text(entry, "name", names.items[i]);
        json_put_text(entry, "method", metered ? "measured" : NULL);
        if (metered) {
            add_meter(template, names.items[i], &load->feeds, wish);
        } else if (wish->level < GREEN_TOP_LEVEL) {
            json_put_text(entry, "power_w", NULL);
            json_put_text(entry, "basis", NULL);
        }
    }
}

static json_t *start_template(const struct green_wish *wish)
{
    json_t *template = json_document();
    json_put_text(template, "comment",
                  "Fill in each null that applies. Times: 2024-09-27 11:16:15. method: measured "
                  "(add a meter that covers it), estimated, omitted or unused. unit: W or kW for "
                  "power; J, Wh or kWh for a counter. position: upstream or downstream. supply: ac "
                  "or dc. averaged: true if a power reading is the mean of its interval.");
    json_put_text(template, "rules", green_rules_names[wish->rules]);
    json_put_integer(template, "level", wish->level);
    json_put_text(template, "timezone", NULL);
    json_put_text(template, "hpl_log", "hpl.log");
    json_object_set_new(template, "run", json_pack("{snsn}", "from", "to"));
    json_object_set_new(template, "idle", json_pack("{snsn}", "from", "to"));
    json_put_array(template, "node_sets");
    json_put_array(template, "subsystems");
    json_put_array(template, "meters");
    return template;
}

/* The longest time between readings. */
static double interval_s(const struct green_wish *wish)
{
    /* Without a length, what suits the shortest core phase that counts. */
    double core_s = isnan(wish->core_s) ? 60 : wish->core_s;
    bool old = wish->rules == RULES_2014;
    if (old && wish->level == 1)
        return 1;
    /* An eleventh leaves ten whole intervals inside, wherever the first one starts. */
    double seconds = core_s >= 11 ? floor(core_s / 11) : core_s / 11;
    return wish->level == GREEN_TOP_LEVEL && !old ? fmin(seconds, 5) : seconds;
}

static void add_step(json_t *steps, const char *name, char *text)
{
    json_t *step = json_append_object(steps);
    json_put_text(step, "name", name);
    json_put_text(step, "text", text);
    free(text);
}

static void put_steps(json_t *answer, const struct green_wish *wish)
{
    static const char *const losses[] = {"add their loss from the manufacturer's data",
                                         "add their loss as measured offline on one supply",
                                         "measure their loss during the run, every 5 min"};
    static const char *const subsystems[] = {
        "measure the interconnect, or estimate it from its rated power",
        "measure or estimate the interconnect, storage, head nodes and internal cooling",
        "measure the interconnect, storage, head nodes and internal cooling"};
    bool old = wish->rules == RULES_2014, top = wish->level == GREEN_TOP_LEVEL;
    json_t *steps = json_put_array(answer, "steps");
    add_step(steps, "position",
             xformat("at the PDU or the input of the power supplies, with every feed; behind the "
                     "supplies, %s",
                     losses[wish->level - 1]));
    add_step(steps, "meters",
             xstrdup(!top  ? "that sample at least once a second, and give counters or averages; "
                             "RAPL and NVML do not count"
                     : old ? "energy counters that sample at 120 Hz (100 Hz on 50 Hz mains)"
                           : "energy counters that sample at 5 kHz (AC) or 120 Hz (DC)"));
    if (!old)
        add_step(steps, "accuracy",
                 xformat("documented as %g %% or better",
                         green_limits(wish->rules, wish->level)->accuracy_pct));
    add_step(steps, "reading",
             xformat("every %g s or more often, at equal intervals, %s", interval_s(wish),
                     wish->level > 1 ? "from before the job until after it"
                     : old ? "for 60 s or a fifth of the core phase if that is longer, inside its "
                             "middle 80 %"
                           : "over the whole core phase"));
    add_step(steps, "subsystems",
             xstrdup(old && wish->level == 1 ? "none but the compute nodes"
                                             : subsystems[wish->level - 1]));
    if (wish->level > 1)
        add_step(steps, "idle",
                 xstrdup("measure the machine once while it is ready, with no work"));
    add_step(steps, "hpl",
             xformat("on all compute nodes%s", old ? "" : ", with a core phase of 60 s or more"));
}

static void put_notes(json_t *answer, const struct green_machine *machine, const struct draw *draw,
                      const struct green_wish *wish)
{
    AUTO(drop_strlist) struct strlist notes = {0};
    int64_t measured = 0, total = 0;
    for (size_t i = 0; i < machine->set_count; i++) {
        measured += draw->facts.parts[i].measured;
        total += machine->sets[i].total;
    }
    double floor_w = green_limits(wish->rules, wish->level)->power_w;
    if (measured < total && !power_is_known(machine))
        strlist_adopt(&notes, xformat("the metered nodes must also draw %g kW under HPL, or %.0f W "
                                      "each: give --node-power to allow for that",
                                      floor_w / 1e3, ceil(floor_w / (double)measured)));
    if (measured < total)
        strlist_add(&notes, "meter the nodes that were drawn: drawing again or swapping in frugal "
                            "ones makes the sample no random one");
    if (wish->rules == RULES_2_0 && wish->core_s < 60)
        strlist_add(&notes, "a core phase under 60 s reaches no level");
    strlist_add_all(&notes, &machine->notes);
    json_object_set_new(answer, "notes", json_from_strlist(&notes));
}

json_t *green_plan(struct green_machine *machine, const struct site *site,
                   const struct green_wish *wish)
{
    AUTO(drop_draw) struct draw draw = draw_units(machine, wish);
    json_t *answer = json_document(), *template = start_template(wish);
    json_put_text(answer, "rules", green_rules_names[wish->rules]);
    json_put_integer(answer, "level", wish->level);
    json_put_integer(answer, "seed", wish->seed);
    json_put_number(answer, "assumed_cv_pct", wish->cv_pct);
    json_put_number(answer, "interval_s", interval_s(wish));
    json_put_array(answer, "node_sets");
    for (size_t i = 0; i < machine->set_count; i++)
        put_set(answer, template, machine, &draw, i, wish);
    put_subsystems(template, site, wish);
    put_steps(answer, wish);
    put_notes(answer, machine, &draw, wish);
    json_object_set_new(answer, "template", template);
    return answer;
}
