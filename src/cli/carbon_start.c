/* carbon start: the start at which a job causes the least CO2. */
#include "site/carbon_start.h"

#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/carbon.h"
#include "output/table.h"

struct start_args {
    const char *forecast, *power_w, *from, *by;
    int64_t duration_ns;
    double pue;
    int scope;
    struct sheet_options sheet;
};

static const struct option_spec start_options[] = {
    {.name = "forecast",
     .value_name = "FILE",
     .help = "The carbon intensity to come (required)",
     OPT_TEXT(struct start_args, forecast)},
    {.name = "duration",
     .value_name = "TIME",
     .min = "1s",
     .help = "How long the job runs (required)",
     OPT_DURATION_NS(struct start_args, duration_ns)},
    {.name = "power-w",
     .value_name = "WATTS",
     .help = "The mean power of all its nodes, for an answer in kg",
     OPT_TEXT(struct start_args, power_w)},
    {.name = "pue",
     .value_name = "X",
     .min = "1",
     .max = "5",
     .help = "The facility's power over that of its nodes",
     OPT_NUMBER(struct start_args, pue)},
    {.name = "from",
     .value_name = "WHEN",
     .fallback = "now",
     .help = "The earliest start: a time, or a duration from now",
     OPT_TEXT(struct start_args, from)},
    {.name = "by",
     .value_name = "WHEN",
     .help = "When it must have ended: a time, or a duration from now (else the forecast's end)",
     OPT_TEXT(struct start_args, by)},
    CARBON_SCOPE_OPTION(struct start_args),
    SHEET_OPTIONS(struct start_args),
    {0},
};

const struct topic carbon_start_topic = {"start", "Find the start at which a job causes least CO2",
                                         start_options, sizeof(struct start_args)};

struct question {
    struct period window;
    int64_t now_utc_ns, duration_ns;
    double energy_kwh; /* with the PUE; NaN if unknown */
};

/* Slurm counts in whole seconds. */
static int64_t next_second(int64_t ns)
{
    return (ns + NS_PER_S - 1) / NS_PER_S * NS_PER_S;
}

static int read_question(const struct start_args *args, struct question *out, struct error *err)
{
    if (!args->forecast || !args->duration_ns) {
        error_set(err, ERR_INPUT, "carbon start needs --%s",
                  args->forecast ? "duration" : "forecast");
        return error_hint(err, "for example: rackdyno %s", carbon_command.example);
    }
    *out = (struct question){ALL_TIME, next_second(clock_utc_ns()), next_second(args->duration_ns),
                             NAN};
    struct period *window = &out->window;
    double power_w;
    if (carbon_read_amount("power-w", args->power_w, "W", &power_w, err) < 0 ||
        carbon_read_moment("from", args->from, false, &args->sheet, out->now_utc_ns,
                           &window->from_utc_ns, err) < 0 ||
        (args->by && carbon_read_moment("by", args->by, true, &args->sheet, out->now_utc_ns,
                                        &window->to_utc_ns, err) < 0))
        return -1;
    window->from_utc_ns = next_second(window->from_utc_ns);
    out->energy_kwh = power_w / 1e3 * fmax(args->pue, 1) * (double)out->duration_ns / NS_PER_H;
    if (window->from_utc_ns + out->duration_ns <= window->to_utc_ns)
        return 0;
    error_set(err, ERR_INPUT, "a job of %s that starts at %s cannot end by %s",
              format_duration(out->duration_ns).text, time_format(window->from_utc_ns).text,
              time_format(window->to_utc_ns).text);
    return error_hint(err, "--by is the time at which the job must have ended");
}

static int find_best(const struct rate *forecast, const struct question *question,
                     struct carbon_start *best, struct error *err)
{
    int64_t first = forecast->steps[0].from_utc_ns;
    int64_t last = forecast->steps[forecast->count - 1].to_utc_ns;
    if (first == INT64_MIN) {
        error_set(err, ERR_INPUT, "--forecast: at a constant intensity, all starts are alike");
        return error_hint(err, "give a file of intensities over time");
    }
    if (carbon_start_best(forecast, question->window, question->duration_ns, best))
        return 0;
    error_set(
        err, ERR_INPUT, "the forecast runs from %s to %s, and has no %s without a gap from %s on%s",
        time_format(first).text, time_format(last).text,
        format_duration(question->duration_ns).text, time_format(question->window.from_utc_ns).text,
        question->window.to_utc_ns < last ? " and before --by" : "");
    return error_hint(err, "%s",
                      last <= question->window.from_utc_ns
                          ? "get a newer forecast, or look back with --from"
                          : "get a forecast that covers the job, or widen --from and --by");
}

