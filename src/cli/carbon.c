#include "cli/carbon.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "table/datetime.h"
#include "table/local_moment.h"
#include "table/unit.h"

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

int carbon_read_moment(const char *option, const char *text, bool end,
                       const struct sheet_options *sheet, int64_t now_utc_ns, int64_t *out_utc_ns,
                       struct error *err)
{
    int64_t ahead_ns;
    bool assumed_utc = false;
    struct datetime written;
    if (parse_duration_ns(text, &ahead_ns, err) == 0) {
        *out_utc_ns = now_utc_ns + ahead_ns;
        return 0;
    }
    if (local_moment_parse(text, end ? MOMENT_TO : MOMENT_FROM, sheet, now_utc_ns, out_utc_ns,
                           &assumed_utc, err) == 0)
        return 0;
    if (!datetime_read(text, &written))
        error_hint(err, "write 2031-04-05, '2031-04-05 06:00', 2031-04-05T08:00+02:00, epoch "
                        "seconds, or 36h for that long from now");
    return error_wrap(err, "--%s", option);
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
