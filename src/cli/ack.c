#include "base/moment.h"
#include "cli/commands.h"
#include "cli/store_access.h"
#include "diagnosis/lookup.h"

struct ack_args {
    const char *until, *reason;
    bool clear;
};

static const struct option_spec ack_options[] = {
    {.name = "until",
     .value_name = "TIME",
     .help = "When it speaks up again: 2031-04-05 (the end of that day, UTC), or 14d from now",
     OPT_TEXT(struct ack_args, until)},
    {.name = "reason",
     .value_name = "TEXT",
     .help = "Why, for whoever sees it next",
     OPT_TEXT(struct ack_args, reason)},
    {.name = "clear", .help = "Take the acknowledgement back", OPT_FLAG(struct ack_args, clear)},
    {0},
};

static int read_until(const struct ack_args *args, int64_t *until_utc_ns, struct error *err)
{
    if (!args->until || !args->reason) {
        error_set(err, ERR_INPUT, "ack needs --until and --reason");
        return error_hint(err, "for example: --until 14d --reason 'fan ordered, ticket 4711'");
    }
    if (moment_parse(args->until, MOMENT_UNTIL, clock_utc_ns(), until_utc_ns, err) < 0)
        return error_wrap(err, "--until");
    return *until_utc_ns > clock_utc_ns()
               ? 0
               : error_set(err, ERR_INPUT, "--until: '%s' has passed", args->until);
}

static int ack_main(const struct invocation *call, struct error *err)
{
    const struct ack_args *args = call->args;
    const char *id = call->operands.items[0];
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_found_finding) struct found_finding found = {0};
    AUTO(drop_json) json_t *answer = NULL;
    int64_t until_utc_ns = 0;
    if (!is_finding_id(id)) {
        error_set(err, ERR_INPUT, "'%s' is not a finding's id", id);
        return error_hint(
            err, "they look like f-0123456789ab; 'rackdyno show %s' lists those of a target", id);
    }
    if ((!args->clear && read_until(args, &until_utc_ns, err) < 0) ||
        store_open(call, &workspace, &duck, err) < 0)
        return -1;
    if (args->clear ? ack_clear(&workspace, id, err) < 0
                    : finding_look_up(&workspace, &duck, id, &found, err) < 0 ||
                          ack_write(&workspace, id, until_utc_ns, args->reason, &answer, err) < 0)
        return -1;
    if (!answer) {
        answer = json_document();
        json_put_text(answer, "finding", id);
        json_put_time(answer, "until", 0);
    }
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else if (args->clear)
        printf("%s is no longer silenced.\n", id);
    else
        cli_print(stdout, "Silenced until %s: %s in %s: %s\n", time_format(until_utc_ns).text,
                  found.finding->target ? found.finding->target : "the whole group",
                  found.finding->benchmark, found.finding->summary);
    return EXIT_FINE;
}

const struct command ack_command = {
    .name = "ack",
    .summary = "Silence a finding until a date",
    .operands = "FINDING",
    .details = "Until then `check` and `analyze` list it apart, and it does not count for their "
               "exit status.\n",
    .example = "ack f-0123456789ab --until 14d --reason 'fan ordered'",
    .options = ack_options,
    .args_size = sizeof(struct ack_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = ack_main,
};