static void put_start(json_t *answer, const char *key, struct carbon_start start,
                      const struct question *question)
{
    json_t *item = json_object();
    json_put_time(item, "start", start.utc_ns);
    json_put_time(item, "end", start.utc_ns + question->duration_ns);
    json_put_number(item, "carbon_g_per_kwh", start.g_per_kwh);
    json_put_number(item, "carbon_kg", start.g_per_kwh * question->energy_kwh / 1e3);
    json_object_set_new(answer, key, item);
}

/* sbatch takes only local times, and a TZ set for it would be exported to the job. */
static char *sbatch_line(int64_t start_utc_ns, int64_t now_utc_ns)
{
    if (start_utc_ns == now_utc_ns)
        return xstrdup("sbatch --begin=now");
    return xformat("sbatch --begin=\"$(date -d %.19sZ +%%FT%%T)\"",
                   time_format(next_second(start_utc_ns)).text);
}

static json_t *make_answer(const struct start_args *args, struct rate *forecast,
                           const struct question *question, struct carbon_start best)
{
    int64_t from = question->window.from_utc_ns;
    struct carbon_start earliest = {from,
                                    carbon_start_intensity(forecast, from, question->duration_ns)};
    double saving = fmax(earliest.g_per_kwh - best.g_per_kwh, 0);
    saving = isnan(earliest.g_per_kwh) ? NAN : saving;
    AUTO(drop_memory) char *command = sbatch_line(best.utc_ns, question->now_utc_ns);
    if (isnan(saving))
        strlist_add(&forecast->notes, "The forecast does not cover the earliest start, so the "
                                      "saving is unknown; --from names another.");
    if (best.utc_ns < question->now_utc_ns)
        strlist_add(&forecast->notes, "That start is past, so Slurm would not hold the job back.");
    json_t *answer = json_document();
    json_put_bool(answer, "estimated", true);
    json_put_text(answer, "carbon_basis", forecast->basis);
    json_put_number(answer, "duration_s", ns_to_s(question->duration_ns));
    json_put_number(answer, "pue", args->pue > 0 ? args->pue : NAN);
    json_put_number(answer, "energy_kwh", question->energy_kwh);
    put_start(answer, "earliest", earliest, question);
    put_start(answer, "best", best, question);
    json_put_number(answer, "delay_s", ns_to_s(best.utc_ns - from));
    json_put_number(answer, "saving_pct", saving > 0 ? 100 * saving / earliest.g_per_kwh : saving);
    json_put_number(answer, "saving_kg", saving * question->energy_kwh / 1e3);
    json_put_text(answer, "command", command);
    json_object_set_new(answer, "notes", json_from_strlist(&forecast->notes));
    return answer;
}

static void print_text(const json_t *answer, const struct question *question)
{
    const char *first = question->window.from_utc_ns == question->now_utc_ns ? "now" : "earliest";
    int64_t best_utc_ns = json_get_time_ns(json_object_get(answer, "best"), "start");
    int64_t delay_ns = best_utc_ns - question->window.from_utc_ns;
    double saving_pct = json_get_number(answer, "saving_pct");
    carbon_report_notes(answer);
    if (delay_ns)
        printf("Start %s later, at %.19sZ", format_duration(delay_ns).text,
               time_format(best_utc_ns).text);
    else
        printf("Do not wait: no later start causes less CO2");
    if (delay_ns && !isnan(saving_pct))
        printf(", for %.3g %% less CO2", saving_pct);
    printf(".\n\n");

    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "choice|start|end|g/kWh|kg CO2");
    for (int i = 0; i < 2; i++) {
        const json_t *start = json_object_get(answer, i ? "best" : "earliest");
        table_text(&table, i ? "best" : first);
        table_text(&table, json_get_text(start, "start"));
        table_text(&table, json_get_text(start, "end"));
        table_number(&table, json_get_number(start, "carbon_g_per_kwh"));
        table_number(&table, json_get_number(start, "carbon_kg"));
    }
    table_print_text(&table, "  ", stdout);
    cli_print(stdout, "\nAn estimate for a job of steady power, by the %s.\n",
              json_get_text(answer, "carbon_basis"));
    printf("Nothing is saved if other jobs fill the nodes meanwhile. To apply it:\n");
    printf("  %s\n", json_get_text(answer, "command"));
}

int carbon_start_main(const struct invocation *call, struct error *err)
{
    const struct start_args *args = call->topic_args;
    AUTO(drop_rate) struct rate forecast = {0};
    struct question question;
    struct carbon_start best;
    if (read_question(args, &question, err) < 0)
        return -1;
    if (rate_load(args->forecast, RATE_CARBON, (enum carbon_scope)args->scope, &args->sheet,
                  &forecast, err) < 0)
        return error_wrap(err, "--forecast");
    if (find_best(&forecast, &question, &best, err) < 0)
        return -1;
    AUTO(drop_json) json_t *answer = make_answer(args, &forecast, &question, best);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        print_text(answer, &question);
    return EXIT_FINE;
}
