#include "cli/run_file_view.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/file.h"
#include "base/suggest.h"

static int print_piece(const char *bytes, size_t length, void *context, struct error *err)
{
    AUTO(drop_text) struct text safe = {0};
    (void)context;
    if (!isatty(STDOUT_FILENO))
        return fd_write_all(STDOUT_FILENO, bytes, length, err);
    text_add_printable(&safe, bytes, length);
    return fd_write_all(STDOUT_FILENO, text_str(&safe), safe.length, err);
}

static int put_file(const struct dossier *dossier, const char *run, const char *name,
                    struct error *err)
{
    AUTO(drop_text) struct text raw = {0};
    AUTO(drop_text) struct text safe = {0};
    if (run_file_read(dossier->workspace->runs_folder, run, name, 64 * MIB, &raw, err) < 0)
        return -1;
    text_add_printable(&safe, text_str(&raw), raw.length);
    json_put_text(dossier->answer, "kind", "file");
    json_put_text(dossier->answer, "name", name);
    json_put_text(dossier->answer, "run", run);
    json_put_text(dossier->answer, "text", text_str(&safe));
    return 0;
}

int run_file_show(const struct dossier *dossier, const char *run, const char *name,
                  struct error *err)
{
    const char *runs_folder = dossier->workspace->runs_folder;
    AUTO(drop_strlist) struct strlist names = {0};
    AUTO(drop_memory) char *closed = xformat("/%s/", name);
    if (strstr(closed, "//") || strstr(closed, "/../") || strstr(closed, "/./")) {
        error_set(err, ERR_INPUT, "'%s' is not a name inside a run's folder", name);
        return error_hint(err, "write it as in '--file stdout.txt' or '--file work/md.log'");
    }
    if ((dossier->answer ? put_file(dossier, run, name, err)
                         : run_file_stream(runs_folder, run, name, print_piece, NULL, err)) == 0)
        return 0;
    if (err->kind != ERR_UNAVAILABLE || run_files_list(runs_folder, run, &names, err) < 0)
        return -1;
    return error_unknown(err, "file", name, &names);
}
