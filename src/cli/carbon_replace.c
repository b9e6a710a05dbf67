/* carbon replace: keep a server, or buy one that needs less energy for the same jobs. */
#include <math.h>

#include "analysis/replacement.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "cli/carbon.h"

#define DAYS_PER_YEAR 365.25
/* Makers' figures for a server run from a few hundred kg upwards. */
#define LEAST_USUAL_EMBODIED_KG 20

struct replace_args {
    const char *old_kwh, *new_kwh, *embodied_kg, *carbon;
    double pue, jobs_per_day, years;
    int scope;
    struct sheet_options sheet;
};

static const struct option_spec replace_options[] = {
    {.name = "old-job-kwh",
     .value_name = "ENERGY",
     .help = "A job's energy on the old server, baseline included: 0.13 or 130Wh (required)",
     OPT_TEXT(struct replace_args, old_kwh)},
    {.name = "new-job-kwh",
     .value_name = "ENERGY",
     .help = "The same job's on the new one (required)",
     OPT_TEXT(struct replace_args, new_kwh)},
    {.name = "embodied-kg",
     .value_name = "KG",
     .help = "The CO2 of making the new server and disposing of the old (required)",
     OPT_TEXT(struct replace_args, embodied_kg)},
    {.name = "carbon",
     .value_name = "X|FILE",
     .help = "The intensity in g/kWh, or a file to take the mean of (required)",
     OPT_TEXT(struct replace_args, carbon)},
    {.name = "jobs-per-day",
     .value_name = "N",
     .min = "0.0001",
     .max = "1e12",
     .help = "The work that the new server would take over",
     OPT_NUMBER(struct replace_args, jobs_per_day)},
    {.name = "years",
     .value_name = "N",
     .fallback = "5",
     .min = "0.01",
     .max = "50",
     .help = "How long it would serve",
     OPT_NUMBER(struct replace_args, years)},
    {.name = "pue",
     .value_name = "X",
     .min = "1",
     .max = "5",
     .help = "The facility's power over that of its nodes",
     OPT_NUMBER(struct replace_args, pue)},
    CARBON_SCOPE_OPTION(struct replace_args),
    SHEET_OPTIONS(struct replace_args),
    {0},
};

const struct topic carbon_replace_topic = {"replace",
                                           "Weigh a new server's saving against its embodied CO2",
                                           replace_options, sizeof(struct replace_args)};

static int read_question(const struct replace_args *args, struct rate *carbon,
                         struct replacement *out, struct error *err)
{
    const char *const required[][2] = {{"old-job-kwh", args->old_kwh},
                                       {"new-job-kwh", args->new_kwh},
                                       {"embodied-kg", args->embodied_kg},
                                       {"carbon", args->carbon}};
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        if (required[i][1])
            continue;
        error_set(err, ERR_INPUT, "carbon replace needs --%s", required[i][0]);
        return error_hint(err, "for example: rackdyno carbon replace --old-job-kwh 130Wh "
                               "--new-job-kwh 90Wh --embodied-kg 1300 --carbon 200");
    }
    *out = (struct replacement){.pue = fmax(args->pue, 1),
                                .jobs_per_day = args->jobs_per_day > 0 ? args->jobs_per_day : NAN,
                                .service_days = args->years * DAYS_PER_YEAR};
    if (carbon_read_amount("old-job-kwh", args->old_kwh, "kWh", &out->old_job_kwh, err) < 0 ||
        carbon_read_amount("new-job-kwh", args->new_kwh, "kWh", &out->new_job_kwh, err) < 0 ||
        carbon_read_amount("embodied-kg", args->embodied_kg, "kg", &out->embodied_kg, err) < 0)
        return -1;
    if (rate_load(args->carbon, RATE_CARBON, (enum carbon_scope)args->scope, &args->sheet, carbon,
                  err) < 0)
        return error_wrap(err, "--carbon");
    double coverage;
    out->g_per_kwh = rate_mean(carbon, ALL_TIME, &coverage);
    if (coverage < 1)
        strlist_adopt(&carbon->notes,
                      xformat("The mean intensity from %s to %s stands for all the years to come.",
                              time_format(carbon->steps[0].from_utc_ns).text,
                              time_format(carbon->steps[carbon->count - 1].to_utc_ns).text));
    if (out->embodied_kg < LEAST_USUAL_EMBODIED_KG)
        strlist_add(&carbon->notes, "That is very little embodied CO2 for a server; it is in kg.");
    if (fabs(log10(out->old_job_kwh / out->new_job_kwh)) > 2)
        strlist_add(&carbon->notes, "The energies differ a hundredfold; a bare one is in kWh.");
    return 0;
}

