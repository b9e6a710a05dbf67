#include "site/green_keys.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/suggest.h"

#define WORST_EFFICIENCY_PCT 30.0
#define CLOCK_OFFSET_LIMIT_S 1e9

double green_field_amount(struct fields *fields, const char *key, double limit)
{
    double value = NAN;
    field_number(fields, key, &value);
    if (value <= 0 || value > limit)
        field_fail(fields, key, NULL, "must be above 0 and at most %g", limit);
    return value;
}

enum green_answer green_field_answer(struct fields *fields, const char *key)
{
    bool yes = false;
    field_bool(fields, key, &yes);
    return !field_any(fields, key) ? ANSWER_UNDECLARED : yes ? ANSWER_YES : ANSWER_NO;
}

char *green_field_path(struct fields *fields, const char *key, const char *folder)
{
    const char *name = NULL;
    field_text(fields, key, &name);
    return name ? path_join(folder, name) : NULL;
}

void green_field_hosts(struct fields *fields, const char *key, struct strlist *names)
{
    AUTO(drop_strlist) struct strlist lists = {0};
    struct error cause;
    field_texts(fields, key, &lists);
    for (size_t i = 0; i < lists.count; i++)
        if (hostlist_expand(lists.items[i], names, &cause) < 0)
            field_fail_with(fields, key, &cause);
    strlist_sort_unique(names);
}

static void add_load_point(struct fields *fields, double load_w, struct green_meter *meter)
{
    double efficiency_pct = green_field_amount(fields, "efficiency_pct", 100);
    if (!(efficiency_pct >= WORST_EFFICIENCY_PCT))
        field_fail(fields, "efficiency_pct", "give the output as a percentage of the input, as 94",
                   "must be from %g to 100", WORST_EFFICIENCY_PCT);
    *APPEND(meter->curve, meter->curve_count) = (struct green_load_point){load_w, efficiency_pct};
}

static void read_curve(struct fields *loss, struct green_meter *meter)
{
    for (size_t i = 0; i < field_array(loss, "curve"); i++) {
        struct fields point = fields_enter_item(loss, "curve", i);
        double load_w = green_field_amount(&point, "load_w", 1e10);
        if (!(load_w > (i ? meter->curve[i - 1].load_w : 0)))
            field_fail(&point, "load_w", NULL, "must be given, and rise from point to point");
        add_load_point(&point, load_w, meter);
        fields_leave(loss, &point);
    }
    if (!field_any(loss, "efficiency_pct"))
        return;
    if (meter->curve_count)
        field_fail(loss, "curve", "give one of them", "cannot go with \"efficiency_pct\"");
    add_load_point(loss, 0, meter);
}

static void read_loss(struct fields *fields, struct green_meter *meter)
{
    struct fields loss = fields_enter(fields, "loss");
    int64_t interval_ns = 0;
    meter->spec.loss =
        (enum green_loss)field_choice(&loss, "basis", green_loss_names, LOSS_UNDECLARED);
    field_duration_ns(&loss, "interval", &interval_ns);
    meter->spec.loss_interval_s = interval_ns ? ns_to_s(interval_ns) : NAN;
    read_curve(&loss, meter);
    bool included = green_field_answer(&loss, "included") == ANSWER_YES;
    if (loss.object && included == (meter->curve_count > 0))
        field_fail(&loss, NULL, NULL,
                   "needs either \"efficiency_pct\", a \"curve\", or \"included\": true");
    if (loss.object && meter->spec.position == POSITION_UPSTREAM)
        field_fail(&loss, NULL, "leave it out", "an upstream meter sees the loss already");
    if (loss.object && !json_is_object(loss.object))
        error_hint(&loss.error, "such as {\"basis\": \"offline\", \"efficiency_pct\": 94}");
    fields_leave(fields, &loss);
}

static void read_spec(struct fields *fields, struct green_meter *meter)
{
    struct green_spec *spec = &meter->spec;
    const char *model = NULL;
    field_text(fields, "model", &model);
    spec->position = (enum green_position)field_choice(fields, "position", green_position_names,
                                                       POSITION_UNDECLARED);
    spec->supply =
        (enum green_supply)field_choice(fields, "supply", green_supply_names, SUPPLY_UNDECLARED);
    spec->grade =
        (enum green_grade)field_choice(fields, "grade", green_grade_names, GRADE_UNDECLARED);
    spec->accuracy_pct = green_field_amount(fields, "accuracy_pct", 100);
    spec->sample_rate_hz = green_field_amount(fields, "sample_rate_hz", 1e10);
    spec->mains_hz = green_field_amount(fields, "mains_hz", 400);
    spec->averaged = green_field_answer(fields, "averaged");
    read_loss(fields, meter);
}

static void read_scale(struct fields *fields, struct green_meter *meter)
{
    meter->scale = field_any(fields, "scale");
    if (!json_is_object(meter->scale)) {
        green_field_amount(fields, "scale", 1e9);
        return;
    }
    struct fields scale = fields_enter(fields, "scale");
    const char *column;
    json_t *factor;
    json_object_foreach (meter->scale, column, factor)
        if (!str_equal(column, "comment") && isnan(green_field_amount(&scale, column, 1e9)))
            field_fail(&scale, column, NULL, "must be a number");
    fields_leave(fields, &scale);
}

