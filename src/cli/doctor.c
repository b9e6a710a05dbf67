#include "base/interrupt.h"
#include "campaign/checkup.h"
#include "cli/commands.h"
#include "cli/doctor_view.h"
#include "cli/dry_run.h"
#include "cli/progress.h"

struct doctor_args {
    const char *plan;
    int64_t deadline_ns;
};

static const struct option_spec doctor_options[] = {
    {.name = "plan",
     .value_name = "PLAN",
     .help = "Ask inside a short job on one node of each of the plan's partitions",
     OPT_TEXT(struct doctor_args, plan)},
    {.name = "deadline",
     .value_name = "TIME",
     .min = "1s",
     .help = "Withdraw a job that has not started by then (default: the plan's, else 5m)",
     OPT_DURATION_NS(struct doctor_args, deadline_ns)},
    {0},
};

static int print_reports(const json_t *reports, enum format format)
{
    int status = EXIT_FINE;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        const char *partition = json_get_text(report, "partition");
        AUTO(drop_memory) char *heading =
            xformat("%s%s%s%s", i ? "\n" : "", json_get_text(report, "node"),
                    partition ? ", in a job on the partition " : "", partition ? partition : "");
        if (format == FORMAT_TEXT)
            doctor_print_checks(heading, report);
        if (json_get_text(report, "reason"))
            status = EXIT_UNFINISHED;
        else if (status == EXIT_FINE && doctor_found_trouble(report))
            status = EXIT_FINDING;
    }
    return status;
}

static int doctor_main(const struct invocation *call, struct error *err)
{
    const struct doctor_args *args = call->args;
    AUTO(drop_plan) struct plan plan = {0};
    if (!args->plan) {
        struct invocation plain = *call;
        plain.args = NULL;
        return node_doctor_command.run(&plain, err);
    }
    if (plan_load(args->plan, &plan, err) < 0)
        return -1;
    plan.deadline_ns = args->deadline_ns ? args->deadline_ns : plan.deadline_ns;

    AUTO(drop_json) json_t *answer = json_document();
    json_t *reports = json_put_array(answer, "partitions");
    struct progress_display display;
    struct observer observer = progress_begin(&display);
    interrupt_watch();
    int asked = checkup_run(&plan, call->workspace, &observer, reports, err);
    progress_clear(&display);
    for (size_t i = 0; i < plan.fault_count; i++)
        cli_report("error", &plan.faults[i].error);
    if (asked < 0)
        return -1;
    int status = print_reports(reports, call->format);
    answer_add_skipped(answer, &plan);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    return plan.fault_count && status < EXIT_BAD_INPUT ? EXIT_BAD_INPUT : status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what can be read and set, and the remedy for what cannot",
    .details = "It looks at this machine, and changes nothing. Only --plan submits jobs.\n"
               "The exit status is 1 if something that is there cannot be read.\n",
    .example = "doctor --plan plan.json",
    .options = doctor_options,
    .args_size = sizeof(struct doctor_args),
    .workspace = true,
    .run = doctor_main,
};