static void print_json(const struct replace_args *args, const struct replacement *question,
                       const struct replacement_outcome *outcome, const struct rate *carbon)
{
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"old_job_kwh", question->old_job_kwh},
        {"new_job_kwh", question->new_job_kwh},
        {"embodied_kg", question->embodied_kg},
        {"carbon_g_per_kwh", question->g_per_kwh},
        {"pue", args->pue > 0 ? args->pue : NAN},
        {"jobs_per_day", question->jobs_per_day},
        {"years", args->years},
        {"saving_per_job_kg", outcome->saving_per_job_kg},
        {"break_even_jobs", outcome->break_even_jobs},
        {"break_even_days", outcome->break_even_days},
        {"break_even_jobs_per_day", outcome->break_even_jobs_per_day},
        {"break_even_g_per_kwh", outcome->break_even_g_per_kwh},
        {"keep_kg", outcome->keep_kg},
        {"replace_kg", outcome->replace_kg},
    };
    AUTO(drop_json) json_t *answer = json_document();
    json_put_bool(answer, "estimated", true);
    json_put_text(answer, "verdict", replacement_verdict_names[outcome->verdict]);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_put_number(answer, figures[i].key, figures[i].value);
    json_put_text(answer, "carbon_basis", carbon->basis);
    json_object_set_new(answer, "notes", json_from_strlist(&carbon->notes));
    cli_print_json(answer, stdout);
}

static void print_text(const struct replace_args *args, const struct replacement *question,
                       const struct replacement_outcome *outcome, const struct rate *carbon)
{
    static const char *const leads[] = {"Keep it", "Replace it", "It depends on the load"};
    cli_report_each("note", &carbon->notes);
    printf("%s: ", leads[outcome->verdict]);
    if (isnan(outcome->break_even_jobs)) {
        printf("the new server saves no CO2 on a job, so it never earns back its %s kg.\n",
               format_number(question->embodied_kg).text);
    } else {
        printf("the new server earns back its %s kg of CO2 after %s jobs",
               format_number(question->embodied_kg).text,
               format_number(ceil(outcome->break_even_jobs)).text);
        if (!isnan(outcome->break_even_days))
            printf(", in %s years", format_number(outcome->break_even_days / DAYS_PER_YEAR).text);
        printf(".\n\n  Each job saves %s g.\n",
               format_number(1e3 * outcome->saving_per_job_kg).text);
        printf("  It pays within %g years from %s jobs a day on", args->years,
               format_number(outcome->break_even_jobs_per_day).text);
        if (isnan(question->jobs_per_day))
            printf("; --jobs-per-day gives yours.\n");
        else
            printf(", or at this load from %s g/kWh on.\n",
                   format_number(outcome->break_even_g_per_kwh).text);
    }
    if (!isnan(question->jobs_per_day))
        printf("  Over %g years, keeping causes %s kg and replacing %s kg.\n", args->years,
               format_number(outcome->keep_kg).text, format_number(outcome->replace_kg).text);
    cli_print(stdout, "\nAn estimate for the same jobs on both, at %s g/kWh (%s)",
              format_number(question->g_per_kwh).text, carbon->basis);
    if (args->pue > 0)
        printf(" and a PUE of %g", args->pue);
    printf(".\n");
}

int carbon_replace_main(const struct invocation *call, struct error *err)
{
    const struct replace_args *args = call->topic_args;
    AUTO(drop_rate) struct rate carbon = {0};
    struct replacement question;
    if (read_question(args, &carbon, &question, err) < 0)
        return -1;
    struct replacement_outcome outcome = replacement_weigh(&question);
    (call->format == FORMAT_JSON ? print_json : print_text)(args, &question, &outcome, &carbon);
    return EXIT_FINE;
}
