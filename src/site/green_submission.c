#include "site/green_submission.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "site/green_keys.h"
#include "table/datetime.h"
#include "table/zone.h"

#define EXAMPLE_TIME "write it as \"2024-09-27 11:16:15\", with +02:00 after it if need be"
#define FIRST_EPOCH_S 1e8
#define LAST_EPOCH_S 7e9
enum { COUNT_LIMIT = 10000000 };

char *green_keys_for_options(const char *sentence)
{
    static const char *const keys[][2] = {
        {"--column", "columns"},
        {"--time-column", "time_column"},
        {"--channel-column", "channel_column"},
        {"--where", "where"},
        {"--interleaved", "interleaved"},
        {"--wrap", "wrap"},
        {"--unit", "unit"},
        {"--timezone", "timezone"},
        {"--date-order", "date_order"},
        {"--decimal", "decimal"},
        {"--delimiter", "delimiter"},
        {"--encoding", "encoding"},
        {"--header-row", "header_row"},
    };
    AUTO(drop_text) struct text spelt = {0};
    for (const char *at = sentence; *at;) {
        size_t i = 0;
        while (i < COUNT_OF(keys) && !str_starts(at, keys[i][0]))
            i++;
        if (i < COUNT_OF(keys)) {
            text_format(&spelt, "\"%s\"", keys[i][1]);
            at += strlen(keys[i][0]);
        } else {
            text_add_bytes(&spelt, at++, 1);
        }
    }
    return text_take(&spelt);
}

int green_blame_input(struct error *err)
{
    AUTO(drop_memory) char *hint = green_keys_for_options(err->hint);
    if (err->kind == ERR_UNAVAILABLE)
        err->kind = ERR_INPUT;
    return error_hint(err, "%s", hint);
}

/* Gives whether the time names its own offset. */
static bool read_moment(struct fields *fields, const char *key, struct zone *zone, int64_t *utc_ns)
{
    json_t *value = field_any(fields, key);
    double epoch_s = json_number_value(value);
    const char *text = json_string_value(value);
    struct datetime time;
    struct error cause;
    if (epoch_s >= FIRST_EPOCH_S && epoch_s <= LAST_EPOCH_S) {
        *utc_ns = llround(epoch_s * 1e6) * NS_PER_US;
        return true;
    }
    if (!text || !strpbrk(text, ":T") || !datetime_read(text, &time)) {
        field_fail(fields, key, EXAMPLE_TIME,
                   value ? "is no date with a time of day" : "is missing");
        return false;
    }
    int64_t local_ns = time.day_first_ns != NO_DATE ? time.day_first_ns : time.month_first_ns;
    *utc_ns = local_ns - time.offset_s * NS_PER_S;
    if (time.month_first_ns != NO_DATE && time.month_first_ns != local_ns)
        field_fail(fields, key, EXAMPLE_TIME, "'%s' is ambiguous: which is the day?", text);
    else if (!time.zoned && zone && zone_to_utc(zone, local_ns, utc_ns, &cause) < 0)
        field_fail(fields, key, "write its offset after it, such as +01:00",
                   "'%s' is ambiguous: it %s", text, cause.message);
    return time.zoned;
}

static struct green_time read_time(struct fields *parent, const char *key, struct zone *zone)
{
    struct fields fields = fields_enter(parent, key);
    bool has_from = field_any(&fields, "from"), has_to = field_any(&fields, "to");
    struct green_time time = {.given = has_from || has_to};
    if (time.given) {
        bool zoned = read_moment(&fields, "from", zone, &time.period.from_utc_ns);
        time.zoned = read_moment(&fields, "to", zone, &time.period.to_utc_ns) && zoned;
        if (time.period.to_utc_ns <= time.period.from_utc_ns)
            field_fail(&fields, "to", NULL, "must be later than \"from\"");
    }
    fields_leave(parent, &fields);
    return time;
}

static void read_counts(struct fields *fields, struct green_part *part)
{
    struct green_part_facts *facts = &part->facts;
    AUTO(drop_strlist) struct strlist drawn = {0};
    int64_t seed = 0;
    field_integer(fields, "total", 1, COUNT_LIMIT, &facts->total);
    field_integer(fields, "measured", 1, COUNT_LIMIT, &facts->measured);
    field_integer(fields, "nodes_per_column", 1, COUNT_LIMIT, &part->nodes_per_column);
    field_integer(fields, "nodes_per_chassis", 1, COUNT_LIMIT, &facts->per_chassis);
    field_integer(fields, "seed", 0, INT32_MAX, &seed);
    green_field_hosts(fields, "drawn", &drawn);
    facts->random = green_field_answer(fields, "random");
    part->cv_pct = green_field_amount(fields, "cv_pct", 100);
    if (!facts->compute && !facts->total && !facts->measured)
        facts->total = facts->measured = 1;
    if (!facts->total || !facts->measured)
        field_fail(fields, facts->total ? "measured" : "total",
                   "give how many there are as \"total\", and how many the meters see as "
                   "\"measured\"",
                   "is missing");
    else if (facts->measured > facts->total)
        field_fail(fields, "measured", NULL, "is more than the total of %" PRId64, facts->total);
    else if (drawn.count && (int64_t)drawn.count != facts->measured)
        field_fail(fields, "measured", "measure the nodes that were drawn, and no others",
                   "is %" PRId64 ", but \"drawn\" has %zu nodes", facts->measured, drawn.count);
}

