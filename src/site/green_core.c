#include "site/green_core.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "parser/hpl.h"
#include "parser/parser.h"
#include "table/zone.h"

#define STAMP_SLACK_S 2.0   /* two stamps in whole seconds */
#define RMAX_ROUNDING 0.001 /* HPL prints four digits */
#define LAST_STAMP_S 7.2e9  /* the end of the years that a zone knows */
#define CLEAR_OF_CHANGE_NS (4 * NS_PER_H)
#define GIVE_CORE "give \"core\", with an offset such as +02:00 after each time"

static bool holds(struct period outer, struct period inner)
{
    int64_t slack_ns = (int64_t)(STAMP_SLACK_S * NS_PER_S);
    return inner.from_utc_ns >= outer.from_utc_ns - slack_ns &&
           inner.to_utc_ns <= outer.to_utc_ns + slack_ns;
}

static bool overlap(struct period a, struct period b)
{
    return a.from_utc_ns < b.to_utc_ns && b.from_utc_ns < a.to_utc_ns;
}

static bool has_stamps(const struct hpl_result *result)
{
    return result->start_local_s > 0 && result->start_local_s < LAST_STAMP_S &&
           result->end_local_s > 0 && result->end_local_s < LAST_STAMP_S;
}

/* Gives how many moments a clock showed `local_s`: none or two where the clocks changed. */
static size_t moments(struct zone *zone, double local_s, int64_t utc_ns[2])
{
    struct error ignored;
    int64_t local_ns = (int64_t)local_s * NS_PER_S;
    if (zone_to_utc(zone, local_ns, &utc_ns[0], &ignored) >= 0)
        return 1;
    if (zone_to_utc(zone, local_ns - CLEAR_OF_CHANGE_NS, &utc_ns[0], &ignored) < 0 ||
        zone_to_utc(zone, local_ns + CLEAR_OF_CHANGE_NS, &utc_ns[1], &ignored) < 0)
        return 0;
    utc_ns[0] += CLEAR_OF_CHANGE_NS;
    utc_ns[1] -= CLEAR_OF_CHANGE_NS;
    return utc_ns[0] < utc_ns[1] ? 2 : 0;
}

/* The times that a result's stamps can mean, given its run time. */
struct placings {
    struct period items[4];
    size_t count;
    size_t inside; /* how many lie inside the declared times; those come first */
};

static struct placings place(const struct green_submission *submission, struct zone *zone,
                             const struct hpl_result *result)
{
    struct placings found = {0};
    const struct green_time *frame = submission->core.given ? &submission->core : &submission->run;
    int64_t starts[2], ends[2];
    if (!has_stamps(result))
        return found;
    size_t start_count = moments(zone, result->start_local_s, starts);
    size_t end_count = moments(zone, result->end_local_s, ends);
    for (size_t i = 0; i < start_count * end_count; i++) {
        struct period period = {starts[i / end_count], ends[i % end_count]};
        if (!hpl_span_agrees(green_length_s(period), result->time_s))
            continue;
        found.items[found.count++] = period;
        if (frame->given && holds(frame->period, period)) {
            found.items[found.count - 1] = found.items[found.inside];
            found.items[found.inside++] = period;
        }
    }
    return found;
}

/* Gives its place, or -1. */
static int choose(const struct green_submission *submission, struct zone *zone,
                  const struct hpl_results *results, struct error *err)
{
    if ((size_t)submission->hpl_result > results->count)
        return error_set(err, ERR_INPUT, "\"hpl_result\" is too high: there %s %zu",
                         results->count == 1 ? "is" : "are", results->count);
    if (submission->hpl_result || results->count == 1)
        return submission->hpl_result ? (int)submission->hpl_result - 1 : 0;
    AUTO(drop_text) struct text list = {0};
    size_t inside = 0, last = 0;
    for (size_t i = 0; i < results->count; i++) {
        const struct hpl_result *result = &results->items[i];
        if (place(submission, zone, result).inside) {
            inside++;
            last = i;
        }
        if (i < 5)
            text_format(&list, "%s%zu: %g GFLOPS on line %zu", i ? ", " : "", i + 1, result->gflops,
                        result->line);
    }
    if (inside == 1)
        return (int)last;
    error_set(err, ERR_INPUT, "it is ambiguous which of its %zu results is meant (%s%s)",
              results->count, text_str(&list), results->count > 5 ? ", ..." : "");
    return error_hint(err, "give its number as \"hpl_result\", or a \"run\" that holds it alone");
}

