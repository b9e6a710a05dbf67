/* `doctor` as rackdyno-node has it: this machine only. */
#include "cli/commands.h"
#include "cli/doctor_view.h"
#include "job/readiness.h"

static int doctor_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_host) struct host *host = NULL;
    if (host_open(&host, err) < 0)
        return -1;
    AUTO(drop_json) json_t *report = readiness_report(host);
    if (call->format == FORMAT_JSON)
        cli_print_json(report, stdout);
    else
        doctor_print_checks(json_get_text(report, "node"), report);
    return doctor_found_trouble(report) ? EXIT_FINDING : EXIT_FINE;
}

const struct command node_doctor_command = {
    .name = "doctor",
    .summary = "Say what can be read and set here, and the remedy for what cannot",
    .details =
        "It changes nothing. The exit status is 1 if something that is there cannot be read.\n",
    .example = "doctor",
    .run = doctor_main,
};
