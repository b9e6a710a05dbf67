#include "cli/energy_args.h"

#include "base/suggest.h"

#define OPTION(type, option, value, field, words)                                                  \
    .name = (option), .value_name = (value), .help = (words), type(struct energy_args, field)

const struct option_spec energy_options[] = {
    {OPTION(OPT_TEXT, "from", "TIME", from,
            "The window's start: a date, a time, or 24h for that long ago")},
    {OPTION(OPT_TEXT, "to", "TIME", to, "Its end; a date includes that day")},
    {OPTION(OPT_TEXT, "job", "ID", job, "The nodes and the time of this Slurm job")},
    {OPTION(OPT_TEXT, "site", "FILE", site,
            "Racks, nodes and PUE (default: the site as recorded)")},
    {OPTION(OPT_LIST, "rack", "NAME", racks, "Only this rack")},
    {OPTION(OPT_LIST, "subsystem", "NAME", subsystems, "Only this subsystem")},
    {OPTION(OPT_LIST, "node", "LIST", nodes, "Only these nodes, such as n[01-04]")},
    {OPTION(OPT_LIST, "channel", "NAME", channels,
            "Only this channel, or those that match a pattern")},
    {OPTION(OPT_TEXT, "by", "KIND", by, "The table's rows: rack, subsystem, node or channel")},
    {OPTION(OPT_TEXT, "pue", "X|FILE", rates[RATE_PUE],
            "The facility's power over what was measured, or 'none'")},
    {OPTION(OPT_TEXT, "price", "X|FILE", rates[RATE_PRICE], "The price of a kWh")},
    {OPTION(OPT_TEXT, "carbon", "X|FILE", rates[RATE_CARBON], "The grid's g CO2eq for each kWh")},
    {OPTION(OPT_CHOICE, "carbon-scope", "SCOPE", carbon_scope,
            "Which intensity to take from a file that has both"),
     .choices = carbon_scope_names, .fallback = "life-cycle"},
    {OPTION(OPT_TEXT, "boundary", "WHERE", boundary,
            "What the readings are of: device, node or facility")},
    {OPTION(OPT_INTEGER, "servers", "N", servers, "The servers in the total, for power per server"),
     .min = "1"},
    {OPTION(OPT_INTEGER, "cores", "N", cores, "The cores in the total, for power per core"),
     .min = "1"},
    {OPTION(OPT_DURATION_NS, "max-gap", "TIME", max_gap_ns,
            "Readings further apart leave a gap (default: 3.5 usual intervals)"),
     .min = "1ms"},
    {OPTION(OPT_LIST, "scale", "CHANNEL=X", scales,
            "Multiply a channel's readings, as to correct its unit")},
    {OPTION(OPT_TEXT, "unit", "UNIT", unit,
            "W or kW for power; J, Wh or kWh for a counter (else the header's)")},
    {OPTION(OPT_LIST, "column", "COL", columns,
            "A column to add (default: all that hold power or energy)")},
    {OPTION(OPT_TEXT, "time-column", "COL", time_column, "The readings' times")},
    {OPTION(OPT_LIST, "channel-column", "COL", channel_columns,
            "What tells a long table's meters apart, or 'none'")},
    {OPTION(OPT_LIST, "where", "COL=VALUE", where, "Read only the rows with this value")},
    {OPTION(OPT_INTEGER, "interleaved", "N", interleaved,
            "So many unnamed GPUs or meters take turns, row by row"),
     .min = "1", .max = "1000"},
    {OPTION(OPT_NUMBER, "wrap", "X", wrap,
            "Where the file's counters return to zero, in their unit"),
     .min = "0"},
    {OPTION(OPT_TEXT, "save", "NAME", save, "Keep the answer in the workspace, for the report")},
    SHEET_OPTIONS(struct energy_args),
    {0},
};

static const char *file_option(const struct energy_args *args)
{
    const struct {
        const char *name;
        bool given;
    } options[] = {{"unit", args->unit != NULL},
                   {"time-column", args->time_column != NULL},
                   {"channel-column", args->channel_columns.count > 0},
                   {"where", args->where.count > 0},
                   {"interleaved", args->interleaved > 0},
                   {"wrap", args->wrap > 0}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].given)
            return options[i].name;
    return NULL;
}

int energy_args_check(const struct energy_args *args, bool has_file, struct error *err)
{
    static const char *const boundaries[] = {"device", "node", "facility", NULL};
    bool channels = args->channels.count || (!has_file && args->columns.count);
    if (!has_file && file_option(args)) {
        error_set(err, ERR_INPUT, "--%s describes a file, and none is named", file_option(args));
        return error_hint(err, "name the file, or leave the option out to account the recording");
    }
    if (!!args->racks.count + !!args->subsystems.count + !!args->nodes.count + channels > 1) {
        error_set(err, ERR_INPUT, "--rack, --subsystem, --node and --channel may overlap");
        return error_hint(err, "choose by one of them");
    }
    if (args->job && (args->from || args->to)) {
        error_set(err, ERR_INPUT, "--job sets the window, and so do --from and --to");
        return error_hint(err, "for a part of the job, give its nodes with --node");
    }
    if (args->by && choice_find("kind of row", args->by, load_kind_names, err) < 0)
        return error_wrap(err, "--by");
    if (args->boundary && choice_find("boundary", args->boundary, boundaries, err) < 0)
        return -1;
    return 0;
}