static int check_valid(const struct hpl_results *results, const struct hpl_result *result,
                       const struct parsed *parsed, struct strlist *warnings, struct error *err)
{
    bool explained = false; /* by another result */
    for (size_t i = 0; i < results->count; i++)
        explained = explained || results->items[i].residual != HPL_PASSED;
    if (result->residual == HPL_FAILED)
        error_set(err, ERR_INPUT, "the result on line %zu FAILED its residual check", result->line);
    else if (result->residual == HPL_UNCHECKED)
        error_set(err, ERR_INPUT, "the result on line %zu has no residual check", result->line);
    else if (parsed->invalid && !explained)
        error_set(err, ERR_INPUT, "%s", parsed->invalid);
    else if (result->gflops <= 0 || result->time_s <= 0)
        error_set(err, ERR_INPUT, "the result on line %zu has no rate or no time", result->line);
    else {
        if (parsed->invalid)
            strlist_adopt(warnings, xformat("the result passed, but another in its log did not: %s",
                                            parsed->invalid));
        return 0;
    }
    return error_hint(err, "only a run that PASSED can be submitted: run HPL again");
}

static int take_declared(const struct green_submission *submission, const struct placings *found,
                         struct green_core *out, struct strlist *warnings, struct error *err)
{
    double length_s = green_length_s(submission->core.period);
    if (!hpl_span_agrees(length_s, out->hpl_time_s)) {
        error_set(err, ERR_INPUT, "HPL ran for %.2f s, but \"core\" lasts %g s", out->hpl_time_s,
                  length_s);
        return error_hint(err, "the core phase is the time that the rate is computed from");
    }
    if (found->count && !found->inside)
        strlist_adopt(warnings, xformat("\"core\" is used, although HPL's log puts its start at %s",
                                        time_format(found->items[0].from_utc_ns).text));
    return 0;
}

static int take_stamps(const struct hpl_result *result, const struct placings *found,
                       const char *zone_name, struct green_core *out, struct error *err)
{
    if (!has_stamps(result)) {
        error_set(err, ERR_INPUT, "the result on line %zu has no start and end time", result->line);
        return error_hint(err, "use HPL 2.1 or later, or " GIVE_CORE);
    }
    if (!found->count) {
        error_set(err, ERR_INPUT,
                  "its stamps are %.0f s apart, which in %s does not fit its run time of %.2f s",
                  result->end_local_s - result->start_local_s, zone_name, result->time_s);
        return error_hint(err, "if the clocks changed, check \"timezone\"; if the node's clock was "
                               "stepped, " GIVE_CORE);
    }
    if (found->count > 1 && found->inside != 1) {
        error_set(err, ERR_INPUT,
                  "its times are ambiguous: they came twice in %s, where the "
                  "clocks changed",
                  zone_name);
        return error_hint(err, "write the offsets in \"run\", or give \"hpl_timezone\" one, such "
                               "as +02:00");
    }
    out->period = found->items[0];
    out->zoned = false;
    return 0;
}

static int take_rate(const struct hpl_result *result, struct green_core *out,
                     struct strlist *warnings, struct error *err)
{
    if (fabs(out->rmax_gflops / result->gflops - 1) > RMAX_ROUNDING) {
        error_set(err, ERR_INPUT, "it gives %g GFLOPS, but \"rmax_gflops\" is %g", result->gflops,
                  out->rmax_gflops);
        return error_hint(err, "leave \"rmax_gflops\" out");
    }
    if (isnan(out->rmax_gflops))
        out->rmax_gflops = result->gflops;
    double n = result->n, work_gflop = (2.0 / 3 * n + 1.5) * n * n / 1e9;
    if (fabs(work_gflop / result->gflops - result->time_s) > 0.01 + 0.01 * result->time_s)
        strlist_adopt(warnings,
                      xformat("HPL's N of %.0f and time of %.2f s give %g GFLOPS, not the %g that "
                              "its log shows",
                              n, result->time_s, work_gflop / result->time_s, result->gflops));
    return 0;
}

