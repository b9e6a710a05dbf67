#include "job/extract.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "base/capture.h"
#include "base/file.h"
#include "base/quantity.h"

const char *const match_names[] = {"last", "first", "min", "max", "mean", "median", NULL};

bool expectation_is_set(struct expectation expect)
{
    return !isnan(expect.min) || !isnan(expect.max) || !isnan(expect.max_spread_pct);
}

struct expectation expectation_read(struct fields *parent)
{
    struct expectation expect = {NAN, NAN, NAN};
    struct fields fields = fields_enter(parent, "expect");
    field_number(&fields, "min", &expect.min);
    field_number(&fields, "max", &expect.max);
    field_number(&fields, "max_spread_pct", &expect.max_spread_pct);
    if (expect.min > expect.max)
        field_fail(&fields, "min", "no result could pass: swap the two", "is above max");
    if (expect.max_spread_pct < 0)
        field_fail(&fields, "max_spread_pct", NULL, "must not be negative");
    fields_leave(parent, &fields);
    return expect;
}

/* Forgetting "better" on a time must not make suspects of the fastest nodes. */
static enum better usual_direction(const char *name, const char *unit)
{
    static const char times[] =
        "ns nsec us µs μs usec ms msec s sec second nanosecond microsecond millisecond "
        "min minute h hr hour d day cycle";
    static const char *const cost_words[] = {"time", "latency", "elapsed", "duration"};
    AUTO(drop_strlist) struct strlist costs = {0};
    AUTO(drop_strlist) struct strlist parts = {0};
    strlist_split(&costs, times, " ");
    size_t time_count = costs.count;
    strlist_split(&costs, "j mj kj joule wh kwh w kw watt", " ");
    strlist_split(&parts, unit ? unit : "", "/ ");
    /* "ms/step" is a cost, but "ns/day" is a rate. */
    bool cost = false;
    for (size_t part = 0; part < parts.count && part < 2; part++) {
        for (size_t i = 0; i < (part ? time_count : costs.count); i++) {
            size_t length = strlen(costs.items[i]);
            const char *word = parts.items[part];
            if (strncasecmp(word, costs.items[i], length) == 0 &&
                (!word[length] || (length > 1 && strcasecmp(word + length, "s") == 0)))
                cost = part == 0;
        }
    }
    for (size_t i = 0; name && !unit && i < COUNT_OF(cost_words); i++)
        cost = cost || strcasestr(name, cost_words[i]);
    return cost ? BETTER_LOWER : BETTER_HIGHER;
}

void metric_rule_read(struct fields *fields, struct metric_rule *out)
{
    struct error cause;
    field_text(fields, "name", &out->name);
    field_text(fields, "regex", &out->regex);
    field_text(fields, "script", &out->script);
    field_text(fields, "unit", &out->unit);
    out->better = (enum better)field_choice(fields, "better", better_names,
                                            (int)usual_direction(out->name, out->unit));
    out->match = (enum match)field_choice(fields, "match", match_names, MATCH_LAST);
    out->expect = expectation_read(fields);
    if (!out->name)
        field_fail(fields, NULL, "add \"name\": \"...\"", "has no name");
    if (!out->regex == !out->script)
        field_fail(fields, NULL, "give one of the two", "needs either a \"regex\" or a \"script\"");
    if (out->script && field_any(fields, "match"))
        field_fail(fields, "match", "leave it out", "goes with a \"regex\", not with a script");
    if (out->regex && pattern_compile(out->regex, &out->pattern, &cause) < 0)
        field_fail_with(fields, "regex", &cause);
}

void drop_metric_rule(struct metric_rule *rule)
{
    drop_pattern(&rule->pattern);
}

static double combine(enum match match, double *values, size_t count)
{
    if (match == MATCH_FIRST || match == MATCH_LAST)
        return values[match == MATCH_FIRST ? 0 : count - 1];
    if (match == MATCH_MEAN)
        return stats_mean(values, count);
    stats_sort(values, count);
    return stats_quantile(values, count, match == MATCH_MIN ? 0 : match == MATCH_MAX ? 1 : 0.5);
}

static int apply_regex(const struct metric_rule *rule, const struct output *output, double *value,
                       struct error *err)
{
    const char *paths[] = {output->path, output->second_path};
    AUTO(drop_numbers) struct numbers found = {0};
    for (size_t i = 0; i < COUNT_OF(paths) && paths[i] && !found.count; i++) {
        AUTO(drop_text) struct text contents = {0};
        if (file_read(paths[i], OUTPUT_LIMIT_BYTES, &contents, err) < 0 ||
            pattern_find_numbers(rule->pattern, text_str(&contents), contents.length, &found, err) <
                0)
            return -1;
    }
    if (found.count == 0)
        return error_set(err, ERR_INPUT, "nothing in the output matches /%s/", rule->regex);
    *value = combine(rule->match, found.items, found.count);
    return isfinite(*value) ? 0 : error_set(err, ERR_INPUT, "the matches are too large to combine");
}

static int apply_script(const struct metric_rule *rule, const struct output *output, double *value,
                        struct error *err)
{
    AUTO(drop_fd) int input = open(output->path, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return error_from_errno(err, errno, "cannot open '%s'", output->path);
    char *argv[] = {"bash", "-c", (char *)rule->script, NULL};
    struct spawn spawn = {
        .argv = argv, .env = output->env, .folder = output->folder, .stdin_fd = input};
    AUTO(drop_captured) struct captured captured = {0};
    if (process_capture(spawn, METRIC_SCRIPT_LIMIT_NS, &captured, err) < 0 ||
        captured_check(&captured, "its script", err) < 0)
        return -1;
    AUTO(drop_text) struct text printed = {0};
    text_add_printable(&printed, text_str(&captured.out), captured.out.length);
    AUTO(drop_memory) char *answer = text_take(&printed);
    if (!str_trim(answer)[0])
        return error_set(err, ERR_INPUT, "its script printed nothing");
    return parse_number(str_trim(answer), value, err) < 0
               ? error_wrap(err, "its script must print one number")
               : 0;
}

int metric_rules_apply(const struct metric_rule *rules, size_t count, const struct output *output,
                       struct metrics *metrics, struct error *err)
{
    for (const struct metric_rule *rule = rules; rule < rules + count; rule++) {
        double value;
        if ((rule->regex ? apply_regex : apply_script)(rule, output, &value, err) < 0)
            return error_wrap(err, "metric '%s'", rule->name);
        metrics_add(metrics, rule->name, value, rule->unit, rule->better);
    }
    return 0;
}

int output_lines(const char *path, struct lines *out, struct error *err)
{
    AUTO(drop_text) struct text contents = {0};
    if (file_read(path, OUTPUT_LIMIT_BYTES, &contents, err) < 0)
        return -1;
    *out = lines_split(text_str(&contents), contents.length);
    return 0;
}

int output_parse(const struct parser_ops *parser, const struct output *output, struct parsed *out,
                 struct error *err)
{
    AUTO(drop_lines) struct lines first = {0};
    AUTO(drop_lines) struct lines second = {0};
    if (output_lines(output->path, &first, err) < 0 ||
        (output->second_path && !parser->recognise(&first) &&
         output_lines(output->second_path, &second, err) < 0))
        return -1;
    return parser_run(parser, parser->recognise(&second) ? &second : &first, out, err);
}
