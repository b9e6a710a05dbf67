#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/store_access.h"
#include "report/report.h"
#include "report/report_file.h"

struct report_args {
    const char *output;
};

static const struct option_spec report_options[] = {
    {.name = "output",
     .value_name = "FILE",
     .help = "Where to write it, or - for standard output (default: report.html in the workspace)",
     OPT_TEXT(struct report_args, output)},
    {0},
};

/* A rename would put a file in the place of a link, a pipe or a device. */
static int save(const char *path, const struct text *html, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
        return file_commit(path, html->data, html->length, err);
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot write '%s'", path);
    return fd_write_all(fd, html->data, html->length, err) < 0 ? error_wrap(err, "'%s'", path) : 0;
}

static int report_main(const struct invocation *call, struct error *err)
{
    const struct report_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_text) struct text html = {0};
    if (store_open(call, &workspace, &duck, err) < 0 ||
        report_make(&workspace, &duck, &html, err) < 0)
        return -1;
    if (str_equal(args->output, "-") || str_equal(args->output, "/dev/stdout")) {
        fwrite(html.data, 1, html.length, stdout);
        return EXIT_FINE;
    }
    AUTO(drop_memory) char *path =
        args->output ? path_absolute(args->output) : path_join(workspace.root, REPORT_FILE);
    if (save(path, &html, err) < 0)
        return error_hint(err, "name another place with --output FILE");
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        json_put_text(answer, "report", path);
        json_put_integer(answer, "size_bytes", (int64_t)html.length);
        cli_print_json(answer, stdout);
    } else {
        cli_print(stdout, "Report: %s\n", path);
    }
    return EXIT_FINE;
}

const struct command report_command = {
    .name = "report",
    .summary = "Write all that is known as one HTML file, which works offline and can be mailed",
    .example = "report --output cluster.html",
    .options = report_options,
    .args_size = sizeof(struct report_args),
    .workspace = true,
    .run = report_main,
};