static void read_table_keys(struct fields *fields, const char *folder, struct green_meter *meter)
{
    meter->idle_file = green_field_path(fields, "idle_file", folder);
    field_text(fields, "unit", &meter->unit);
    field_text(fields, "time_column", &meter->time_column);
    field_texts(fields, "columns", &meter->columns);
    field_texts(fields, "channel_column", &meter->channel_columns);
    field_texts(fields, "where", &meter->where);
    field_integer(fields, "interleaved", 1, 1024, &meter->interleaved);
    meter->wrap = fmax(green_field_amount(fields, "wrap", 1e20), 0);
    field_text(fields, "timezone", &meter->sheet.timezone);
    field_text(fields, "delimiter", &meter->sheet.delimiter);
    field_text(fields, "encoding", &meter->sheet.encoding);
    field_integer(fields, "header_row", 1, INT32_MAX, &meter->sheet.header_row);
    meter->sheet.decimal = field_choice(fields, "decimal", decimal_names, DECIMAL_AUTO);
    meter->sheet.date_order = field_choice(fields, "date_order", date_order_names, DATE_AUTO);
    if (json_is_array(field_any(fields, "columns")) && !meter->columns.count)
        field_fail(fields, "columns", "name some, or leave it out for all", "is empty");
}

static void read_source(struct fields *fields, const char *folder, struct green_meter *meter)
{
    static const char *const table_keys[] = {
        "idle_file",      "unit",     "time_column", "columns",    "timezone",
        "delimiter",      "encoding", "header_row",  "date_order", "decimal",
        "channel_column", "where",    "interleaved", "wrap"};
    meter->file = green_field_path(fields, "file", folder);
    read_table_keys(fields, folder, meter);
    json_t *recorded = field_any(fields, "recorded");
    if (!json_is_boolean(recorded))
        field_texts(fields, "recorded", &meter->columns);
    bool is_recorded = json_is_true(recorded) || (recorded && meter->columns.count);
    green_field_hosts(fields, "nodes", &meter->nodes);
    if (is_recorded == (meter->file != NULL))
        field_fail(fields, NULL, "\"recorded\" is a list of channels, or true for all meters",
                   "needs either \"file\" or \"recorded\"");
    if (meter->nodes.count && !json_is_true(recorded))
        field_fail(fields, "nodes", "pick a file's columns with \"columns\"",
                   "goes only with \"recorded\": true");
    for (size_t i = 0; i < COUNT_OF(table_keys) && is_recorded; i++)
        if (field_any(fields, table_keys[i]))
            field_fail(fields, table_keys[i], "leave it out", "is for a file, not recorded data");
}

static void read_covers(struct fields *fields, struct green_submission *submission,
                        struct green_meter *meter)
{
    AUTO(drop_strlist) struct strlist known = {0};
    const char *name = NULL, *partial = NULL;
    size_t metered = 0;
    field_text(fields, "covers", &name);
    for (size_t i = 0; i < submission->part_count; i++) {
        const struct green_part_facts *part = &submission->parts[i].facts;
        strlist_add(&known, part->name);
        metered += part->method == METHOD_MEASURED;
        partial = part->measured < part->total ? part->name : partial;
        if (str_equal(part->name, name))
            meter->part = &submission->parts[i];
    }
    struct error cause;
    if (name && !meter->part) {
        error_unknown(&cause, "node set or subsystem", name, &known);
        field_fail_with(fields, "covers", &cause);
    } else if (name && meter->part->facts.method > METHOD_ESTIMATED) {
        field_fail(fields, "covers", "give it the \"method\" \"measured\"",
                   "'%s' is not declared to be measured", name);
    } else if (!name && metered == 1 && submission->parts[0].facts.compute) {
        meter->part = &submission->parts[0];
    } else if (!name && partial) {
        field_fail(fields, "covers", "name the node set or subsystem that this meter sees",
                   "is needed, since '%s' is measured in part and must be scaled", partial);
    }
}

void green_read_meters(struct fields *fields, const char *folder, struct green_submission *out)
{
    static const char *const stamp_names[] = {"end", "start", NULL};
    for (size_t i = 0; i < field_array(fields, "meters"); i++) {
        struct fields item = fields_enter_item(fields, "meters", i);
        struct green_meter *meter = APPEND(out->meters, out->meter_count);
        double offset_s = 0;
        meter->json = item.object;
        meter->sheet.timezone = out->timezone;
        read_source(&item, folder, meter);
        read_scale(&item, meter);
        read_covers(&item, out, meter);
        read_spec(&item, meter);
        meter->stamp_starts = field_choice(&item, "stamp", stamp_names, 0) == 1;
        field_number(&item, "clock_offset_s", &offset_s);
        if (fabs(offset_s) > CLOCK_OFFSET_LIMIT_S)
            field_fail(&item, "clock_offset_s", "give it in seconds", "is too large");
        else
            meter->clock_offset_ns = llround(offset_s * 1e9);
        fields_leave(fields, &item);
    }
    if (!out->meter_count)
        field_fail(fields, "meters", "name the readings, as in [{\"file\": \"pdus.csv\"}]",
                   "is missing");
}