static int read_log(const struct green_submission *submission, const struct text *log,
                    struct green_core *out, struct strlist *warnings, struct error *err)
{
    const char *named = submission->hpl_timezone ? submission->hpl_timezone : submission->timezone;
    const char *zone_name = named ? named : "UTC";
    AUTO(drop_lines) struct lines lines = lines_split(text_str(log), log->length);
    AUTO(drop_parsed) struct parsed parsed = {0};
    AUTO(drop_hpl_results) struct hpl_results results = {0};
    AUTO(drop_zone) struct zone *zone = NULL;
    if (parser_run(&hpl_parser, &lines, &parsed, err) < 0 ||
        hpl_read_results(&lines, &results, err) < 0)
        return -1;
    if (zone_open(zone_name, &zone, err) < 0)
        return green_blame_input(err);
    int index = choose(submission, zone, &results, err);
    if (index < 0)
        return -1;
    const struct hpl_result *result = &results.items[index];
    struct placings found = place(submission, zone, result);
    out->hpl_time_s = result->time_s;
    out->hpl_result = (size_t)index + 1;
    if (check_valid(&results, result, &parsed, warnings, err) < 0 ||
        (submission->core.given ? take_declared(submission, &found, out, warnings, err)
                                : take_stamps(result, &found, zone_name, out, err)) < 0)
        return -1;
    if (fabs(green_length_s(out->period) - result->time_s) > STAMP_SLACK_S)
        strlist_adopt(warnings, xformat("the core phase lasts %g s, but HPL's rate rests on %.2f s",
                                        green_length_s(out->period), result->time_s));
    if (!named && !submission->core.given)
        strlist_add(warnings,
                    "HPL's times were taken to be UTC: give \"timezone\" if they are not");
    return take_rate(result, out, warnings, err);
}

static int check_times(const struct green_submission *submission, struct period core,
                       struct error *err)
{
    struct period run = submission->run.given ? submission->run.period : core;
    if (!holds(run, core)) {
        error_set(err, ERR_INPUT, "the core phase, %s to %s, is not inside \"run\", %s to %s",
                  time_format(core.from_utc_ns).text, time_format(core.to_utc_ns).text,
                  time_format(run.from_utc_ns).text, time_format(run.to_utc_ns).text);
        return error_hint(err, "check \"run\" and \"timezone\"; if HPL's node keeps another zone, "
                               "as containers do, give \"hpl_timezone\"");
    }
    if (submission->idle.given && overlap(submission->idle.period, run)) {
        error_set(err, ERR_INPUT, "\"idle\" overlaps the run");
        return error_hint(err, "give a time at which the machine was ready and had no work");
    }
    if (submission->window.given && !overlap(submission->window.period, core)) {
        error_set(err, ERR_INPUT, "\"window\" is outside the core phase, %s to %s",
                  time_format(core.from_utc_ns).text, time_format(core.to_utc_ns).text);
        return error_hint(err, "check it and \"timezone\"");
    }
    return 0;
}

int green_core_find(const struct green_submission *submission, struct green_core *out,
                    struct strlist *warnings, struct error *err)
{
    *out = (struct green_core){.period = submission->core.period,
                               .rmax_gflops = submission->rmax_gflops,
                               .hpl_time_s = NAN,
                               .zoned = submission->core.zoned};
    AUTO(drop_text) struct text log = {0};
    if (submission->hpl_log && file_read(submission->hpl_log, OUTPUT_LIMIT_BYTES, &log, err) < 0) {
        err->kind = err->kind == ERR_UNAVAILABLE ? ERR_INPUT : err->kind;
        return error_hint(err, "put HPL's output there, or name it in \"hpl_log\"");
    }
    if (submission->hpl_log && read_log(submission, &log, out, warnings, err) < 0)
        return error_wrap(err, "%s", submission->hpl_log);
    return check_times(submission, out->period, err);
}
