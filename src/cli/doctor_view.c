#include "cli/doctor_view.h"

#include "base/text.h"
#include "cli/command.h"

void doctor_print_checks(const char *heading, const json_t *report)
{
    const json_t *checks = json_object_get(report, "checks");
    const char *reason = json_get_text(report, "reason");
    cli_print(stdout, "%s\n", heading);
    if (reason)
        cli_print(stdout, "  no answer: %s\n", reason);
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *texts[] = {json_get_text(check, "status"), json_get_text(check, "kind"),
                               json_get_text(check, "name"), json_get_text(check, "detail")};
        const char *remedy = json_get_text(check, "remedy");
        const char *benchmark = json_get_text(check, "benchmark");
        AUTO(drop_memory) char *whose = benchmark ? xformat("for '%s': ", benchmark) : xstrdup("");
        if (texts[0] && texts[1] && texts[2] && texts[3])
            cli_print(stdout, "  %-7s  %-4s %-14s  %s%s\n", texts[0], texts[1], texts[2], whose,
                      texts[3]);
        if (remedy)
            cli_print(stdout, "%32sremedy: %s\n", "", remedy);
    }
}

bool doctor_found_trouble(const json_t *report)
{
    const json_t *checks = json_object_get(report, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        if (str_equal(json_get_text(check, "status"), "blocked") &&
            !str_equal(json_get_text(check, "kind"), "set"))
            return true;
    }
    return false;
}
