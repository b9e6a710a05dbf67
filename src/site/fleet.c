#include "site/fleet.h"

#include <math.h>

#include "base/clock.h"
#include "table/column.h"

/* From a sleeping microserver to a rack that is sold as one machine. */
#define LEAST_SERVER_W 2.0
#define MOST_SERVER_W 200e3
#define MOST_SERVERS 1e9

enum { ABSENT = -2 };

void drop_fleet(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        free(fleet->groups[i].rack);
    free(fleet->groups);
    drop_strlist(&fleet->notes);
    *fleet = (struct fleet){0};
}

int fleet_check_power(double server_power_w, struct error *err)
{
    if (server_power_w >= LEAST_SERVER_W && server_power_w <= MOST_SERVER_W)
        return 0;
    error_set(err, ERR_INPUT, "no server draws a mean of %g W", server_power_w);
    return error_hint(err,
                      "check the unit; an energy is that of one server over all of --duration");
}

/* The column's place, ABSENT or -1. `usual` has names between bars, the most exact first. */
static int find_column(const struct sheet *sheet, const char *given, const char *usual,
                       struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, usual, "|");
    if (given) {
        int place = sheet_find(sheet, given, err);
        err->kind = ERR_INPUT;
        return place;
    }
    for (size_t i = 0; i < names.count; i++) {
        int place = sheet_find(sheet, names.items[i], err);
        if (place >= 0 || err->kind != ERR_UNAVAILABLE)
            return place;
    }
    return ABSENT;
}

struct columns {
    int power, energy, servers, rack;
};

static int find_columns(const struct sheet *sheet, const struct fleet_table *table,
                        struct columns *out, struct error *err)
{
    const struct {
        int *place;
        const char *given, *usual;
    } wanted[] = {
        {&out->power, table->power_column,
         table->energy_column ? "" : "power per server|server power|power|mean power"},
        {&out->energy, table->energy_column,
         table->power_column ? "" : "energy per server|server energy|energy"},
        {&out->servers, table->servers_column, "servers|nodes|count|quantity"},
        {&out->rack, table->rack_column, "rack|rack id"},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        *wanted[i].place = find_column(sheet, wanted[i].given, wanted[i].usual, err);
        if (*wanted[i].place == -1)
            return -1;
    }
    if ((out->power < 0) == (out->energy < 0)) {
        error_set(err, ERR_INPUT, "it has %s a power %s an energy for each server",
                  out->power < 0 ? "neither" : "both", out->power < 0 ? "nor" : "and");
        error_hint(err, "name one column with --power-column or --energy-column");
    } else if (out->energy >= 0 && !table->duration_ns) {
        error_set(err, ERR_INPUT, "it gives energies, but not the time that they are for");
        error_hint(err, "give that time with --duration");
    } else if (out->servers < 0 && !table->servers) {
        error_set(err, ERR_INPUT, "no column says how many servers a row stands for");
        error_hint(err, "name it with --servers-column, or say --servers 1 if each row is one");
    } else if (out->servers >= 0 && table->servers) {
        error_set(err, ERR_INPUT, "its column '%s' already gives the number of servers",
                  sheet->columns[out->servers].header);
        error_hint(err, "leave --servers out");
    } else {
        return 0;
    }
    return sheet_blame(sheet, err);
}

static int check_group(const struct fleet_group *group, struct error *err)
{
    if (isnan(group->servers) || isnan(group->server_power_w)) {
        error_set(err, ERR_INPUT, "%s is missing",
                  isnan(group->servers) ? "the number of servers" : "a server's figure");
        return error_hint(err, "fill it in, or take the row out if its servers are not to count");
    }
    if (group->servers < 0 || group->servers > MOST_SERVERS ||
        group->servers != floor(group->servers)) {
        error_set(err, ERR_INPUT, "%g is no number of servers", group->servers);
        return error_hint(err, "give a whole number, or another column with --servers-column");
    }
    /* Servers may be switched off. */
    return group->server_power_w == 0 ? 0 : fleet_check_power(group->server_power_w, err);
}

int fleet_read(const char *path, const struct fleet_table *table,
               const struct sheet_options *options, struct fleet *out, struct error *err)
{
    AUTO(drop_sheet) struct sheet sheet = {0};
    struct columns columns;
    if (sheet_open(path, options, &sheet, err) < 0 ||
        find_columns(&sheet, table, &columns, err) < 0)
        return -1;
    bool by_power = columns.power >= 0;
    size_t place = (size_t)(by_power ? columns.power : columns.energy);
    struct number_column figures = number_column(&sheet, place, by_power ? "W" : "kWh");
    struct number_column counts = {0};
    if (columns.servers >= 0)
        counts = number_column(&sheet, (size_t)columns.servers, NULL);
    int status;
    while ((status = sheet_next(&sheet, err)) > 0) {
        struct fleet_group group = {.servers = (double)table->servers};
        if (number_column_read(&figures, &group.server_power_w, err) < 0 ||
            (counts.sheet && number_column_read(&counts, &group.servers, err) < 0))
            return -1;
        group.server_power_w *= by_power ? 1 : J_PER_KWH / ns_to_s(table->duration_ns);
        if (check_group(&group, err) < 0)
            return sheet_blame(&sheet, err);
        if (columns.rack >= 0 && !cell_is_missing(sheet.cells[columns.rack]))
            group.rack = xstrdup(sheet.cells[columns.rack]);
        *APPEND(out->groups, out->count) = group;
    }
    if (status < 0)
        return -1;
    if (!out->count) {
        error_set(err, ERR_INPUT, "%s lists no servers", path);
        return error_hint(err, "give a row for each group of like servers");
    }
    sheet_note(&sheet, "The column '%s' was taken to be for one server.",
               sheet.columns[place].header);
    strlist_add_all(&out->notes, &sheet.notes);
    return 0;
}
