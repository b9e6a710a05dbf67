#include "cli/carbon.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "base/text.h"
#include "table/datetime.h"
#include "table/unit.h"
#include "table/zone.h"

int carbon_read_amount(const char *option, const char *text, const char *unit, double *out,
                       struct error *err)
{
    struct cell_number number;
    *out = NAN;
    if (!text)
        return 0;
    if (!strchr(text, ',') && cell_read_number(text, &number) && number.with_point > 0 &&
        (!number.unit[0] || unit_convert(&number.with_point, number.unit, unit))) {
        *out = number.with_point;
        return 0;
    }
    error_set(err, ERR_INPUT, "--%s: '%.60s' is no positive number of %s", option, text, unit);
    return error_hint(err, "write it with a decimal point, as in 1.5 or 1.5%s", unit);
}

static int read_moment(const char *text, bool end, const char *zone_name, int64_t now_utc_ns,
                       int64_t *out_utc_ns, struct error *err)
{
    int64_t ahead_ns = 0;
    if (str_equal(text, "now") || parse_duration_ns(text, &ahead_ns, err) == 0) {
        *out_utc_ns = now_utc_ns + ahead_ns;
        return 0;
    }
    if (moment_parse(text, MOMENT_FROM, now_utc_ns, out_utc_ns, err) < 0)
        return -1;
    *out_utc_ns += end && !strchr(text, ':') ? 24 * NS_PER_H : 0;
    struct datetime written;
    if (!zone_name || !datetime_read(text, &written) || written.zoned)
        return 0;
    AUTO(drop_zone) struct zone *zone = NULL;
    return zone_open(zone_name, &zone, err) < 0 ? -1
                                                : zone_to_utc(zone, *out_utc_ns, out_utc_ns, err);
}

int carbon_read_moment(const char *option, const char *text, bool end, const char *zone,
                       int64_t now_utc_ns, int64_t *out_utc_ns, struct error *err)
{
    return read_moment(text, end, zone, now_utc_ns, out_utc_ns, err) < 0
               ? error_wrap(err, "--%s", option)
               : 0;
}

void carbon_report_notes(const json_t *answer)
{
    AUTO(drop_strlist) struct strlist notes = {0};
    json_get_strlist(answer, "notes", &notes);
    cli_report_each("note", &notes);
}

static bool carbon_topic(size_t index, struct topic *out)
{
    const struct topic *topics[] = {&carbon_start_topic, &carbon_replace_topic};
    if (index < COUNT_OF(topics))
        *out = *topics[index];
    return index < COUNT_OF(topics);
}

static int carbon_main(const struct invocation *call, struct error *err)
{
    return str_equal(call->operands.items[0], carbon_start_topic.name)
               ? carbon_start_main(call, err)
               : carbon_replace_main(call, err);
}

const struct command carbon_command = {
    .name = "carbon",
    .summary = "Decide when to start a job, or whether to replace a server, by the CO2",
    .operands = "DECISION",
    .details =
        "Intensities come from a table, an Electricity Maps CSV or the British grid's JSON.\n"
        "FILE#NAME picks a table's column, or one of the grid's regions.\n",
    .example = "carbon start --forecast fw48h.json --duration 6h --power-w 2800",
    .min_operands = 1,
    .max_operands = 1,
    .topic = carbon_topic,
    .run = carbon_main,
};
