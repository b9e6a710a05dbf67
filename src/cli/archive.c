#include "store/archive.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "campaign/catalog.h"
#include "cli/commands.h"

struct archive_args {
    int64_t older_than_ns;
};

static const struct option_spec archive_options[] = {
    {.name = "older-than",
     .value_name = "TIME",
     .help = "Only campaigns that finished at least this long ago",
     OPT_DURATION_NS(struct archive_args, older_than_ns)},
    {0},
};

/* Not if its end has no time that can be read. */
static bool is_old_enough(const struct workspace *workspace, const char *campaign, int64_t age_ns)
{
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, campaign);
    int64_t ended_ns = json_get_time_ns(ending, "time");
    return !age_ns || (ended_ns && clock_utc_ns() - ended_ns >= age_ns);
}

static int choose(const struct workspace *workspace, const struct invocation *call,
                  struct strlist *chosen, struct strlist *unfinished, struct error *err)
{
    const struct archive_args *args = call->args;
    AUTO(drop_strlist) struct strlist known = {0};
    AUTO(drop_strlist) struct strlist named = {0};
    if (folder_list(workspace->campaigns_folder, &known, err) < 0 && err->kind != ERR_UNAVAILABLE)
        return -1;
    for (size_t i = 0; i < call->operands.count; i++) {
        const char *word = call->operands.items[i];
        /* A whole id needs no campaign.json, which the catalog goes by. */
        char *id = strlist_sorted_has(&known, word) ? xstrdup(word) : NULL;
        if (!id && catalog_find(workspace, word, &id, err) < 0)
            return -1;
        strlist_adopt(&named, id);
    }
    for (size_t i = 0; i < known.count; i++) {
        const char *campaign = known.items[i];
        AUTO(drop_memory) char *folder = path_join(workspace->runs_folder, campaign);
        if (named.count ? !strlist_has(&named, campaign) : !folder_exists(folder))
            continue;
        /* One that is named is chosen, so that it is refused. */
        if (!workspace_has_finished(workspace, campaign))
            strlist_add(named.count ? chosen : unfinished, campaign);
        else if (is_old_enough(workspace, campaign, args->older_than_ns))
            strlist_add(chosen, campaign);
    }
    return 0;
}

static void put_report(json_t *item, const char *campaign, const char *path,
                       const struct archive_report *report)
{
    json_put_text(item, "campaign", campaign);
    json_put_text(item, "archive", report->bytes ? path : NULL);
    json_put_bool(item, "made", report->made);
    json_put_integer(item, "archive_bytes", report->bytes);
    json_put_integer(item, "files_removed", (int64_t)report->files);
    json_put_integer(item, "removed_bytes", report->file_bytes);
    json_put_integer(item, "files_left", (int64_t)report->left);
}

static void print_report(const char *campaign, const char *path,
                         const struct archive_report *report)
{
    if (!report->bytes)
        cli_print(stdout, "%s has no runs.\n", campaign);
    else if (!report->made && !report->files)
        cli_print(stdout, "%s is already in %s.\n", campaign, path);
    else
        cli_print(stdout, "Moved %zu file%s (%s kB) into %s (%s kB).\n", report->files,
                  plural(report->files), format_number((double)report->file_bytes / 1000).text,
                  path, format_number((double)report->bytes / 1000).text);
    if (report->left)
        cli_print(
            stdout,
            "  Left in its folder: %zu file%s that came later, changed, or cannot be moved.\n",
            report->left, plural(report->left));
}

static int archive_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_strlist) struct strlist chosen = {0};
    AUTO(drop_strlist) struct strlist unfinished = {0};
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 ||
        choose(&workspace, call, &chosen, &unfinished, err) < 0)
        return -1;
    AUTO(drop_json) json_t *answer = json_document();
    json_t *done = json_put_array(answer, "campaigns");
    json_t *failed = json_put_array(answer, "failed");
    json_object_set_new(answer, "unfinished", json_from_strlist(&unfinished));
    int status = EXIT_FINE;
    for (size_t i = 0; i < chosen.count; i++) {
        AUTO(drop_memory) char *path = run_archive_path(workspace.runs_folder, chosen.items[i]);
        struct archive_report report;
        if (archive_campaign(&workspace, chosen.items[i], &report, err) < 0) {
            AUTO(drop_memory) char *reason = error_sentence(err);
            json_t *item = json_append_object(failed);
            json_put_text(item, "campaign", chosen.items[i]);
            json_put_text(item, "reason", reason);
            cli_report("error", err);
            bool ours = err->kind != ERR_INPUT && err->kind != ERR_NEWER;
            status = ours || status == EXIT_UNFINISHED ? EXIT_UNFINISHED : EXIT_BAD_INPUT;
        } else if (call->format == FORMAT_JSON) {
            put_report(json_append_object(done), chosen.items[i], path, &report);
        } else {
            print_report(chosen.items[i], path, &report);
        }
    }
    if (call->format == FORMAT_JSON) {
        cli_print_json(answer, stdout);
        return status;
    }
    for (size_t i = 0; i < unfinished.count; i++)
        cli_print(stdout, "%s has not finished, and stays as it is.\n", unfinished.items[i]);
    if (!chosen.count)
        puts("There is nothing to archive.");
    return status;
}

const struct command archive_command = {
    .name = "archive",
    .summary = "Pack the run folders of finished campaigns, each into one file",
    .operands = "[CAMPAIGN...]",
    .details =
        "CAMPAIGN is an id, the start of one, or 'last'; by default, all that have finished.\n"
        "A file is removed only once the archive has given it back byte for byte.\n"
        "Every command reads archives; 'rackdyno show RUN --file stdout.txt' prints a file.\n",
    .example = "archive --older-than 7d",
    .options = archive_options,
    .args_size = sizeof(struct archive_args),
    .max_operands = SIZE_MAX,
    .workspace = true,
    .run = archive_main,
};