static void read_method(struct fields *fields, struct green_part *part)
{
    part->facts.method =
        (enum green_method)field_choice(fields, "method", green_method_names, METHOD_UNDECLARED);
    part->power_w = green_field_amount(fields, "power_w", 1e10);
    field_text(fields, "basis", &part->basis);
    part->facts.has_estimate = part->basis || !isnan(part->power_w);
    if (!isnan(part->power_w) && part->facts.method != METHOD_ESTIMATED)
        field_fail(fields, "power_w", "give what was measured as one of the \"meters\"",
                   "is only for the method \"estimated\"");
}

static void read_parts(struct fields *parent, const char *key, bool compute,
                       struct green_submission *out)
{
    for (size_t i = 0; i < field_array(parent, key); i++) {
        struct fields fields = fields_enter_item(parent, key, i);
        struct green_part *part = APPEND(out->parts, out->part_count);
        *part = (struct green_part){.facts = {.name = "", .compute = compute}, .power_w = NAN};
        field_text(&fields, "name", &part->facts.name);
        if (!part->facts.name[0])
            field_fail(&fields, "name", NULL, "is missing");
        for (const struct green_part *other = out->parts; other < part; other++)
            if (str_equal(other->facts.name, part->facts.name))
                field_fail(&fields, "name", NULL, "'%s' is taken", part->facts.name);
        read_counts(&fields, part);
        if (!compute)
            read_method(&fields, part);
        fields_leave(parent, &fields);
    }
}

static enum green_rules read_rules(struct fields *fields)
{
    double number = json_number_value(field_any(fields, "rules"));
    if (number == 2 || number == 2014)
        return number == 2 ? RULES_2_0 : RULES_2014;
    return (enum green_rules)field_choice(fields, "rules", green_rules_names, RULES_2_0);
}

static void read_times(struct fields *fields, struct green_submission *out)
{
    AUTO(drop_zone) struct zone *zone = NULL;
    struct error cause;
    field_text(fields, "timezone", &out->timezone);
    if (out->timezone && zone_open(out->timezone, &zone, &cause) < 0) {
        green_blame_input(&cause);
        field_fail_with(fields, "timezone", &cause);
    }
    out->core = read_time(fields, "core", zone);
    out->run = read_time(fields, "run", zone);
    out->idle = read_time(fields, "idle", zone);
    out->window = read_time(fields, "window", zone);
    if (out->window.given && out->rules != RULES_2014)
        field_fail(fields, "window", "leave it out, or give \"rules\": \"2014\"",
                   "the rules of 2.0 take the whole core phase");
}

static void read_result(struct fields *fields, const char *folder, struct green_submission *out)
{
    out->hpl_log = green_field_path(fields, "hpl_log", folder);
    field_text(fields, "hpl_timezone", &out->hpl_timezone);
    field_integer(fields, "hpl_result", 1, COUNT_LIMIT, &out->hpl_result);
    out->rmax_gflops = green_field_amount(fields, "rmax_gflops", 1e15);
    if (!out->hpl_log && (!out->core.given || isnan(out->rmax_gflops)))
        field_fail(fields, "hpl_log",
                   "name HPL's output, or give both \"core\" and \"rmax_gflops\"", "is missing");
    if (!out->hpl_log && (out->hpl_result || out->hpl_timezone))
        field_fail(fields, out->hpl_result ? "hpl_result" : "hpl_timezone", "leave it out",
                   "needs \"hpl_log\"");
}

int green_submission_load(const char *path, struct green_submission *out, struct error *err)
{
    if (json_load_document(path, 16 * MIB, &out->json, err) < 0)
        return green_blame_input(err);
    AUTO(drop_memory) char *folder = path_parent(path);
    struct fields fields = fields_begin(out->json, "");
    field_any(&fields, "format_version");
    out->rules = read_rules(&fields);
    out->independent_meters = 1;
    field_integer(&fields, "level", 1, GREEN_TOP_LEVEL, &out->level);
    field_integer(&fields, "independent_meters", 1, COUNT_LIMIT, &out->independent_meters);
    read_times(&fields, out);
    read_result(&fields, folder, out);
    read_parts(&fields, "node_sets", true, out);
    read_parts(&fields, "subsystems", false, out);
    green_read_meters(&fields, folder, out);
    return fields_end(&fields, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

void drop_green_submission(struct green_submission *submission)
{
    for (size_t i = 0; i < submission->meter_count; i++) {
        struct green_meter *meter = &submission->meters[i];
        free(meter->file);
        free(meter->idle_file);
        free(meter->curve);
        drop_strlist(&meter->columns);
        drop_strlist(&meter->channel_columns);
        drop_strlist(&meter->where);
        drop_strlist(&meter->nodes);
    }
    free(submission->meters);
    free(submission->parts);
    free(submission->hpl_log);
    json_decref(submission->json);
    *submission = (struct green_submission){0};
}
