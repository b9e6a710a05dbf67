#include "base/file.h"
#include "campaign/starter.h"
#include "cli/commands.h"
#include "plan/plan.h"

struct init_args {
    const char *scheduler;
    bool force;
};

static const struct option_spec init_options[] = {
    {.name = "scheduler",
     .value_name = "NAME",
     .help = "local or slurm (default: slurm where it is installed)",
     .choices = plan_scheduler_names,
     OPT_TEXT(struct init_args, scheduler)},
    {.name = "force", .help = "Replace the file if it exists", OPT_FLAG(struct init_args, force)},
    {0},
};

static int draft(const char *wanted, json_t **plan, struct error *err)
{
    AUTO(drop_scheduler) struct scheduler scheduler = {0};
    if (scheduler_open(wanted ? wanted : "slurm", &scheduler, err) < 0)
        return -1;
    if (starter_plan(scheduler.ops, plan, err) == 0)
        return 0;
    if (wanted)
        return -1;
    if (err->kind == ERR_UNAVAILABLE)
        return draft("local", plan, err);
    return error_hint(err, "mend that, or pass --scheduler local for a plan of this machine alone");
}

static int init_main(const struct invocation *call, struct error *err)
{
    const struct init_args *args = call->args;
    const char *path = call->operands.count ? call->operands.items[0] : "plan.json";
    bool to_stdout = str_equal(path, "-");
    if (!to_stdout && !args->force && file_exists(path)) {
        error_set(err, ERR_INPUT, "'%s' already exists", path);
        return error_hint(err, "name another file, or pass --force to replace it");
    }
    AUTO(drop_json) json_t *plan = NULL;
    if (draft(args->scheduler, &plan, err) < 0 || (!to_stdout && json_save(path, plan, err) < 0))
        return -1;
    if (to_stdout || call->format == FORMAT_JSON) {
        cli_print_json(plan, stdout);
        return EXIT_FINE;
    }
    AUTO(drop_text) struct text word = {0};
    text_add_shell_word(&word, path);
    cli_print(stdout, "Wrote %s for the cluster '%s', with the %s scheduler.\n", path,
              json_get_text(plan, "cluster"), json_get_text(plan, "scheduler"));
    cli_print(stdout,
              "See what it would do:  rackdyno check %s --dry-run\nRun it:                rackdyno "
              "check %s\n",
              word.data, word.data);
    return EXIT_FINE;
}

const struct command init_command = {
    .name = "init",
    .summary = "Write a plan for this cluster, or for this machine",
    .operands = "[FILE]",
    .details = "FILE is plan.json unless given; '-' is standard output.\n",
    .example = "init",
    .options = init_options,
    .args_size = sizeof(struct init_args),
    .max_operands = 1,
    .run = init_main,
};
