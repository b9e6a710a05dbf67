/* project: a fleet's energy, cost and CO2, from figures for each server. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/carbon.h"
#include "output/table.h"
#include "site/projection.h"

#define DAY_NS (24 * NS_PER_H)

struct project_args {
    const char *power_w, *energy_kwh, *from;
    const char *rates[RATE_CARBON + 1];
    int scope;
    struct fleet_table table;
    struct sheet_options sheet;
};

#define TEXT_OPTION(option, value, field, words)                                                   \
    {                                                                                              \
        .name = (option), .value_name = (value), .help = (words),                                  \
        OPT_TEXT(struct project_args, field)                                                       \
    }

static const struct option_spec project_options[] = {
    {.name = "servers",
     .value_name = "N",
     .min = "1",
     .max = "1000000000",
     .help = "How many there are; with a FILE, in each row",
     OPT_INTEGER(struct project_args, table.servers)},
    TEXT_OPTION("power-w", "WATTS", power_w, "The mean power of each, in place of a FILE"),
    TEXT_OPTION("energy-kwh", "ENERGY", energy_kwh, "Or the energy of each over --duration"),
    {.name = "duration",
     .value_name = "TIME",
     .min = "1s",
     .help = "The time to project over (default: 365d)",
     OPT_DURATION_NS(struct project_args, table.duration_ns)},
    TEXT_OPTION("from", "WHEN", from, "When that time begins (else each file's mean is taken)"),
    TEXT_OPTION("pue", "X|FILE", rates[RATE_PUE], "The facility's power over that of its servers"),
    TEXT_OPTION("price", "X|FILE", rates[RATE_PRICE], "The price of a kWh"),
    TEXT_OPTION("carbon", "X|FILE", rates[RATE_CARBON], "The carbon intensity, in g/kWh"),
    CARBON_SCOPE_OPTION(struct project_args),
    TEXT_OPTION("power-column", "COL", table.power_column, "A server's mean power (else power_w)"),
    TEXT_OPTION("energy-column", "COL", table.energy_column, "Or its energy (else energy_kwh)"),
    TEXT_OPTION("servers-column", "COL", table.servers_column, "A row's servers (else servers)"),
    TEXT_OPTION("rack-column", "COL", table.rack_column, "What to add up by (else rack)"),
    SHEET_OPTIONS(struct project_args),
    {0},
};

static int read_like_servers(const struct project_args *args, struct fleet *fleet,
                             struct error *err)
{
    const struct fleet_table *table = &args->table;
    if (!table->servers || !args->power_w == !args->energy_kwh || table->power_column ||
        table->energy_column || table->servers_column || table->rack_column) {
        error_set(err, ERR_INPUT,
                  "project needs a FILE, or else --servers with either --power-w "
                  "or --energy-kwh, and no columns");
        return error_hint(err, "for example: rackdyno %s", project_command.example);
    }
    if (args->energy_kwh && !table->duration_ns) {
        error_set(err, ERR_INPUT, "--energy-kwh needs the time that it is for");
        return error_hint(err, "give that time with --duration");
    }
    double power_w, energy_kwh;
    if (carbon_read_amount("power-w", args->power_w, "W", &power_w, err) < 0 ||
        carbon_read_amount("energy-kwh", args->energy_kwh, "kWh", &energy_kwh, err) < 0)
        return -1;
    power_w = args->power_w ? power_w : energy_kwh * J_PER_KWH / ns_to_s(table->duration_ns);
    *APPEND(fleet->groups, fleet->count) =
        (struct fleet_group){NULL, (double)table->servers, power_w};
    return fleet_check_power(power_w, err);
}

static int read_fleet(const struct invocation *call, struct fleet *fleet, struct error *err)
{
    const struct project_args *args = call->args;
    if (!call->operands.count)
        return read_like_servers(args, fleet, err);
    if (!args->power_w && !args->energy_kwh)
        return fleet_read(call->operands.items[0], &args->table, &args->sheet, fleet, err);
    error_set(err, ERR_INPUT, "--%s stands in for a FILE",
              args->power_w ? "power-w" : "energy-kwh");
    return error_hint(err, "give one or the other");
}

static int read_request(const struct project_args *args, struct projection_request *out,
                        struct error *err)
{
    static const char *const options[] = {"pue", "price", "carbon"};
    out->duration_ns = args->table.duration_ns ? args->table.duration_ns : 365 * DAY_NS;
    for (enum rate_kind kind = RATE_PUE; kind <= RATE_CARBON; kind++)
        if (args->rates[kind] && rate_load(args->rates[kind], kind, (enum carbon_scope)args->scope,
                                           &args->sheet, &out->rates[kind], err) < 0)
            return error_wrap(err, "--%s", options[kind]);
    return args->from ? carbon_read_moment("from", args->from, false, &args->sheet, clock_utc_ns(),
                                           &out->from_utc_ns, err)
                      : 0;
}

static void fill_table(const json_t *answer, const char *headers, struct table *table)
{
    static const char *const keys[] = {"mean_power_w", "energy_kwh", "facility_energy_kwh", "cost",
                                       "carbon_kg"};
    const json_t *racks = json_object_get(answer, "racks");
    table_columns(table, headers);
    for (size_t i = 0; i < json_array_size(racks); i++) {
        const json_t *rack = json_array_get(racks, i);
        table_text(table, json_get_text(rack, "rack"));
        table_count(table, (size_t)json_get_integer(rack, "servers"));
        for (size_t j = 0; j < COUNT_OF(keys); j++)
            table_number(table, json_get_number(rack, keys[j]));
    }
}

static void print_csv(const json_t *answer)
{
    AUTO(drop_table) struct table table = {0};
    fill_table(answer, "rack|servers|mean_power_w|energy_kwh|facility_energy_kwh|cost|carbon_kg",
               &table);
    carbon_report_notes(answer);
    cli_print(stderr, "note: These figures are estimates, not measurements.\n");
    table_print_csv(&table, stdout);
}

static void print_text(const json_t *answer, int64_t duration_ns)
{
    static const char *const lines[][4] = {
        {"Servers", "energy_kwh", "kWh", NULL},
        {"Facility", "facility_energy_kwh", "kWh", "pue_basis"},
        {"Cost", "cost", NULL, "price_basis"},
        {"CO2", "carbon_kg", "kg", "carbon_basis"},
    };
    size_t servers = (size_t)json_get_integer(answer, "servers");
    carbon_report_notes(answer);
    printf("An estimate for %zu server%s that draw%s %s kW for ", servers, plural(servers),
           servers == 1 ? "s" : "",
           format_number(json_get_number(answer, "mean_power_w") / 1e3).text);
    if (duration_ns % DAY_NS == 0)
        printf("%zu day%s:\n\n", (size_t)(duration_ns / DAY_NS),
               plural((size_t)(duration_ns / DAY_NS)));
    else
        printf("%s:\n\n", format_duration(duration_ns).text);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *basis = lines[i][3] ? json_get_text(answer, lines[i][3]) : NULL;
        double value = json_get_number(answer, lines[i][1]);
        if (basis || !lines[i][3])
            cli_print(stdout, "  %-9s %s%s%s%s\n", lines[i][0],
                      isnan(value) ? "unknown" : format_amount(value, lines[i][2]).text,
                      basis ? " (" : "", basis ? basis : "", basis ? ")" : "");
    }
    if (json_array_size(json_object_get(answer, "racks")) < 2)
        return;
    AUTO(drop_table) struct table table = {0};
    fill_table(answer, "rack|servers|power W|kWh|facility kWh|cost|kg CO2", &table);
    putchar('\n');
    table_print_text(&table, "  ", stdout);
}

static int project_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_fleet) struct fleet fleet = {0};
    AUTO(drop_projection_request) struct projection_request request = {0};
    if (read_fleet(call, &fleet, err) < 0 || read_request(call->args, &request, err) < 0)
        return -1;
    AUTO(drop_json) json_t *answer = projection_make(&fleet, &request);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else if (call->format == FORMAT_CSV)
        print_csv(answer);
    else
        print_text(answer, request.duration_ns);
    return EXIT_FINE;
}

const struct command project_command = {
    .name = "project",
    .summary = "Estimate a fleet's energy, cost and CO2 from figures for each server",
    .operands = "[FILE]",
    .details = "FILE has a row for each group of like servers: rack, servers, and power_w or\n"
               "energy_kwh for one of them.\n",
    .example = "project --servers 480 --power-w 530 --pue 1.31 --price 0.25 --carbon 200",
    .options = project_options,
    .args_size = sizeof(struct project_args),
    .max_operands = 1,
    .csv = true,
    .run = project_main,
};
